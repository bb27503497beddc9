.PHONY: budgets
budgets: addr2line
	$(PYTHON_COMMAND) -m budgets.run $(BUDGETS_FLAGS)
