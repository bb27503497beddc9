/* Answers for one binary, from an ordered list of sources, and says why an answer is incomplete. */
#ifndef SOURCE_RESOLVER_H
#define SOURCE_RESOLVER_H

#include "base/answer.h"
#include "base/layout.h"
#include "base/problem.h"
#include "base/sort.h"
#include "changes/stamps.h"
#include "format/object.h"
#include "source/debug_info.h"

#include <stdbool.h>
#include <stddef.h>

struct code_filter;
struct resolver;

/* Searches for the debug files, and adds those that it keeps open to `stamps`. The arguments must
 * outlive the resolver. */
struct resolver *resolver_open(struct object *object, const struct resolver_context *context,
                               struct stamps *stamps);

/* Accepts NULL. */
void resolver_close(struct resolver *resolver);

const struct debug_info *resolver_info(const struct resolver *resolver);

/* Builds what any large batch needs, whatever its positions. After symbols_expect, another thread
 * may call it. */
void resolver_warm_up(struct resolver *resolver);

/* Announces the positions that will be looked up, so that the work can be batched. It changes no
 * answer. `may_ask_again` is true if more batches may follow. */
void resolver_look_ahead(struct resolver *resolver, const struct section_offset *positions,
                         size_t count, bool may_ask_again);

/* Sets the frames and the reason for answer->position. The ticket is that position's index in the
 * latest look-ahead, if there was one, or else NO_TICKET. */
void resolver_find(struct resolver *resolver, struct answer *answer, size_t ticket);

/* As resolver_find, but any worker may call it, even while the main one is finding another answer.
 * The position must have a ticket. Returns false if the main thread must call resolver_find. */
bool resolver_recall(struct resolver *resolver, struct answer *answer, size_t ticket,
                     size_t worker);

/* False if resolver_recall would always fail. */
bool resolver_can_recall(const struct resolver *resolver);

/* `file` must be the pointer from one of this resolver's frames, not a copy. The settings must ask
 * for checksums. */
struct source_checksum resolver_find_checksum(struct resolver *resolver, const char *file);

/* Visits the checksums of the files in all answers so far, in any order, and some more than
 * once. */
void resolver_visit_checksums(struct resolver *resolver, checksum_visitor *visit, void *context);

/* True if the debug information has a call site whose instruction ends at this byte. Compilers
 * leave out some calls, and all of them without optimisation. The settings must ask for call
 * sites. */
bool resolver_lists_call(struct resolver *resolver, struct section_offset last_byte);

/* After a walk, returns the flat address of the last byte of each listed call, in order. Returns
 * NULL if no source lists calls. */
const address_vec *resolver_walked_calls(struct resolver *resolver);

/* Returns why the binary has no line information, or REASON_NONE. */
struct reason resolver_reason_for_file(const struct resolver *resolver);

/* Visits each position at which a line table has a row, in order. Returns why the binary has no
 * rows to list, or REASON_NONE. */
struct reason resolver_visit_rows(struct resolver *resolver, position_visitor *visit,
                                  void *context);

/* The answer is valid for `length` bytes from its position. Its strings last as long as the
 * resolver. `is_row` is true if resolver_visit_rows would visit the position. */
typedef void range_visitor(void *context, const struct answer *answer, uint64_t length,
                           bool is_row);

struct walk_visitor {
    range_visitor *visit;
    /* Called for each section that has rows, in the order of resolver_visit_rows. */
    void (*visit_row_section)(void *context, const struct section *section);
    void *context;
};

/* Visits the answers for all allocated sections, range by range, in the layout's order. Answers
 * have all their frames, and neighbouring ranges may have the same answer. The visitors run on one
 * thread at a time. Fails if only libbfd can answer for some of the file, if the file is damaged,
 * or if inlining is deeper than CALLER_LIMIT, as the outermost frame would be lost. */
bool resolver_walk(struct resolver *resolver, const struct walk_visitor *visitor,
                   struct error *error);

/* As resolver_walk, but visits only a superset of the code whose frames pass the filter. `is_row`
 * is always false, and the walk cannot fail. */
void resolver_walk_code(struct resolver *resolver, const struct code_filter *filter,
                        range_visitor *visit, void *context);

#endif
