/* Finds the few lines of a log that are worth reading, by searching for many short patterns, called
 * cues, at once. */
#ifndef LOGS_CUES_H
#define LOGS_CUES_H

#include "logs/text.h"

#include <stddef.h>
#include <stdint.h>

/* A cue is up to four characters long, and ignores case. A blank also matches the start or the end
 * of a line. Besides the classes below, "|ab|" matches any one character between the bars. */
#define CUE_HEX "\1"
#define CUE_LETTER "\2"
#define CUE_NO_LETTER "\3"
#define CUE_DIGIT "\4"

enum { CUE_LENGTH = 4, CUE_LIMIT = 32, CUE_BLOCK_SIZE = 64 };

/* A bit for each cue. */
typedef uint32_t cue_set;

/* The state of the shift-or method. Each half has 16 cues, and a lane for each of their bytes. */
typedef uint64_t cue_lanes __attribute__((vector_size(16)));

struct byte_set {
    uint64_t words[(UINT8_MAX + 1) / 64];
};

/* The bytes that each position of a cue matches. */
struct cue_pattern {
    struct byte_set lanes[CUE_LENGTH];
};

/* A zeroed table has no cues. */
struct cue_table {
    cue_lanes matches[UINT8_MAX + 1]; /* A bit is clear where a cue has this byte. */
    struct cue_pattern patterns[CUE_LIMIT];
    const char *cues[CUE_LIMIT]; /* the first cue that was given each bit */
    size_t count;
    size_t unshared_count; /* This many cues at the start never share their bits. */
};

/* Returns the cue's bit. Equal cues share one. Once all bits are taken, a new cue shares that of
 * the one most like it, which then also matches mixtures of the two. */
cue_set cue_table_add(struct cue_table *table, const char *cue);

/* Call it after the last cue is added. */
void cue_table_finish(struct cue_table *table);

cue_set cues_in_line(const struct cue_table *table, struct text line);

/* Advances the text to the first block of CUE_BLOCK_SIZE bytes in which any of `cues` ends, and
 * returns the cues that end there. For the last block of the text, it returns all of `cues`. */
cue_set cues_find_block(const struct cue_table *table, cue_set cues, struct text *text);

#endif
