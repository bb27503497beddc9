#include "logs/text.h"

enum { MOST_HEX_DIGITS = 16 };

/* Letters have bit 6 set. A branch on that would be mispredicted at every other digit. */
static unsigned digit_value(unsigned char digit)
{
    return (digit & 0xfU) + 9U * (digit >> 6);
}

bool take_hex(struct text *text, uint64_t *value)
{
    struct text rest = *text;
    struct text digits = take_while(&rest, is_hex_digit);
    if (text_is_empty(digits) || text_length(digits) > MOST_HEX_DIGITS ||
        (!text_is_empty(rest) && is_word_char(*rest.start)))
        return false;
    *value = 0;
    for (const char *at = digits.start; at < digits.end; at++)
        *value = *value << 4 | digit_value(*at);
    *text = rest;
    return true;
}

bool take_address(struct text *text, uint64_t *value)
{
    struct text rest = *text;
    if (!(take_literal(&rest, "0x") || take_literal(&rest, "0X")) || !take_hex(&rest, value))
        return false;
    *text = rest;
    return true;
}

static bool drop_number(struct text *text, bool (*take)(struct text *, uint64_t *), uint64_t *value)
{
    struct text rest = *text;
    struct text word = drop_while(&rest, is_word_char);
    if (!take(&word, value))
        return false;
    *text = rest;
    return true;
}

bool drop_hex(struct text *text, uint64_t *value)
{
    return drop_number(text, take_hex, value);
}

bool drop_address(struct text *text, uint64_t *value)
{
    return drop_number(text, take_address, value);
}

struct text take_build_id(struct text *text)
{
    struct text rest = *text;
    take_while(&rest, is_blank);
    if (take_literal(&rest, "(BuildId: ")) {
        struct text digits = take_while(&rest, is_hex_digit);
        if (take_literal(&rest, ")")) {
            *text = rest;
            return digits;
        }
    }
    return (struct text){text->start, text->start};
}

bool text_may_be_prefix(struct text text)
{
    size_t blanks = text_length(drop_while(&text, is_blank));
    if (text_is_empty(text))
        return true;
    char last = text.end[-1];
    if (last == '>' || (blanks > 0 && (last == ':' || last == ']' || last == '|')))
        return true;
    /* A container's runtime adds a time in UTC, and may add the stream and a flag. */
    if (drop_literal(&text, "Z"))
        return blanks > 0 && !text_is_empty(drop_while(&text, is_digit));
    return blanks > 0 && (text_ends_with(text, "stderr F") || text_ends_with(text, "stdout F"));
}
