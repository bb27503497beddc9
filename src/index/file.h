/* A saved index, read in place. No byte is used before the checksum of its chunk has been verified,
 * which happens on first need. A file with right checksums may still be hostile, so every offset is
 * checked too. Any thread may read. */
#ifndef INDEX_FILE_H
#define INDEX_FILE_H

#include "base/compiler.h"
#include "base/cursor.h"
#include "base/error.h"
#include "base/log.h"
#include "index/format.h"

#include <stdatomic.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum chunk_state {
    CHUNK_UNCHECKED,
    CHUNK_INTACT,
    CHUNK_STRINGS_INTACT, /* So is the rest of every string that starts in it. */
};

/* Offsets in the file. An absent section is empty. */
struct index_extent {
    uint64_t start, end;
};

struct index_file {
    const uint8_t *data;
    size_t data_size; /* without the checksums that follow */
    _Atomic uint8_t *chunk_states;
    struct index_extent sections[INDEX_SECTION_COUNT];
    struct damage *damage;
};

bool index_has_magic(const uint8_t *bytes, size_t size);

/* Reads the header. The bytes and `damage`, which hears of later faults, must outlive the file. */
bool index_file_open(struct index_file *file, const uint8_t *bytes, size_t size,
                     struct damage *damage, struct error *error);

/* Accepts a zeroed file. */
void index_file_close(struct index_file *file);

/* Reports damage. Returns false, for the reader to pass on. */
static inline bool index_damaged(const struct index_file *file, uint64_t offset,
                                 const char *problem)
{
    damage_report(file->damage, "index", offset, problem);
    return false;
}

/* Fills in the error for a file that is too damaged to open. Returns false. */
bool index_refuse(const struct index_file *file, struct error *error);

/* Verifies bytes that lie in a section, and reports nothing. */
bool index_is_intact(const struct index_file *file, struct index_extent extent);

bool index_verify_chunks(const struct index_file *file, uint64_t start, uint64_t end);
bool index_verify_strings(const struct index_file *file, uint64_t offset);

ALWAYS_INLINE enum chunk_state index_chunk_state(const struct index_file *file, uint64_t offset)
{
    return atomic_load_explicit(&file->chunk_states[offset / INDEX_CHUNK_SIZE],
                                memory_order_relaxed);
}

/* True if the bytes from `start` to `end`, which lie in a section, are intact. */
ALWAYS_INLINE bool index_verify(const struct index_file *file, uint64_t start, uint64_t end)
{
    bool is_known = start / INDEX_CHUNK_SIZE == end / INDEX_CHUNK_SIZE &&
                    index_chunk_state(file, start) != CHUNK_UNCHECKED;
    return is_known || index_verify_chunks(file, start, end);
}

/* Verifies bytes that lie in a section, and returns a cursor over them that counts from the start
 * of the file. It has failed if they are damaged. */
struct cursor index_cursor(const struct index_file *file, struct index_extent extent);

/* Finds the string of a reference, which may be NULL. Returns false on damage. */
ALWAYS_INLINE bool index_string(const struct index_file *file, uint64_t reference,
                                const char **text)
{
    struct index_extent strings = file->sections[INDEX_STRINGS];
    *text = NULL;
    if (reference == INDEX_NO_STRING)
        return true;
    if (reference > strings.end - strings.start)
        return index_damaged(file, strings.start, "a string lies outside its section");
    uint64_t offset = strings.start + reference - 1;
    if (index_chunk_state(file, offset) != CHUNK_STRINGS_INTACT &&
        !index_verify_strings(file, offset))
        return false;
    *text = (const char *)file->data + offset;
    return true;
}

#endif
