#include "logs/scanner.h"

#include "base/compiler.h"
#include "base/memory.h"
#include "base/saved_text.h"
#include "base/vec.h"
#include "logs/format.h"
#include "logs/text.h"

#include <safe-ctype.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

#define LIST_FORMAT(name) &name##_format,
static const struct log_format *const formats[] = {LOG_FORMATS(LIST_FORMAT)};

/* One pass looks for all cues at once, by the shift-or method. A word has a lane for each byte of
 * a cue, and each lane has a bit for each format. */
enum { LANE_BITS = 64 / CUE_LENGTH, FORMAT_COUNT = COUNT_OF(formats) };
_Static_assert(FORMAT_COUNT <= LANE_BITS, "each format needs a bit in a lane");

struct log_scanner {
    uint64_t mismatches[UINT8_MAX + 1]; /* A bit is clear where a cue has this byte. */
    uint32_t last_format;               /* the bit of the format that read the last line, or 0 */
    struct format_memory memories[FORMAT_COUNT];
    VEC(char) uncoloured;
    struct log_line line;
};

static void add_cue(struct log_scanner *scanner, const char *cue, size_t format)
{
    for (size_t lane = 0; cue[lane]; lane++) {
        uint64_t bit = UINT64_C(1) << (lane * LANE_BITS + format);
        uint8_t byte = (uint8_t)cue[lane];
        scanner->mismatches[TOLOWER(byte)] &= ~bit;
        scanner->mismatches[TOUPPER(byte)] &= ~bit;
    }
}

struct log_scanner *log_scanner_create(void)
{
    struct log_scanner *scanner = memory_zeroed(1, sizeof *scanner);
    memset(scanner->mismatches, 0xff, sizeof scanner->mismatches);
    for (size_t format = 0; format < FORMAT_COUNT; format++)
        for (size_t i = 0; i < MOST_CUES; i++)
            add_cue(scanner, formats[format]->cues[i], format);
    return scanner;
}

void log_scanner_free(struct log_scanner *scanner)
{
    if (!scanner)
        return;
    VEC_FREE(&scanner->uncoloured);
    VEC_FREE(&scanner->line.frames);
    free(scanner);
}

/* Returns a bit for each format that may have a cue in the text. */
static uint32_t cued_formats(const struct log_scanner *scanner, struct text text)
{
    uint64_t state = UINT64_MAX, unseen = UINT64_MAX;
#pragma GCC unroll 4
    for (const char *at = text.start; at < text.end; at++) {
        state = state << LANE_BITS | scanner->mismatches[(uint8_t)*at];
        unseen &= state;
    }
    return (uint32_t)(~unseen >> (CUE_LENGTH - 1) * LANE_BITS) & ((1U << FORMAT_COUNT) - 1);
}

static struct text without_colour(struct log_scanner *scanner, struct text text)
{
    if (!text_contains(text, "\033"))
        return text;
    VEC_RESERVE(&scanner->uncoloured, text_length(text));
    char *start = scanner->uncoloured.items;
    return (struct text){start,
                         start + saved_text_drop_escapes(start, text.start, text_length(text))};
}

/* Docker's log files wrap each line in a JSON object. */
static struct text without_wrapper(struct text text)
{
    struct text message = text;
    if (take_literal(&text, "{\"log\":\"") && take_through(&text, "\\n\",\"", &message))
        drop_literal(&message, "\\r");
    return message;
}

struct scanned_line log_scanner_scan(struct log_scanner *scanner, const char *line, size_t length,
                                     struct arena *arena)
{
    struct log_line *current = &scanner->line;
    current->text = without_wrapper(without_colour(scanner, (struct text){line, line + length}));
    drop_while(&current->text, is_blank);
    current->number++;
    current->arena = arena;
    current->frames.count = 0;
    current->kernel_release = NULL;

    uint32_t previous = scanner->last_format;
    uint32_t candidates = cued_formats(scanner, current->text) | previous;
    for (scanner->last_format = 0; candidates && !scanner->last_format;
         candidates &= candidates - 1) {
        int format = __builtin_ctz(candidates);
        current->follows_own = previous >> format & 1;
        current->memory = &scanner->memories[format];
        if (formats[format]->read(current))
            scanner->last_format = 1U << format;
    }
    return (struct scanned_line){current->frames.items, current->frames.count,
                                 current->kernel_release};
}
