.PHONY: conformance
conformance: addr2line
	$(PYTHON_COMMAND) -m conformance.run $(CONFORMANCE_FLAGS)
