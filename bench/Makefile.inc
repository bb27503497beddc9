EXTRA_PROGRAMS = bench/measure bench/trie_bench
bench_measure_SOURCES = bench/measure.c
bench_trie_bench_SOURCES = bench/trie_bench.c
bench_trie_bench_LDADD = libaddr2line.a
CLEANFILES += $(EXTRA_PROGRAMS) bench.md bench.svg bench/llvm-symbolizer

.PHONY: bench conformance
bench: addr2line $(EXTRA_PROGRAMS)
	$(PYTHON_COMMAND) -m bench.run $(BENCH_FLAGS)

conformance: addr2line
	$(PYTHON_COMMAND) -m bench.conformance $(CONFORMANCE_FLAGS)
