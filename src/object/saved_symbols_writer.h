/* Writes INDEX_SYMBOLS and INDEX_SYMBOL_NAMES. */
#ifndef OBJECT_SAVED_SYMBOLS_WRITER_H
#define OBJECT_SAVED_SYMBOLS_WRITER_H

#include "index/writer.h"
#include "object/symbol_names.h"

#include <stdbool.h>

/* Saves the symbols that `names` can find. */
void saved_symbols_write(const struct symbol_names *names, bool is_complete,
                         struct index_writer *writer);

#endif
