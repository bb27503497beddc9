/* A Mach-O file's symbols, and the stabs among them that form its debug map. */
#ifndef FORMAT_MACHO_SYMBOLS_H
#define FORMAT_MACHO_SYMBOLS_H

#include "format/object.h"
#include "format/symbol.h"

/* Methods of `struct format`. */
struct symbol_table *macho_open_symbols(struct object *source, struct object *binary,
                                        enum symbol_table_kind kind);
void macho_read_debug_map(struct object *object, struct debug_map *map);

#endif
