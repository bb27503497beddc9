/* What the fuzz targets share. */
#ifndef TESTS_FUZZ_H
#define TESTS_FUZZ_H

#include "base/arena.h"
#include "base/blob.h"
#include "base/log.h"
#include "base/query.h"
#include "dwarf/file.h"
#include "dwarf/scratch.h"
#include "dwarf/unit.h"
#include "symbolizer/symbolizer.h"

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

/* A DWARF file made from a fuzzer's input: a byte of flags, then the sections in the order of
 * dwarf_section_id, each ended by a separator. */
struct fuzz_dwarf {
    struct scratch scratch;
    struct arena_pool arenas;
    struct damage damage;
    struct dwarf_file file;
    struct blob blobs[DEBUG_SECTION_COUNT];
};

void fuzz_dwarf_open(struct fuzz_dwarf *dwarf, const uint8_t *data, size_t size);
void fuzz_dwarf_close(struct fuzz_dwarf *dwarf);

/* Opens the input and visits each unit that is sound. */
void fuzz_each_unit(const uint8_t *data, size_t size,
                    void (*visit)(struct unit *unit, struct scratch *scratch));

/* Aborts unless the condition holds. */
void fuzz_require(bool condition);

/* Reads the string, if there is one, so that the sanitizer checks its bounds. */
void fuzz_touch(const char *text);

/* Has the symbolizer answer the queries, and reads all the strings of their results. */
void fuzz_ask(struct symbolizer *symbolizer, const struct query *queries, size_t count);

/* A client's receiver that does that reading. */
void fuzz_touch_result(void *context, size_t index, const struct result *result);

#endif
