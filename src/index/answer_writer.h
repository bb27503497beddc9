/* Encodes a module's answers for the index, range by range. */
#ifndef INDEX_ANSWER_WRITER_H
#define INDEX_ANSWER_WRITER_H

#include "base/answer.h"
#include "index/writer.h"

#include <stdbool.h>
#include <stddef.h>

struct answer_writer;

struct answer_writer *answer_writer_create(struct index_writer *index);

/* Adds the answer that holds from its place up to the next one added. The places must ascend by
 * their linear address. The answer has all its frames, with details, and its strings must last
 * until the writer is finished. */
void answer_writer_add(struct answer_writer *writer, const struct answer *answer, bool is_row);

/* Adds a section that has rows, in the order in which they are to be listed. */
void answer_writer_add_row_section(struct answer_writer *writer, size_t section_number);

/* Completes the index's sections, and frees the writer. The reason says why the module has no rows
 * to list, if that is so. */
void answer_writer_finish(struct answer_writer *writer, const struct reason *reason_for_no_rows);

#endif
