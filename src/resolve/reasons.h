/* Works out why an answer lacks a line or a name, from what was found of the binary's files. */
#ifndef RESOLVE_REASONS_H
#define RESOLVE_REASONS_H

#include "base/answer.h"
#include "object/symbols.h"
#include "resolve/debug_info.h"

/* Returns why no address can have a line from our reader, or REASON_NONE if there is DWARF. */
struct reason reason_for_file(const struct debug_info *info, struct symbols *symbols);

/* Returns the likeliest reason, given any that the answer's source set. */
struct reason reason_for_answer(const struct debug_info *info, struct symbols *symbols,
                                const struct answer *answer);

#endif
