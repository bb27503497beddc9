check_PROGRAMS = tests/unit/unit
tests_unit_unit_SOURCES = \
	tests/unit/main.c tests/unit/suites.h \
	tests/unit/test_bfd_walk.c \
	tests/unit/test_cursor.c \
	tests/unit/test_stamps.c \
	tests/unit/test_inflater.c \
	tests/unit/test_input.c \
	tests/unit/test_lines.c \
	tests/unit/test_logs.c \
	tests/unit/test_modules.c \
	tests/unit/test_query.c \
	tests/unit/test_sort.c \
	tests/unit/test_threads.c \
	tests/unit/test_trie.c \
	tests/unit/test_walk.c
tests_unit_unit_CFLAGS = $(AM_CFLAGS) $(CHECK_CFLAGS)
tests_unit_unit_LDADD = libaddr2line.a $(CHECK_LIBS) -lz

.PHONY: check-unit
check-unit: tests/unit/unit
	LSAN_OPTIONS=suppressions='$(abs_srcdir)/tests/e2e/leaks.supp' tests/unit/unit

.PHONY: check-e2e
check-local: check-unit check-e2e
check-e2e: addr2line
	ADDR2LINE=addr2line $(PYTHON_COMMAND) -m pytest -q -rs -n auto -p no:cacheprovider \
		$(PYTEST_FLAGS) $(srcdir)/tests/e2e

.PHONY: conformance
conformance: addr2line
	$(PYTHON_COMMAND) -m conformance.run $(CONFORMANCE_FLAGS)
CLEANFILES += tests/corpus/llvm-symbolizer

COVERAGE_FLOOR = 90

.PHONY: coverage
coverage: distdir
	$(MKDIR_P) coverage-build
	cd coverage-build && ../$(distdir)/configure CC=gcc \
		CFLAGS='-O0 -g --coverage -fprofile-update=atomic' && \
		$(MAKE) clean check PYTEST_FLAGS="-m 'not starves' $(PYTEST_FLAGS)"
	gcovr --root $(distdir) --filter $(distdir)/src/ --fail-under-line $(COVERAGE_FLOOR) \
		coverage-build
	rm -rf coverage-build $(distdir)

# The installed program must do its main job, and must never replace binutils'.
installcheck-local:
	$(CC) -O2 -g $(srcdir)/tests/programs/inlines.c -o installcheck-example
	'$(DESTDIR)$(bindir)'/$(installed_name) --all -fp -e installcheck-example | grep -q 'poke at'
	rm installcheck-example
	$(MKDIR_P) 'installcheck-root$(bindir)'
	echo binutils >'installcheck-root$(bindir)'/$(installed_name)
	! $(MAKE) -s install DESTDIR='$(abs_builddir)/installcheck-root' 2>/dev/null
	! $(MAKE) -s uninstall DESTDIR='$(abs_builddir)/installcheck-root' 2>/dev/null
	test "$$(find installcheck-root -type f -exec cat {} +)" = binutils
	rm -r installcheck-root

include tests/hosts.inc
