/* Collects the sections of an index in memory, and saves them. The output is reproducible. */
#ifndef INDEX_WRITER_H
#define INDEX_WRITER_H

#include "base/bytes.h"
#include "base/error.h"
#include "base/hash.h"
#include "index/format.h"

#include <stdbool.h>
#include <stdint.h>

/* Zero is an empty writer. */
struct index_writer {
    byte_vec sections[INDEX_SECTION_COUNT];
    struct hash_index strings;
    bool is_too_large;
};

/* Returns the reference for a string, which may be NULL. Equal strings are stored once. */
uint64_t index_writer_string(struct index_writer *writer, const char *text);

/* Of the file that it would save. */
uint64_t index_writer_size(const struct index_writer *writer);

/* Replaces the file at `path` in one step, or leaves it as it was. A file on its way there has the
 * same name, followed by INDEX_TEMPORARY_SUFFIX with other letters for its X's. */
bool index_writer_save(const struct index_writer *writer, const char *path, struct error *error);

#define INDEX_TEMPORARY_SUFFIX ".new-XXXXXX"

void index_writer_free(struct index_writer *writer);

#endif
