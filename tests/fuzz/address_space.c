/* Fuzzes the readers of maps and cores, and the fitting of segments to what they read. It opens no
 * file that the input names. */
#include "base/arena.h"
#include "base/compiler.h"
#include "base/layout.h"
#include "base/log.h"
#include "base/mappings.h"
#include "base/problem.h"
#include "base/vec.h"
#include "fuzz.h"
#include "process/core.h"
#include "process/load_bias.h"
#include "process/memory.h"

#include <fcntl.h>
#include <stdio.h>
#include <sys/mman.h>
#include <unistd.h>

/* A small library as lld lays it out. The last segment is as a debug-only copy has it. */
static const struct segment segments[] = {
    {.size = 0x5f0, .alignment = 0x1000, .file_size = 0x5f0, .has_offset = true},
    {0x15f0, 0x200, 0x1000, 0x5f0, 0x200, .has_offset = true, .is_code = true},
    {0x27f0, 0x9000, 0x1000, .is_writable = true},
};

static void check_and_free(struct mappings *mappings, const struct memory_file *memory)
{
    const struct layout layout = {.segments = segments, .segment_count = COUNT_OF(segments)};
    for (size_t i = 0; i < mappings->all.count; i++) {
        const struct mapping *mapping = &mappings->all.items[i];
        fuzz_require(mappings_find(mappings, mapping->start) == mapping);
        fuzz_require(mappings_find(mappings, mapping->end - 1) == mapping);
        fuzz_touch(mapping->name);
        if (!mapping->is_file)
            continue;
        struct arena arena = {0};
        fuzz_touch(memory_file_build_id(memory, mappings, mapping, &arena));
        arena_free(&arena);
        uint64_t bias;
        load_bias_find(&layout, mappings, mapping, &bias);
    }
    VEC_FREE(&mappings->all);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    int descriptor = memfd_create("address_space", 0);
    fuzz_require(pwrite(descriptor, data, size, 0) == (ssize_t)size);
    char path[64];
    snprintf(path, sizeof path, "/proc/self/fd/%d", descriptor);

    struct mapping_names names = {0};
    struct mappings mappings = {0};
    struct memory_file memory = {.descriptor = -1};
    maps_read(AT_FDCWD, path, &mappings, &names);
    check_and_free(&mappings, &memory);

    struct error error;
    core_open(path, &memory, &mappings, &names, &log_silence, &error);
    check_and_free(&mappings, &memory);
    memory_file_close(&memory);
    mapping_names_free(&names);
    close(descriptor);
    return 0;
}
