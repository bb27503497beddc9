/* What the files of the Mach-O format share. Debian's libbfd does not read it. */
#ifndef FORMAT_MACHO_MACHO_H
#define FORMAT_MACHO_MACHO_H

#include "base/arena.h"
#include "base/cursor.h"
#include "base/image.h"
#include "base/problem.h"
#include "format/object.h"
#include "format/stored.h"
#include "format/symbol.h"

#include <stdbool.h>
#include <stdint.h>

enum { MACHO_OBJECT = 1, MACHO_PROGRAM = 2, MACHO_CORE = 4, MACHO_DSYM = 10 };

struct macho_header {
    bool is_64_bit;
    uint32_t cpu_type, cpu_subtype, file_type, flags;
    struct cursor commands; /* It has the file's byte order. */
};

/* Returns false if the bytes do not start as a Mach-O file does. */
bool macho_read_header(struct cursor bytes, struct macho_header *header);

/* Returns the bytes of the UUID. There are none if it is absent. */
struct cursor macho_find_uuid(const struct macho_header *header);

struct macho_file {
    struct stored_file stored;
    struct macho_header header;
    struct cursor symbols, names, function_starts;
    bool has_chained_pointers;
};

/* slices.c */

bool macho_has_magic(struct cursor start);

/* Narrows `bytes` to the chosen slice and archive member, and records the slice's architecture and
 * the member's time in the object. */
bool macho_choose(struct object *object, const struct object_choice *choice, struct cursor *bytes,
                  struct error *error);

/* A method of `struct format`. */
const char *macho_peek_build_id(const struct image *image, struct arena *arena);

/* symbols.c: methods of `struct format` */

struct symbol_table *macho_open_symbols(struct object *source, struct object *binary,
                                        enum symbol_table_kind kind);
void macho_read_debug_map(struct object *object, struct debug_map *map);

#endif
