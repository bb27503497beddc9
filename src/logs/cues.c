#include "logs/cues.h"

#include "base/compiler.h"

#include <safe-ctype.h>
#include <stdbool.h>
#include <string.h>

enum { LANE_BITS = 16, LAST_LANE = (CUE_LENGTH - 1) * LANE_BITS };

static bool class_has(char class, unsigned char byte)
{
    if (class == *CUE_HEX)
        return ISXDIGIT(byte);

    if (class == *CUE_DIGIT)
        return ISDIGIT(byte);
    if (class == *CUE_LETTER || class == *CUE_NO_LETTER)
        return (class == *CUE_LETTER) == (ISALPHA(byte) != 0);
    return class == ' ' ? ISSPACE(byte) : TOLOWER(byte) == TOLOWER(class);
}

static void allow(struct cue_table *table, size_t cue, size_t lane, struct text classes)
{
    for (unsigned byte = 0; byte <= UINT8_MAX; byte++) {
        bool matches = text_is_empty(classes);
        for (const char *class = classes.start; class < classes.end; class ++)
            matches |= class_has(*class, (unsigned char)byte);
        table->matches[byte][cue / LANE_BITS] |= (uint64_t)matches
                                                 << (lane * LANE_BITS + cue % LANE_BITS);
    }
}

cue_set cue_table_add(struct cue_table *table, const char *cue)
{
    size_t index = 0;
    while (index < table->count && strcmp(table->cues[index], cue) != 0)
        index++;
    if (index < table->count)
        return UINT32_C(1) << index;
    if (index == CUE_LIMIT)
        return 0;
    table->cues[table->count++] = cue;

    /* It is read backwards, so a short one starts with lanes that take any byte. */
    struct text rest = {cue, cue + strlen(cue)};
    for (size_t lane = CUE_LENGTH; lane-- > 0;) {
        struct text classes = {rest.end - !text_is_empty(rest), rest.end};
        rest.end = classes.start;
        if (text_equals(classes, "|")) {
            const char *bar = memrchr(rest.start, '|', text_length(rest));
            classes = (struct text){bar + 1, rest.end};
            rest.end = bar;
        }
        allow(table, index, lane, classes);
    }
    return UINT32_C(1) << index;
}

/* From here on, a bit is clear where a cue has the byte. */
void cue_table_finish(struct cue_table *table)
{
    for (unsigned byte = 0; byte <= UINT8_MAX; byte++)
        table->matches[byte] = ~table->matches[byte];
}

ALWAYS_INLINE cue_lanes step(const struct cue_table *table, cue_lanes state, char byte)
{
    return state << LANE_BITS | table->matches[(uint8_t)byte];
}

static cue_lanes start_line(const struct cue_table *table)
{
    return step(table, step(table, table->matches[' '], ' '), ' ');
}

/* Takes the AND of several states. */
static cue_set cues_seen(cue_lanes unseen)
{
    return ~(cue_set)(unseen[0] >> LAST_LANE | unseen[1] >> LAST_LANE << LANE_BITS);
}

/* Each step waits for the last, so the halves of the text are read side by side. A half has at
 * least three bytes. It moves the state to the end, and returns the AND of all states. */
ALWAYS_INLINE cue_lanes read_halves(const struct cue_table *table, cue_lanes *state,
                                    const char *text, size_t half)
{
    const char *middle = text + half;
    cue_lanes first = *state, unseen = {UINT64_MAX, UINT64_MAX};
    cue_lanes second =
        step(table, step(table, table->matches[(uint8_t)middle[-3]], middle[-2]), middle[-1]);
#pragma GCC unroll 2
    for (size_t i = 0; i < half; i++) {
        first = step(table, first, text[i]);
        second = step(table, second, middle[i]);
        unseen &= first;
        unseen &= second;
    }
    *state = second;
    return unseen;
}

cue_set cues_in_line(const struct cue_table *table, struct text line)
{
    cue_lanes state = start_line(table), unseen = {UINT64_MAX, UINT64_MAX};
    size_t half = text_length(line) / 2;
    if (half >= CUE_LENGTH - 1) {
        unseen = read_halves(table, &state, line.start, half);
        line.start += 2 * half;
    }
    for (; !text_is_empty(line); line.start++) {
        state = step(table, state, *line.start);
        unseen &= state;
    }
    return cues_seen(unseen & step(table, state, ' '));
}

cue_set cues_find_block(const struct cue_table *table, cue_set cues, struct text *text)
{
    cue_lanes state = start_line(table);
    for (; text_length(*text) > CUE_BLOCK_SIZE; text->start += CUE_BLOCK_SIZE) {
        cue_set found =
            cues_seen(read_halves(table, &state, text->start, CUE_BLOCK_SIZE / 2)) & cues;
        if (found)
            return found;
    }
    return cues;
}
