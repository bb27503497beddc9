#include "logs/cues.h"

#include "base/compiler.h"

#include <safe-ctype.h>
#include <stdbool.h>
#include <string.h>
#include <sys/param.h>

enum { LANE_BITS = 16, LAST_LANE = (CUE_LENGTH - 1) * LANE_BITS };

static bool symbol_matches(char symbol, unsigned char byte)
{
    if (symbol == *CUE_HEX)
        return ISXDIGIT(byte);
    if (symbol == *CUE_DIGIT)
        return ISDIGIT(byte);
    if (symbol == *CUE_LETTER || symbol == *CUE_NO_LETTER)
        return (symbol == *CUE_LETTER) == (ISALPHA(byte) != 0);
    return symbol == ' ' ? ISSPACE(byte) : TOLOWER(byte) == TOLOWER(symbol);
}

static uint64_t bit_of(size_t cue, size_t lane)
{
    return UINT64_C(1) << (lane * LANE_BITS + cue % LANE_BITS);
}

/* The bytes that each lane of a cue takes. */
struct pattern {
    bool takes[CUE_LENGTH][UINT8_MAX + 1];
};

/* The cue fills the lanes from the last, so a short cue starts with lanes that take any byte. */
static void parse_cue(const char *cue, struct pattern *pattern)
{
    struct text rest = text_of(cue);
    for (size_t lane = CUE_LENGTH; lane-- > 0;) {
        struct text symbols = {rest.end - !text_is_empty(rest), rest.end};
        rest.end = symbols.start;
        if (text_equals(symbols, "|")) {
            const char *bar = memrchr(rest.start, '|', text_length(rest));
            symbols = (struct text){bar + 1, rest.end};
            rest.end = bar;
        }
        for (unsigned byte = 0; byte <= UINT8_MAX; byte++) {
            bool matches = text_is_empty(symbols);
            for (const char *symbol = symbols.start; symbol < symbols.end; symbol++)
                matches |= symbol_matches(*symbol, (unsigned char)byte);
            pattern->takes[lane][byte] = matches;
        }
    }
}

/* Returns the bit that would match the fewest texts if it also stood for the pattern. */
static size_t find_closest(const struct cue_table *table, const struct pattern *pattern)
{
    size_t closest = CUE_LIMIT - 1;
    uint64_t fewest = UINT64_MAX;
    for (size_t cue = table->unshared_count; cue < CUE_LIMIT; cue++) {
        uint64_t text_count = 1;
        for (size_t lane = 0; lane < CUE_LENGTH; lane++) {
            unsigned byte_count = 0;
            for (unsigned byte = 0; byte <= UINT8_MAX; byte++)
                byte_count += pattern->takes[lane][byte] ||
                              (table->matches[byte][cue / LANE_BITS] & bit_of(cue, lane));
            text_count *= byte_count;
        }
        closest = text_count < fewest ? cue : closest;
        fewest = MIN(fewest, text_count);
    }
    return closest;
}

cue_set cue_table_add(struct cue_table *table, const char *cue)
{
    size_t index = 0;
    while (index < table->count && strcmp(table->cues[index], cue) != 0)
        index++;
    if (index < table->count)
        return UINT32_C(1) << index;
    struct pattern pattern;
    parse_cue(cue, &pattern);
    if (index == CUE_LIMIT)
        index = find_closest(table, &pattern);
    else
        table->cues[table->count++] = cue;
    for (size_t lane = 0; lane < CUE_LENGTH; lane++)
        for (unsigned byte = 0; byte <= UINT8_MAX; byte++)
            if (pattern.takes[lane][byte])
                table->matches[byte][index / LANE_BITS] |= bit_of(index, lane);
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

/* `unseen` is the AND of several states. */
static cue_set cues_seen(cue_lanes unseen)
{
    return ~(cue_set)(unseen[0] >> LAST_LANE | unseen[1] >> LAST_LANE << LANE_BITS);
}

/* Each step depends on the one before, so the two halves of the text are read side by side. A half
 * must have at least three bytes. Leaves `state` as at the end, and returns the AND of all
 * states. */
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
