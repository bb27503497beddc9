EXTRA_PROGRAMS = bench/measure bench/trie_bench
bench_measure_SOURCES = bench/measure.c
bench_trie_bench_SOURCES = bench/trie_bench.c
bench_trie_bench_LDADD = libaddr2line.a
CLEANFILES += $(EXTRA_PROGRAMS) bench.md bench.svg

.PHONY: bench
bench: addr2line bench/measure bench/trie_bench
	$(PYTHON_COMMAND) -m bench.run $(BENCH_FLAGS)
