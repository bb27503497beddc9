/* What tells one build of a binary from another, and one copy of a build from another. */
#ifndef SEARCH_FILE_IDENTITY_H
#define SEARCH_FILE_IDENTITY_H

#include "base/arena.h"
#include "base/log.h"
#include "format/object.h"

#include <stdbool.h>
#include <stdint.h>

struct file_identity {
    int error_number; /* why the file could not be read, or 0 */
    bool is_binary;   /* If not, the rest is zero. */
    /* The file is a saved index. has_code and has_dwarf then describe the indexed binary. */
    bool has_answers;
    bool has_code, has_dwarf, has_symbols, has_debuglink;
    bool is_slice; /* of a universal file */

    const char *build_id;          /* in hexadecimal, or NULL */
    uint32_t layout_crc, code_crc; /* of the code sections; used if there is no build ID */
};

/* The caller must have checked the path with the guard. `build_id` picks a slice of a universal
 * file, and may be NULL. */
struct file_identity file_identity_read(const char *path, const char *build_id,
                                        const struct log_sink *log, struct arena *arena);

struct file_identity file_identity_of(struct object *object, struct arena *arena);

bool file_identity_same_build(const struct file_identity *a, const struct file_identity *b);

/* True for a copy that needs no other binary: one with code, or an index of the DWARF. */
bool file_identity_is_self_contained(const struct file_identity *identity);

/* Of the copies of one build, the one with the highest rank is the one to open. */
unsigned file_identity_rank(const struct file_identity *identity);

#endif
