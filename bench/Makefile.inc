EXTRA_PROGRAMS = bench/measure bench/trie_bench
bench_measure_SOURCES = bench/measure.c
bench_trie_bench_SOURCES = bench/trie_bench.c
bench_trie_bench_LDADD = libaddr2line.a
CLEANFILES += $(EXTRA_PROGRAMS) bench/addr2line bench.md bench.svg

# A program that the linker has just written lies in the page cache in smaller pieces than a copy,
# and starts a tenth later. So ours is timed as installed, like its peers.
.PHONY: bench
bench: addr2line bench/measure bench/trie_bench
	$(INSTALL_PROGRAM) addr2line bench/addr2line
	ADDR2LINE=bench/addr2line $(PYTHON_COMMAND) -m bench.run $(BENCH_FLAGS)

.PHONY: budgets
budgets: addr2line
	$(PYTHON_COMMAND) -m bench.budgets.run $(BUDGETS_FLAGS)
