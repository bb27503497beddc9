/* The checksums of source files, in an index. */
#ifndef FORMAT_INDEX_CHECKSUMS_H
#define FORMAT_INDEX_CHECKSUMS_H

#include "base/answer.h"
#include "base/vec.h"
#include "format/index/file.h"

/* Zero is an empty list. */
struct checksum_list {
    VEC(struct listed_checksum) all;
};

/* A checksum_visitor whose context is a `struct checksum_list`. `file` must outlast the list. */
void checksum_list_add(void *list, const char *file, struct source_checksum checksum);

/* Writes the section, and frees the list. */
void index_write_checksums(struct index_writer *writer, struct checksum_list *list);

/* `path` must be one of the index's own strings. */
struct source_checksum index_find_checksum(const struct index_file *file, const char *path);

#endif
