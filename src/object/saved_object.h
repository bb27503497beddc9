/* What a saved index holds of an object besides its answers: the layout, the symbols, and the few
 * facts that come from its contents. With these the index opens as an object itself. */
#ifndef OBJECT_SAVED_OBJECT_H
#define OBJECT_SAVED_OBJECT_H

#include "base/error.h"
#include "index/writer.h"
#include "object/object.h"
#include "object/symbols.h"

#include <stdbool.h>

/* Writes INDEX_LAYOUT, INDEX_SYMBOLS, INDEX_SYMBOL_NAMES and INDEX_CODE. The object is not itself
 * an index. */
void object_save_facts(struct object *object, struct symbols *symbols, struct index_writer *writer);

/* Fills in an object whose image is an index. */
bool object_restore_facts(struct object *object, struct error *error);

#endif
