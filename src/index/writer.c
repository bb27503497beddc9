#include "index/writer.h"

#include "base/memory.h"
#include "base/vec.h"

#include <errno.h>
#include <fcntl.h>
#include <libiberty.h>
#include <stddef.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>
#include <sys/stat.h>
#include <unistd.h>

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
    bytes_put_uint(&stream->checksums, index_checksum(stream->chunk.items, stream->chunk.count),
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
        bytes_put_uint(&header, id == INDEX_PROVENANCE ? 0 : INDEX_SECTION_IS_REQUIRED, 4);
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
    return fclose(file) == 0 || failure ? failure : errno;
}

bool index_writer_save(const struct index_writer *writer, const char *path, struct error *error)
{
    if (writer->is_too_large)
        return error_set(error, ERROR_BAD_FILE,
                         "cannot write %s: its names are over the limit of 4 GiB", path);
    char *temporary = concat(path, INDEX_TEMPORARY_SUFFIX, NULL);
    int descriptor = mkostemp(temporary, O_CLOEXEC);
    int failure = descriptor < 0 ? errno : write_temporary(writer, descriptor);
    if (!failure && rename(temporary, path) != 0)
        failure = errno;
    if (failure && descriptor >= 0)
        unlink(temporary);
    free(temporary);
    return !failure ||
           error_set(error, ERROR_BAD_FILE, "cannot write %s: %s", path, strerror(failure));
}

void index_writer_free(struct index_writer *writer)
{
    for (size_t id = 0; id < INDEX_SECTION_COUNT; id++)
        VEC_FREE(&writer->sections[id]);
    hash_index_free(&writer->strings);
}
