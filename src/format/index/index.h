/* A saved index as an object: it has the layout, the symbols and a little of the code of the file
 * that it was made from. */
#ifndef FORMAT_INDEX_INDEX_H
#define FORMAT_INDEX_INDEX_H

#include "base/sort.h"
#include "base/vec.h"
#include "format/index/file.h"
#include "format/object.h"

#include <stdbool.h>
#include <stddef.h>

/* Returns the index that the object is, or NULL. */
const struct index_file *index_file_of(const struct object *object);

/* Each of these writes its section of an index. The object is the binary. */
void index_write_layout(struct index_writer *writer, const struct object *object, bool has_lines,
                        const char *kernel_release);

/* The keys of `trampolines` are the flat addresses of the signal trampolines, in any order. */
void index_write_code(struct index_writer *writer, struct object *object, keyed_vec *trampolines);

/* The flat addresses are those of the calls' last bytes, and they ascend. */
void index_write_calls(struct index_writer *writer, const address_vec *calls, bool is_complete);

#endif
