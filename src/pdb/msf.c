#include "pdb/msf.h"

#include "base/memory.h"

#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

enum { SMALLEST_BLOCK = 512, LARGEST_BLOCK = 65536, STREAM_LIMIT = UINT16_MAX };

static uint64_t block_count(const struct msf *msf, uint64_t size)
{
    return howmany(size, UINT64_C(1) << msf->block_bits);
}

/* Takes the numbers of the stream's blocks from the list. */
static struct msf_stream take_stream(struct msf *msf, struct cursor *list, uint32_t size)
{
    return (struct msf_stream){msf, size, .blocks = cursor_take(list, 4 * block_count(msf, size))};
}

/* Streams that shared blocks could make huge copies, so their total size is bounded, and a stream
 * past the bound gets no blocks. The bound is generous, so that a file that is cut short keeps its
 * first streams. */
static bool read_directory(struct msf *msf, struct cursor directory)
{
    uint32_t count = cursor_u32(&directory);
    struct cursor sizes = cursor_take(&directory, 4 * (uint64_t)count);
    if (sizes.failed)
        return false;
    msf->stream_count = MIN(count, STREAM_LIMIT);
    msf->streams = memory_zeroed(msf->stream_count + 1, sizeof *msf->streams);
    uint64_t room = 4 * (uint64_t)cursor_left(&msf->file);
    for (struct msf_stream *stream = msf->streams; stream < msf->streams + msf->stream_count;
         stream++) {
        uint32_t size = cursor_u32(&sizes);
        *stream = take_stream(msf, &directory, size == UINT32_MAX ? 0 : size);
        if (stream->size > room)
            cursor_fail(&stream->blocks);
        else
            room -= stream->size;
    }
    return true;
}

bool msf_open(struct msf *msf, struct cursor file)
{
    *msf = (struct msf){file, .absent.msf = msf, .copy_lock = PTHREAD_MUTEX_INITIALIZER};
    if (!CURSOR_MATCH(&file, MSF_MAGIC))
        return false;
    uint32_t block_size = cursor_u32(&file);
    cursor_skip(&file, 8); /* the map of free blocks, and the count of all */
    uint32_t directory_size = cursor_u32(&file);
    cursor_skip(&file, 4);
    if (block_size < SMALLEST_BLOCK || block_size > LARGEST_BLOCK || !powerof2(block_size) ||
        directory_size > cursor_left(&msf->file))
        return false;
    msf->block_bits = (unsigned)__builtin_ctz(block_size);

    msf->directory_map = take_stream(msf, &file, 4 * (uint32_t)block_count(msf, directory_size));
    struct cursor blocks = msf_read_all(&msf->directory_map);
    msf->directory = take_stream(msf, &blocks, directory_size);
    return read_directory(msf, msf_read_all(&msf->directory));
}

void msf_close(struct msf *msf)
{
    for (size_t i = 0; i < msf->stream_count; i++)
        free(msf->streams[i].copy);
    free(msf->streams);
    free(msf->directory.copy);
    free(msf->directory_map.copy);
    pthread_mutex_destroy(&msf->copy_lock);
}

struct msf_stream *msf_stream(struct msf *msf, uint64_t number)
{
    return number < msf->stream_count ? &msf->streams[number] : &msf->absent;
}

/* Returns NULL for a block that is not in the file. Block 0 is the header, which no stream has. */
static const uint8_t *find_block(const struct msf_stream *stream, uint64_t index)
{
    const struct msf *msf = stream->msf;
    uint64_t number = cursor_peek(stream->blocks, 4 * index, 4);
    bool is_there = number > 0 && number < cursor_left(&msf->file) >> msf->block_bits;
    return is_there ? msf->file.at + (number << msf->block_bits) : NULL;
}

/* Pages of the copy that are never written cost no memory. */
static const uint8_t *copy_blocks(struct msf_stream *stream, size_t first, size_t last)
{
    struct msf *msf = stream->msf;
    size_t count = (size_t)block_count(msf, stream->size);
    size_t block_size = (size_t)1 << msf->block_bits;
    pthread_mutex_lock(&msf->copy_lock);
    if (!stream->copy)
        stream->copy = memory_zeroed(count, block_size + 1);
    uint8_t *copy = stream->copy, *is_copied = copy + count * block_size;
    for (size_t i = first; i <= last; i++) {
        const uint8_t *block = find_block(stream, i);
        if (block && !is_copied[i])
            memcpy(copy + i * block_size, block, block_size);
        is_copied[i] = true;
    }
    pthread_mutex_unlock(&msf->copy_lock);
    return copy + first * block_size;
}

struct cursor msf_read(struct msf_stream *stream, uint64_t offset, uint64_t size)
{
    const struct cursor failed = cursor_make(NULL, 0, 1, false);
    if (offset > stream->size || size > stream->size - offset)
        return failed;
    if (size == 0)
        return cursor_make(NULL, 0, 0, false);

    unsigned bits = stream->msf->block_bits;
    size_t first = (size_t)(offset >> bits), last = (size_t)((offset + size - 1) >> bits);
    const uint8_t *start = find_block(stream, first);
    bool are_adjacent = true;
    for (size_t i = first; i <= last; i++) {
        const uint8_t *block = find_block(stream, i);
        if (!start || !block)
            return failed;
        are_adjacent &= (size_t)(block - start) == (i - first) << bits;
    }
    if (!are_adjacent)
        start = copy_blocks(stream, first, last);
    return cursor_make(start + (offset - ((uint64_t)first << bits)), (size_t)size, 0, false);
}
