/* The INDEX_LAYOUT section: what the headers of the indexed file said. */
#ifndef INDEX_SAVED_LAYOUT_H
#define INDEX_SAVED_LAYOUT_H

#include "base/arena.h"
#include "base/layout.h"
#include "index/file.h"
#include "index/writer.h"

#include <stdbool.h>

struct saved_layout {
    struct layout layout;
    bool big_endian;
    bool has_dwarf;    /* of its own, or in a debug file */
    char leading_char; /* that the format puts before every symbol, or 0 */
};

void saved_layout_write(const struct saved_layout *saved, struct index_writer *writer);

/* The result points into the file and the arena. Returns false on damage, which the caller
 * reports. */
bool saved_layout_read(struct saved_layout *saved, const struct index_file *file,
                       struct arena *arena);

#endif
