/* The container of a saved index, which docs/index-format.md specifies. Users keep these files, so
 * a number in this folder never changes its meaning.
 *
 * It is read in place, by any thread. No byte is used before the checksum of its chunk has been
 * verified, which happens on first need. A file with right checksums may still be hostile, so every
 * offset is checked too. */
#ifndef FORMAT_INDEX_FILE_H
#define FORMAT_INDEX_FILE_H

#include "base/bytes.h"
#include "base/compiler.h"
#include "base/cursor.h"
#include "base/hash.h"
#include "base/log.h"
#include "base/problem.h"

#include <stdatomic.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define INDEX_MAGIC                                                                                \
    "\x89"                                                                                         \
    "A2LIDX\n"

enum {
    INDEX_MAGIC_SIZE = 8,
    INDEX_VERSION = 1,
    INDEX_HEADER_SIZE = 24,
    INDEX_DIRECTORY_ENTRY_SIZE = 24,
    INDEX_CHUNK_SIZE = 4096, /* Each has a checksum. */
    INDEX_CHECKSUM_SIZE = 4,
    INDEX_PADDING_SIZE = 8, /* of zeros after the last section, so that whole words can be loaded */
};

/* A reader that does not know a section with this flag must refuse the file. */
enum { INDEX_SECTION_IS_REQUIRED = 1 };

enum index_section_id {
    INDEX_LAYOUT,
    INDEX_STRINGS,
    INDEX_FUNCTIONS,
    INDEX_CONTEXTS,
    INDEX_BLOCK_DIRECTORY,
    INDEX_BLOCKS,
    INDEX_ROW_ORDER,
    INDEX_SYMBOLS,
    INDEX_SYMBOL_NAMES,
    INDEX_CODE,
    INDEX_PROVENANCE, /* From here on, the sections are optional. */
    INDEX_SOURCE_CHECKSUMS,
    INDEX_CALLS,
    INDEX_SECTION_COUNT,
};

/* The reference for a null string. Any other reference is one more than an offset in
 * INDEX_STRINGS. */
enum { INDEX_NO_STRING = 0 };

enum chunk_state {
    CHUNK_UNCHECKED,
    CHUNK_INTACT,
    CHUNK_STRINGS_INTACT, /* Every string that starts in the chunk is also intact, to its end. */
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

/* Reads the header. Later damage is reported to `damage`. It and the bytes must outlive the
 * file. */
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

/* The slow paths of index_verify and index_string. */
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

/* Sets `*text` to a reference's string, or to NULL for INDEX_NO_STRING. Returns false on damage. */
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

/* Collects the sections of an index in memory, and saves them. The output is reproducible. Zero is
 * an empty writer. */
struct index_writer {
    byte_vec sections[INDEX_SECTION_COUNT];
    struct hash_index strings;
    bool is_too_large;
};

/* Returns the reference for a string, which may be NULL. Equal strings are stored once. */
uint64_t index_writer_string(struct index_writer *writer, const char *text);

/* Returns the size of the file that index_writer_save would write. */
uint64_t index_writer_size(const struct index_writer *writer);

/* Replaces the file at `path` atomically, or leaves it as it was. The temporary file is named
 * `path` and INDEX_TEMPORARY_SUFFIX, with other letters for the X's. */
bool index_writer_save(const struct index_writer *writer, const char *path, struct error *error);

#define INDEX_TEMPORARY_SUFFIX ".new-XXXXXX"

void index_writer_free(struct index_writer *writer);

#endif
