#include "index/file.h"

#include "base/memory.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

#define REWRITE_ADVICE "; write it again with --write-index"

bool index_has_magic(const uint8_t *bytes, size_t size)
{
    return size >= INDEX_MAGIC_SIZE && memcmp(bytes, INDEX_MAGIC, INDEX_MAGIC_SIZE) == 0;
}

bool index_refuse(const struct index_file *file, struct error *error)
{
    return error_set(error, ERROR_BAD_FILE, "%s: the index is damaged" REWRITE_ADVICE,
                     file->damage->path);
}

static bool chunk_is_intact(const struct index_file *file, size_t chunk)
{
    if (atomic_load_explicit(&file->chunk_states[chunk], memory_order_relaxed) != CHUNK_UNCHECKED)
        return true;
    size_t start = chunk * INDEX_CHUNK_SIZE;
    struct cursor stored = cursor_make(file->data + file->data_size + chunk * INDEX_CHECKSUM_SIZE,
                                       INDEX_CHECKSUM_SIZE, 0, false);
    if (cursor_u32(&stored) !=
        index_checksum(file->data + start, MIN(file->data_size - start, INDEX_CHUNK_SIZE)))
        return false;
    atomic_store_explicit(&file->chunk_states[chunk], CHUNK_INTACT, memory_order_relaxed);
    return true;
}

bool index_is_intact(const struct index_file *file, struct index_extent extent)
{
    for (uint64_t chunk = extent.start / INDEX_CHUNK_SIZE; chunk * INDEX_CHUNK_SIZE < extent.end;
         chunk++)
        if (!chunk_is_intact(file, (size_t)chunk))
            return false;
    return true;
}

bool index_verify_chunks(const struct index_file *file, uint64_t start, uint64_t end)
{
    for (uint64_t chunk = start / INDEX_CHUNK_SIZE; chunk * INDEX_CHUNK_SIZE < end; chunk++)
        if (!chunk_is_intact(file, (size_t)chunk))
            return index_damaged(file, chunk * INDEX_CHUNK_SIZE, "wrong checksum");
    return true;
}

/* A string can run on past its chunk, so this verifies from the chunk's last byte up to the next
 * terminator. */
bool index_verify_strings(const struct index_file *file, uint64_t offset)
{
    uint64_t section_end = file->sections[INDEX_STRINGS].end;
    uint64_t at = MIN(offset | (INDEX_CHUNK_SIZE - 1), section_end - 1);
    while (at < section_end) {
        uint64_t end = MIN((at | (INDEX_CHUNK_SIZE - 1)) + 1, section_end);
        if (!index_verify_chunks(file, at, end))
            return false;
        if (memchr(file->data + at, '\0', (size_t)(end - at))) {
            atomic_store_explicit(&file->chunk_states[offset / INDEX_CHUNK_SIZE],
                                  CHUNK_STRINGS_INTACT, memory_order_relaxed);
            return true;
        }
        at = end;
    }
    return index_damaged(file, offset, "a string has no end");
}

struct cursor index_cursor(const struct index_file *file, struct index_extent extent)
{
    struct cursor cursor = cursor_make(file->data, (size_t)extent.end, extent.start, false);
    if (!index_verify(file, extent.start, extent.end))
        cursor_fail(&cursor);
    return cursor;
}

/* The header and the directory fit in the first chunk. */
static bool read_directory(struct index_file *file, uint32_t count, struct error *error)
{
    const char *path = file->damage->path;
    uint64_t limit = file->data_size - INDEX_PADDING_SIZE;
    struct cursor cursor =
        cursor_make(file->data, (size_t)MIN(limit, INDEX_CHUNK_SIZE), INDEX_HEADER_SIZE, false);
    for (; count > 0; count--) {
        uint32_t id = cursor_u32(&cursor);
        uint32_t flags = cursor_u32(&cursor);
        uint64_t start = cursor_u64(&cursor);
        uint64_t size = cursor_u64(&cursor);
        if (cursor.failed || start > limit || size > limit - start)
            return index_refuse(file, error);
        if (id < INDEX_SECTION_COUNT)
            file->sections[id] = (struct index_extent){start, start + size};
        else if (flags & INDEX_SECTION_IS_REQUIRED)
            return error_set(error, ERROR_BAD_FILE,
                             "%s: the index needs a newer release of this program", path);
    }
    return true;
}

bool index_file_open(struct index_file *file, const uint8_t *bytes, size_t size,
                     struct damage *damage, struct error *error)
{
    *file = (struct index_file){.data = bytes, .damage = damage};
    struct cursor header = cursor_make(bytes, size, INDEX_MAGIC_SIZE, false);
    uint32_t version = cursor_u32(&header);
    uint32_t section_count = cursor_u32(&header);
    uint64_t data_size = cursor_u64(&header);
    if (version > INDEX_VERSION)
        return error_set(error, ERROR_BAD_FILE,
                         "%s: the index has format version %" PRIu32
                         ", and this program reads up to version %d; use a newer release",
                         damage->path, version, INDEX_VERSION);
    uint64_t chunk_count = howmany(data_size, INDEX_CHUNK_SIZE);
    if (data_size < INDEX_HEADER_SIZE + INDEX_PADDING_SIZE || data_size > size ||
        size - data_size != chunk_count * INDEX_CHECKSUM_SIZE)
        return error_set(error, ERROR_BAD_FILE,
                         "%s: the index is truncated or damaged" REWRITE_ADVICE, damage->path);

    file->data_size = (size_t)data_size;
    file->chunk_states = memory_zeroed((size_t)chunk_count, sizeof *file->chunk_states);
    if (!chunk_is_intact(file, 0))
        return index_refuse(file, error);
    return read_directory(file, section_count, error);
}

void index_file_close(struct index_file *file)
{
    free((void *)file->chunk_states);
}
