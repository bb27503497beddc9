#include "fuzz.h"

enum { FLAG_BIG_ENDIAN = 1, FLAG_SPLIT = 2, FLAG_OWN_SUPPLEMENT = 4 };

static const char separator[] = "<SECTION>";

void fuzz_dwarf_open(struct fuzz_dwarf *dwarf, const uint8_t *data, size_t size)
{
    struct cursor input = cursor_make(data, size, 0, false);
    uint8_t flags = cursor_u8(&input);
    static const struct log_sink silent;
    *dwarf = (struct fuzz_dwarf){0};
    damage_init(&dwarf->damage, "input", &silent);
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
