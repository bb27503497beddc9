#include "format/index/file.h"

#include "base/checksum.h"
#include "base/memory.h"
#include "base/vec.h"

#include <errno.h>
#include <fcntl.h>
#include <libiberty.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>
#include <sys/stat.h>
#include <unistd.h>

bool index_refuse(const struct index_file *file, struct error *error)
{
    return error_set(error, PROBLEM_INDEX_DAMAGED, .subject = file->damage->path);
}

static bool chunk_is_intact(const struct index_file *file, size_t chunk)
{
    if (atomic_load_explicit(&file->chunk_states[chunk], memory_order_relaxed) != CHUNK_UNCHECKED)
        return true;
    size_t start = chunk * INDEX_CHUNK_SIZE;
    struct cursor stored = cursor_make(file->data + file->data_size + chunk * INDEX_CHECKSUM_SIZE,
                                       INDEX_CHECKSUM_SIZE, 0, false);
    if (cursor_u32(&stored) !=
        checksum_crc32(0, file->data + start, MIN(file->data_size - start, INDEX_CHUNK_SIZE)))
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
            return error_set(error, PROBLEM_INDEX_SECTION_TOO_NEW, .subject = path);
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
        return error_set(error, PROBLEM_INDEX_TOO_NEW, .subject = damage->path, .number = version,
                         .limit = INDEX_VERSION);
    uint64_t chunk_count = howmany(data_size, INDEX_CHUNK_SIZE);
    if (data_size < INDEX_HEADER_SIZE + INDEX_PADDING_SIZE || data_size > size ||
        size - data_size != chunk_count * INDEX_CHECKSUM_SIZE)
        return error_set(error, PROBLEM_INDEX_TRUNCATED, .subject = damage->path);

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

struct string_search {
    const byte_vec *strings;
    const char *text;
};

static bool is_same_string(const void *context, uint32_t reference)
{
    const struct string_search *search = context;
    return strcmp((const char *)search->strings->items + reference - 1, search->text) == 0;
}

uint64_t index_writer_string(struct index_writer *writer, const char *text)
{
    if (!text)
        return INDEX_NO_STRING;
    byte_vec *strings = &writer->sections[INDEX_STRINGS];
    size_t size = strlen(text) + 1;
    writer->is_too_large |= strings->count + size >= UINT32_MAX;
    if (writer->is_too_large)
        return INDEX_NO_STRING;
    uint32_t fresh = (uint32_t)strings->count + 1;
    uint32_t reference = hash_index_intern(&writer->strings, text, size, is_same_string,
                                           &(struct string_search){strings, text}, fresh);
    if (reference == fresh)
        bytes_put(strings, text, size);
    return reference;
}

/* Writes the file's data, and keeps the checksum of each chunk. */
struct chunk_stream {
    FILE *file;
    byte_vec chunk, checksums;
};

static void end_chunk(struct chunk_stream *stream)
{
    bytes_put_uint(&stream->checksums, checksum_crc32(0, stream->chunk.items, stream->chunk.count),
                   INDEX_CHECKSUM_SIZE);
    stream->chunk.count = 0;
}

static void put_data(struct chunk_stream *stream, const uint8_t *bytes, size_t size)
{
    if (size > 0)
        fwrite(bytes, 1, size, stream->file);
    for (size_t done = 0, part; done < size; done += part) {
        part = MIN(size - done, INDEX_CHUNK_SIZE - stream->chunk.count);
        bytes_put(&stream->chunk, bytes + done, part);
        if (stream->chunk.count == INDEX_CHUNK_SIZE)
            end_chunk(stream);
    }
}

enum { SECTIONS_START = INDEX_HEADER_SIZE + INDEX_SECTION_COUNT * INDEX_DIRECTORY_ENTRY_SIZE };

static uint64_t data_size(const struct index_writer *writer)
{
    uint64_t size = SECTIONS_START + INDEX_PADDING_SIZE;
    for (size_t id = 0; id < INDEX_SECTION_COUNT; id++)
        size += writer->sections[id].count;
    return size;
}

uint64_t index_writer_size(const struct index_writer *writer)
{
    uint64_t size = data_size(writer);
    return size + howmany(size, INDEX_CHUNK_SIZE) * INDEX_CHECKSUM_SIZE;
}

static byte_vec make_header(const struct index_writer *writer)
{
    uint64_t offset = SECTIONS_START;
    byte_vec header = {0};
    bytes_put(&header, INDEX_MAGIC, INDEX_MAGIC_SIZE);
    bytes_put_uint(&header, INDEX_VERSION, 4);
    bytes_put_uint(&header, INDEX_SECTION_COUNT, 4);
    bytes_put_uint(&header, data_size(writer), 8);
    for (size_t id = 0; id < INDEX_SECTION_COUNT; id++) {
        bytes_put_uint(&header, id, 4);
        bytes_put_uint(&header, id >= INDEX_PROVENANCE ? 0 : INDEX_SECTION_IS_REQUIRED, 4);
        bytes_put_uint(&header, offset, 8);
        bytes_put_uint(&header, writer->sections[id].count, 8);
        offset += writer->sections[id].count;
    }
    return header;
}

static bool write_contents(const struct index_writer *writer, FILE *file)
{
    static const uint8_t padding[INDEX_PADDING_SIZE];
    struct chunk_stream stream = {.file = file};
    byte_vec header = make_header(writer);
    put_data(&stream, header.items, header.count);
    for (size_t id = 0; id < INDEX_SECTION_COUNT; id++)
        put_data(&stream, writer->sections[id].items, writer->sections[id].count);
    put_data(&stream, padding, sizeof padding);
    if (stream.chunk.count > 0)
        end_chunk(&stream);
    fwrite(stream.checksums.items, 1, stream.checksums.count, file);
    VEC_FREE(&header);
    VEC_FREE(&stream.chunk);
    VEC_FREE(&stream.checksums);
    return fflush(file) == 0 && !ferror(file);
}

/* Returns 0 or an errno value, and closes the descriptor. */
static int write_temporary(const struct index_writer *writer, int descriptor)
{
    mode_t mask = umask(0);
    umask(mask);
    FILE *file = fdopen(descriptor, "w");
    if (!file)
        memory_exhausted();
    /* The data must be on the disk before the name is, or a crash could lose the old index too. */
    bool is_written = fchmod(descriptor, 0666 & ~mask) == 0 && write_contents(writer, file) &&
                      fdatasync(descriptor) == 0;
    int failure = is_written ? 0 : errno;
    if (fclose(file) != 0 && !failure)
        failure = errno;
    return failure;
}

bool index_writer_save(const struct index_writer *writer, const char *path, struct error *error)
{
    if (writer->is_too_large)
        return error_set(error, PROBLEM_TOO_MANY_NAMES, .subject = path);
    char *temporary = concat(path, INDEX_TEMPORARY_SUFFIX, NULL);
    int descriptor = mkostemp(temporary, O_CLOEXEC);
    int failure = descriptor < 0 ? errno : write_temporary(writer, descriptor);
    if (!failure && rename(temporary, path) != 0)
        failure = errno;
    if (failure && descriptor >= 0)
        unlink(temporary);
    free(temporary);
    return !failure ||
           error_set(error, PROBLEM_CANNOT_WRITE, .subject = path, .error_number = failure);
}

void index_writer_free(struct index_writer *writer)
{
    for (size_t id = 0; id < INDEX_SECTION_COUNT; id++)
        VEC_FREE(&writer->sections[id]);
    hash_index_free(&writer->strings);
}
