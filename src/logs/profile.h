/* Reads all that perf script prints, and sums its samples by their stacks. Memory grows with the
 * distinct stacks alone. */
#ifndef LOGS_PROFILE_H
#define LOGS_PROFILE_H

#include "base/report.h"
#include "base/stack_set.h"
#include "logs/perf.h"
#include "logs/reports.h"

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* A zeroed struct is an empty profile. */
struct profile {
    /* Each stack is its command's number, then its entries from the innermost on. */
    struct stack_set samples;
    struct name_list commands; /* One is empty if perf printed none. */
    struct perf_chains chains;
    /* Only the first event counts, as periods of different events cannot be added. */
    struct name_list events;
    uint64_t sample_count, other_event_count;

    enum { BETWEEN_SAMPLES, AFTER_PLAIN_TEXT, AFTER_HEADER, AFTER_OWN_ENTRY, IN_CHAIN } state;
    struct summed_stack sample;
    bool is_of_other_event;
    uint32_t plain_text_length;
    char plain_text[64]; /* It is a header if a chain follows. */
    struct perf_splitter splitter;
    char kernel_release[80]; /* from --header, or empty */
};

/* Reads whole lines. */
void profile_read(struct profile *profile, const char *text, size_t length);

/* Call it at the end of each input. */
void profile_end_input(struct profile *profile);

/* Returns a frame for each distinct entry so far that a file may answer. They are kept in
 * `reports`, which must be new. */
struct report_batch profile_make_frames(struct profile *profile, struct reports *reports);

/* True if perf marked the entry as inlined, and the stack's next entry is the enclosing
 * function. */
static inline bool profile_is_inside_next(const struct profile *profile, const uint32_t *entry,
                                          const uint32_t *end)
{
    const struct perf_line *line = perf_line_of(&profile->chains, *entry);
    return profile->chains.has_inlined && line->is_inlined && entry + 1 < end &&
           perf_line_of(&profile->chains, entry[1])->value == line->value;
}

void profile_free(struct profile *profile);

#endif
