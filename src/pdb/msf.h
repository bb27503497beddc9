/* The container of a PDB: numbered streams, each in blocks that may lie anywhere in the file. */
#ifndef PDB_MSF_H
#define PDB_MSF_H

#include "base/cursor.h"

#include <pthread.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define MSF_MAGIC "Microsoft C/C++ MSF 7.00\r\n\032DS\0\0\0"

struct msf_stream {
    struct msf *msf;
    uint32_t size;
    struct cursor blocks; /* their numbers */
    /* NULL until a read needs blocks that are not adjacent in the file. Then it has room for the
     * whole stream, followed by a flag for each block that says whether it has been copied. */
    uint8_t *copy;
};

struct msf {
    struct cursor file;
    unsigned block_bits;
    struct msf_stream directory_map, directory, absent, *streams;
    size_t stream_count;
    pthread_mutex_t copy_lock;
};

/* Returns false if the directory of streams is damaged. Close it in any case. */
bool msf_open(struct msf *msf, struct cursor file);
void msf_close(struct msf *msf);

/* Returns an empty stream for a number that has none. */
struct msf_stream *msf_stream(struct msf *msf, uint64_t number);

/* Returns bytes that last until the file is closed, and are copied only if their blocks are not
 * adjacent. The cursor has failed unless all of them are in the file. Any thread may read. */
struct cursor msf_read(struct msf_stream *stream, uint64_t offset, uint64_t size);

static inline struct cursor msf_read_all(struct msf_stream *stream)
{
    return msf_read(stream, 0, stream->size);
}

#endif
