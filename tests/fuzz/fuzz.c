#include "fuzz.h"
#include "base/answer.h"
#include "base/arena.h"
#include "base/blob.h"
#include "base/cursor.h"
#include "base/log.h"
#include "base/memory.h"
#include "base/problem.h"
#include "base/query.h"
#include "dwarf/file.h"
#include "dwarf/scratch.h"
#include "dwarf/unit.h"
#include "symbolizer/symbolizer.h"

#include <stdlib.h>
#include <string.h>

enum { FLAG_BIG_ENDIAN = 1, FLAG_SPLIT = 2, FLAG_OWN_SUPPLEMENT = 4 };

static const char separator[] = "<SECTION>";

void fuzz_dwarf_open(struct fuzz_dwarf *dwarf, const uint8_t *data, size_t size)
{
    struct cursor input = cursor_make(data, size, 0, false);
    uint8_t flags = cursor_u8(&input);

    *dwarf = (struct fuzz_dwarf){0};
    damage_init(&dwarf->damage, "input", &log_silence);
    dwarf_file_init(&dwarf->file, &dwarf->arenas, &dwarf->damage, flags & FLAG_BIG_ENDIAN,
                    flags & FLAG_SPLIT);
    if (flags & FLAG_OWN_SUPPLEMENT)
        dwarf->file.supplement = &dwarf->file;

    for (size_t id = 0; id < DEBUG_SECTION_COUNT; id++) {
        const uint8_t *end = memmem(input.at, cursor_left(&input), separator, strlen(separator));
        size_t length = end ? (size_t)(end - input.at) : cursor_left(&input);
        /* Each section gets a block of its own, so that an overrun is caught. */
        blob_init(&dwarf->blobs[id], memcpy(memory_resize(NULL, length, 1), input.at, length),
                  length);
        dwarf->file.sections[id] = &dwarf->blobs[id];
        cursor_skip(&input, length + strlen(separator));
    }
}

void fuzz_dwarf_close(struct fuzz_dwarf *dwarf)
{
    dwarf_file_destroy(&dwarf->file);
    scratch_free(&dwarf->scratch);
    arena_pool_free(&dwarf->arenas);
    for (size_t id = 0; id < DEBUG_SECTION_COUNT; id++)
        free((void *)dwarf->blobs[id].data);
}

void fuzz_each_unit(const uint8_t *data, size_t size,
                    void (*visit)(struct unit *unit, struct scratch *scratch))
{
    struct fuzz_dwarf dwarf;
    fuzz_dwarf_open(&dwarf, data, size);
    size_t count;
    const uint64_t *offsets = dwarf_unit_offsets(&dwarf.file, &count);
    for (size_t i = 0; i < count; i++) {
        struct unit *unit = unit_at(&dwarf.file, offsets[i], &dwarf.scratch);
        if (unit)
            visit(unit, &dwarf.scratch);
    }
    fuzz_dwarf_close(&dwarf);
}

void fuzz_require(bool condition)
{
    if (!condition)
        abort();
}

void fuzz_touch(const char *text)
{
    fuzz_require(!text || strlen(text) < SIZE_MAX / 2);
}

void fuzz_touch_result(void *context, size_t index, const struct result *result)
{
    (void)context;
    (void)index;
    const struct answer *answer = &result->answer;
    fuzz_touch(answer->reason.file_name);
    fuzz_touch(answer->reason.build_id);
    fuzz_touch(result->variable.name);
    fuzz_touch(result->variable.file);
    for (size_t i = 0; i < answer->frames.count; i++) {
        fuzz_touch(answer->frames.comp_dir);
        fuzz_touch(answer->frames.items[i].function);
        fuzz_touch(answer->frames.items[i].file);
        fuzz_touch(answer->frames.details[i].source_name);
        fuzz_touch(answer->frames.details[i].file);
    }
}

static void give_query(void *queries, size_t index, struct query *query)
{
    *query = ((const struct query *)queries)[index];
}

void fuzz_ask(struct symbolizer *symbolizer, const struct query *queries, size_t count)
{
    struct error error;
    fuzz_require(symbolizer_run(
        symbolizer, count,
        &(struct client){give_query, fuzz_touch_result, .context = (void *)queries}, &error));
}
