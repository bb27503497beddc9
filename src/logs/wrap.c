#include "logs/wrap.h"
#include "base/compiler.h"

#include <stdbool.h>
#include <stddef.h>
#include <string.h>

enum { NARROWEST_SCREEN = 40, MOST_DIGITS = 16, WORD_DIGITS = 8, FEWEST_BARE_DIGITS = 6 };

static bool closes_bracket(struct text line, struct text next, const char *pair)
{
    line.start = memrchr(line.start, pair[0], text_length(line));
    if (!line.start || memchr(line.start, pair[1], text_length(line)))
        return false;
    next.end = memchr(next.start, pair[1], text_length(next));
    return next.end && !memchr(next.start, pair[0], text_length(next));
}

static bool is_offset_char(char c)
{
    return is_hex_digit(c) || c == 'x' || c == '/';
}

/* Linux's "f+0xa4/0x310" is cut before the digits of its size. */
static bool completes_size(struct text line, struct text next)
{
    struct text head = drop_while(&line, is_offset_char), tail = take_while(&next, is_offset_char);
    return text_ends_with(line, "+") && !text_starts_with_one_of(next, ":.") &&
           (text_contains(head, "/")
                ? text_ends_with_one_of(head, "/x") || text_ends_with(head, "/0")
                : text_contains(tail, "/0x")) &&
           !text_is_empty(tail);
}

/* True if `next` is the "(BuildId: 12ab)" of the frame in `line`, or Linux's "[module]". */
static bool names_file(struct text line, struct text next)
{
    take_blanks(&next);
    if (text_starts_with(next, "("))
        return take_through_any_case(&next, "(buildid:", NULL) && !text_contains(next, "+0x") &&
               !take_through_any_case(&line, "(buildid:", NULL);
    return take_literal(&next, "[") &&
           text_starts_with_one_of(next, "abcdefghijklmnopqrstuvwxyz") &&
           drop_literal(&next, "]") && !text_contains(next, "]") &&
           drop_address(&line, &(uint64_t){0}) && text_ends_with(line, "/");
}

/* The first word of the next line is a SHA-1 or an MD5 sum, alone or with the end of this line. */
static const char *joint_in_build_id(struct text line, struct text next, const char *space)
{
    enum { SHA1_DIGITS = 40, MD5_DIGITS = 32 };
    size_t tail = text_length(take_while(&next, is_hex_digit));
    size_t head = text_length(drop_while(&line, is_hex_digit));
    if (tail == 0 || (!text_is_empty(next) && is_word_char(*next.start)) ||
        !(text_contains(line, "ainted") || take_through_any_case(&line, "build", NULL)))
        return NULL;
    if (tail == SHA1_DIGITS)
        return head < FEWEST_BARE_DIGITS ? space : NULL;
    return head + tail == SHA1_DIGITS || head + tail == MD5_DIGITS ? "" : NULL;
}

/* The addresses on a line mostly have the same length, so a number as long as an earlier one has
 * not been cut. */
static bool has_number_of_length(struct text line, size_t length)
{
    for (; take_through(&line, "0x", NULL);)
        if (text_length(take_while(&line, is_hex_digit)) == length)
            return length >= FEWEST_BARE_DIGITS;
    return false;
}

/* True if `next` continues a number that was cut at the end of `line`. Many lines start with a
 * number, so `line` must be long enough to have wrapped, and the digits must be followed by text
 * that typically follows an address. */
static bool completes_number(struct text line, struct text next)
{
    if (text_length(line) < NARROWEST_SCREEN || text_length(next) > text_length(line))
        return false;
    struct text first_word = line;
    struct text digits = drop_while(&line, is_hex_digit);
    size_t head = text_length(digits), tail = text_length(take_while(&next, is_hex_digit));
    if (tail == 0 || head + tail > MOST_DIGITS || has_number_of_length(line, head) ||
        !(text_ends_with(line, "0x") || text_ends_with(line, "+") || text_ends_with(line, " + ") ||
          head >= FEWEST_BARE_DIGITS))
        return false;
    take_blanks(&first_word);
    bool is_numbered = !text_is_empty(take_while(&first_word, is_hex_digit)) &&
                       text_starts_with_one_of(first_word, " :");
    static const char *const sequels[] = {" 0x", ":0x", ", 0x", " in ", " at ", " (", " [", " - "};
    /* Two whole words of 32 bits may just as well be two addresses. */
    bool has_sequel = text_is_empty(next) && (head != WORD_DIGITS || tail != WORD_DIGITS ||
                                              text_starts_with(digits, "ffff"));
    for (size_t i = 0; i < COUNT_OF(sequels) && !is_numbered; i++)
        has_sequel |= text_starts_with(next, sequels[i]);
    return has_sequel;
}

const char *wrap_find_joint(struct text line, struct text *next)
{
    while (text_starts_with(line, "> ") && take_literal(next, "> "))
        take_literal(&line, "> ");
    struct text rest = *next;
    const char *space = drop_blanks(&line) ? "" : " ";
    drop_blanks(&rest);
    if (closes_bracket(line, rest, "()") || closes_bracket(line, rest, "[]"))
        return text_ends_with(line, ":") ? space : "";
    if (names_file(line, rest))
        return is_blank(*rest.start) ? "" : space;
    if (!text_starts_with_one_of(rest, "0123456789abcdefABCDEFx/+"))
        return NULL;
    return text_starts_with(rest, "+0x") || completes_size(line, rest) ||
                   completes_number(line, rest)
               ? ""
               : joint_in_build_id(line, rest, space);
}

struct text wrap_find_soft_parts(struct text above, struct text line)
{
    enum { SHORTEST_PART = 70, LONGEST_PART = 76 };
    struct text parts = {above.end, above.end};
    while (drop_literal(&above, "=\n") || drop_literal(&above, "=\r\n")) {
        const char *newline = memrchr(above.start, '\n', text_length(above));
        struct text part = {newline ? newline + 1 : above.start, above.end};
        bool is_full = text_length(part) >= SHORTEST_PART && text_length(part) <= LONGEST_PART;
        if (text_ends_with(part, "=") ||
            !(is_full || closes_bracket(part, line, "()") || closes_bracket(part, line, "[]") ||
              text_starts_with(line, "+0x")))
            break;
        parts.start = above.end = part.start;
        line = part;
    }
    return parts;
}
