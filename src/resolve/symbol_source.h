/* Answers from the symbol table: a name, perhaps a file, and no line. */
#ifndef RESOLVE_SYMBOL_SOURCE_H
#define RESOLVE_SYMBOL_SOURCE_H

#include "object/data_symbols.h"
#include "object/symbols.h"
#include "resolve/source.h"

/* The symbols must outlive the source. */
struct source *symbol_source_open(struct symbols *symbols, struct data_symbols *data_symbols);

#endif
