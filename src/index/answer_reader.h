/* Reads the answers of an index in place. Any thread may. */
#ifndef INDEX_ANSWER_READER_H
#define INDEX_ANSWER_READER_H

#include "base/answer.h"
#include "base/layout.h"
#include "index/file.h"
#include "index/packed_table.h"

#include <stdbool.h>
#include <stdint.h>

struct answer_reader {
    const struct index_file *file;
    bool is_intact; /* The headers of the tables could be read. */
    struct packed_table functions, contexts, directory;
};

void answer_reader_open(struct answer_reader *reader, const struct index_file *file);

/* An open block, which answers for the keys from `key` to `end_key`. Zero is none. */
struct answer_block {
    uint64_t key, end_key;
    struct packed_table ranges, scopes;
};

/* Sets all that the index has for answer->place, with the details of functions if they are wanted.
 * Returns false on damage, and then the answer is worthless. `block` is the caller's memory of the
 * last look-up, which spares a search for a neighbouring one. */
bool answer_reader_find(const struct answer_reader *reader, struct answer_block *block,
                        struct answer *answer, bool wants_details);

/* Visits the places at which a line table had a row, and sets `reason` to why there are none.
 * Returns false on damage. */
bool answer_reader_visit_rows(const struct answer_reader *reader, const struct layout *layout,
                              place_visitor *visit, void *context, struct reason *reason);

#endif
