# The fuzzers need clang and sanitizers throughout, so they are built apart from the rest.
FUZZ_CC = clang
FUZZ_CFLAGS = -std=c11 -g -O1 -Wall -Wextra -Werror -fno-sanitize-recover=all
FUZZ_COMPILE = $(FUZZ_CC) $(DEFS) -I. $(AM_CPPFLAGS) $(CPPFLAGS) $(FUZZ_CFLAGS)
FUZZ_TARGETS = units lines ranges package query object formats logs address_space index inflate
FUZZERS = $(FUZZ_TARGETS:%=fuzz-build/%)
FUZZ_SHARED = $(libaddr2line_a_SOURCES:%.h=) tests/fuzz/fuzz.c
FUZZ_OBJECTS = $(FUZZ_SHARED:%.c=fuzz-build/%.o)

$(FUZZ_OBJECTS): fuzz-build/%.o: %.c $(libaddr2line_a_SOURCES:%.c=) tests/fuzz/fuzz.h
	@$(MKDIR_P) $(@D)
	$(AM_V_GEN)$(FUZZ_COMPILE) -fsanitize=fuzzer-no-link,address,undefined -c -o $@ $<

$(FUZZERS): fuzz-build/%: tests/fuzz/%.c $(FUZZ_OBJECTS)
	$(AM_V_GEN)$(FUZZ_COMPILE) -fsanitize=fuzzer,address,undefined -o $@ $^ $(LIBS) -lz

.PHONY: fuzz
fuzz: addr2line $(FUZZERS)
	$(PYTHON_COMMAND) $(srcdir)/tests/fuzz/run.py $(FUZZ_FLAGS) $(FUZZERS)

clean-local:
	rm -rf fuzz-build fuzz-corpus
