/* The little that we need of a file's instructions. A saved index gives the same answers, or else
 * sets `*is_damaged`. */
#ifndef OBJECT_CODE_H
#define OBJECT_CODE_H

#include "base/layout.h"
#include "index/saved_code.h"
#include "index/writer.h"
#include "object/object.h"
#include "object/symbols.h"

#include <stdbool.h>
#include <stdint.h>

/* On those machines, returns the instruction at a place, or 0 if the file has none there. */
uint32_t code_instruction_at(const struct object *object, struct place place, bool *is_damaged);

/* True if the code at a place returns from a signal handler. */
bool code_is_trampoline(const struct object *object, struct symbols *symbols, struct place place,
                        bool *is_damaged);

/* The checksum tells builds apart that have no build ID. It is 0 for the others. */
struct code_summary code_summarise(const struct object *object);

void code_save(const struct object *object, struct symbols *symbols, struct index_writer *writer);

#endif
