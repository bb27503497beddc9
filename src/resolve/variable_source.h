/* Answers for any byte of a variable that DWARF describes: its name and its declaration. */
#ifndef RESOLVE_VARIABLE_SOURCE_H
#define RESOLVE_VARIABLE_SOURCE_H

#include "object/data_symbols.h"
#include "resolve/source.h"
#include "resolve/unit_tables.h"

/* The cache and the symbols must outlive the source. */
struct source *variable_source_open(struct unit_cache *cache, struct data_symbols *data_symbols);

#endif
