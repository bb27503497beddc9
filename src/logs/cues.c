#include "logs/cues.h"

#include "base/compiler.h"

#include <safe-ctype.h>
#include <stdbool.h>
#include <string.h>
#include <sys/param.h>

enum { LANE_BITS = 16, LAST_LANE = (CUE_LENGTH - 1) * LANE_BITS };

static uint64_t bit_of(size_t cue, size_t lane)
{
    return UINT64_C(1) << (lane * LANE_BITS + cue % LANE_BITS);
}

static void add_bytes(struct byte_set *set, unsigned first, unsigned last)
{
    for (unsigned byte = first; byte <= last; byte++)
        set->words[byte / 64] |= UINT64_C(1) << byte % 64;
}

static void add_symbol(struct byte_set *set, char symbol)
{
    struct byte_set letters = {{0}};
    if (symbol == *CUE_HEX) {
        add_bytes(set, 'a', 'f');
        add_bytes(set, 'A', 'F');
    }
    if (symbol == *CUE_HEX || symbol == *CUE_DIGIT) {
        add_bytes(set, '0', '9');
    } else if (symbol == *CUE_LETTER || symbol == *CUE_NO_LETTER) {
        add_bytes(&letters, 'a', 'z');
        add_bytes(&letters, 'A', 'Z');
        for (size_t i = 0; i < COUNT_OF(set->words); i++)
            set->words[i] |= symbol == *CUE_LETTER ? letters.words[i] : ~letters.words[i];
    } else {
        add_bytes(set, (uint8_t)TOLOWER(symbol), (uint8_t)TOLOWER(symbol));
        add_bytes(set, (uint8_t)TOUPPER(symbol), (uint8_t)TOUPPER(symbol));
    }
    if (symbol == ' ')
        add_bytes(set, '\t', '\r');
}

/* The cue fills the lanes from the last, so a short cue starts with lanes that take any byte. */
static struct cue_pattern parse_cue(const char *cue)
{
    struct cue_pattern pattern = {{{{0}}}};
    struct text rest = text_of(cue);
    for (struct byte_set *lane = pattern.lanes + CUE_LENGTH; lane-- > pattern.lanes;) {
        struct text symbols = {rest.end - !text_is_empty(rest), rest.end};
        rest.end = symbols.start;
        if (text_equals(symbols, "|")) {
            const char *bar = memrchr(rest.start, '|', text_length(rest));
            symbols = (struct text){bar + 1, rest.end};
            rest.end = bar;
        }
        if (text_is_empty(symbols))
            memset(lane, UINT8_MAX, sizeof *lane);
        for (; !text_is_empty(symbols); symbols.start++)
            add_symbol(lane, *symbols.start);
    }
    return pattern;
}

static struct cue_pattern join_patterns(struct cue_pattern a, const struct cue_pattern *b)
{
    for (size_t lane = 0; lane < CUE_LENGTH; lane++)
        for (size_t i = 0; i < COUNT_OF(a.lanes->words); i++)
            a.lanes[lane].words[i] |= b->lanes[lane].words[i];
    return a;
}

static uint64_t count_texts(struct cue_pattern pattern)
{
    uint64_t text_count = 1;
    for (size_t lane = 0; lane < CUE_LENGTH; lane++) {
        unsigned byte_count = 0;
        for (size_t i = 0; i < COUNT_OF(pattern.lanes->words); i++)
            byte_count += (unsigned)__builtin_popcountll(pattern.lanes[lane].words[i]);
        text_count *= byte_count;
    }
    return text_count;
}

/* Returns the bit that would match the fewest strings if the pattern were merged into it. */
static size_t find_closest(const struct cue_table *table, const struct cue_pattern *pattern)
{
    size_t closest = CUE_LIMIT - 1;
    uint64_t fewest = UINT64_MAX;
    for (size_t cue = table->unshared_count; cue < CUE_LIMIT; cue++) {
        uint64_t text_count = count_texts(join_patterns(table->patterns[cue], pattern));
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
    struct cue_pattern pattern = parse_cue(cue);
    if (index == CUE_LIMIT)
        index = find_closest(table, &pattern);
    else
        table->cues[table->count++] = cue;
    table->patterns[index] = join_patterns(pattern, &table->patterns[index]);
    return UINT32_C(1) << index;
}

void cue_table_finish(struct cue_table *table)
{
    memset(table->matches, UINT8_MAX, sizeof table->matches);
    for (size_t cue = 0; cue < table->count; cue++)
        for (size_t lane = 0; lane < CUE_LENGTH; lane++)
            for (size_t i = 0; i < COUNT_OF(table->patterns->lanes->words); i++)
                for (uint64_t rest = table->patterns[cue].lanes[lane].words[i]; rest;
                     rest &= rest - 1)
                    table->matches[64 * i + (size_t)__builtin_ctzll(rest)][cue / LANE_BITS] &=
                        ~bit_of(cue, lane);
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
