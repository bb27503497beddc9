#include "logs/text.h"

#include "base/byte_vector.h"

#include <sys/param.h>

enum { MOST_HEX_DIGITS = 16, FEWEST_BARE_DIGITS = 6 };

/* Letters have bit 6 set. A branch on that would be mispredicted at every other digit. */
static unsigned digit_value(unsigned char digit)
{
    return (digit & 0xfU) + 9U * (digit >> 6);
}

bool take_hex(struct text *text, uint64_t *value)
{
    const char *at = text->start;
    uint64_t sum = 0;
    for (; at < text->end && is_hex_digit(*at); at++)
        sum = sum << 4 | digit_value(*at);
    if (at == text->start || at - text->start > MOST_HEX_DIGITS ||
        (at < text->end && is_word_char(*at)))
        return false;
    *value = sum;
    text->start = at;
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

bool drop_address(struct text *text, uint64_t *value)
{
    struct text rest = *text;
    struct text word = drop_while(&rest, is_word_char);
    if (!take_address(&word, value))
        return false;
    *text = rest;
    return true;
}

bool take_number(struct text *text, struct number *number)
{
    struct text rest = *text;
    bool has_prefix = take_literal(&rest, "0x") || take_literal(&rest, "0X");
    const char *digits = rest.start;
    uint64_t value;
    if (!take_hex(&rest, &value) || (!has_prefix && rest.start - digits < FEWEST_BARE_DIGITS))
        return false;
    *number = (struct number){
        {text->start, rest.start}, value, (uint8_t)(rest.start - digits), has_prefix};
    *text = rest;
    return true;
}

/* Returns the first place at which a number may start: "0x", or a long enough run of digits. It is
 * vectorized because a branch for each word would dominate the cost of most lines. */
static const char *find_number(struct text text)
{
    for (; !text_is_empty(text); text.start += MIN(text_length(text), VECTOR_SIZE)) {
        uint8_t padded[VECTOR_SIZE + FEWEST_BARE_DIGITS];
        const uint8_t *bytes = vector_pad(text.start, text_length(text), padded, sizeof padded);
        byte_vector is_run = ~(byte_vector){0};
#pragma GCC unroll 8
        for (size_t i = 0; i < FEWEST_BARE_DIGITS; i++) {
            byte_vector byte = vector_load(bytes + i);
            is_run &= (byte_vector)((byte - '0' < 10) | ((byte | 0x20) - 'a' < 6));
        }
        uint64_t found =
            vector_bits(is_run | (byte_vector)((vector_load(bytes) == '0') &
                                               ((vector_load(bytes + 1) | 0x20) == 'x')));
        if (found)
            return text.start + __builtin_ctzll(found);
    }
    return NULL;
}

void text_list_numbers(struct text text, size_t limit, number_vec *numbers)
{
    numbers->count = 0;
    for (struct text rest = text; numbers->count < limit && (rest.start = find_number(rest));) {
        struct text before = {text.start, rest.start};
        struct number number;
        if ((text_is_empty(before) || !is_word_char(before.end[-1])) &&
            !(drop_literal(&before, ".") && !text_is_empty(before) && is_digit(before.end[-1])) &&
            take_number(&rest, &number))
            VEC_PUSH(numbers) = number;
        else
            take_while(&rest, is_word_char);
    }
}

static const char *start_of_part(struct text text, size_t part)
{
    text.start += MIN(part * PART_SIZE, text_length(text));
    return part == 0 || take_through(&text, "\n", NULL) ? text.start : text.end;
}

struct text text_part(struct text text, size_t part)
{
    return (struct text){start_of_part(text, part), start_of_part(text, part + 1)};
}

bool take_decimal(struct text *text, uint64_t *value)
{
    enum { MOST_DIGITS = 19 };
    struct text rest = *text;
    struct text digits = take_while(&rest, is_digit);
    if (text_is_empty(digits) || text_length(digits) > MOST_DIGITS)
        return false;
    *value = 0;
    for (const char *at = digits.start; at < digits.end; at++)
        *value = 10 * *value + digit_value(*at);
    *text = rest;
    return true;
}

bool take_any_case(struct text *text, const char *word)
{
    const char *at = text->start;
    for (; *word; word++, at++)
        if (at == text->end || TOLOWER(*at) != *word)
            return false;
    text->start = at;
    return true;
}

bool take_through_any_case(struct text *text, const char *word, struct text *before)
{
    for (const char *at = text->start; at < text->end; at++) {
        struct text rest = {at, text->end};
        if (TOLOWER(*at) == *word && take_any_case(&rest, word)) {
            if (before)
                *before = (struct text){text->start, at};
            *text = rest;
            return true;
        }
    }
    return false;
}

struct text take_build_id(struct text *text)
{
    struct text rest = *text;
    take_while(&rest, is_blank);
    if (take_any_case(&rest, "(buildid: ")) {
        struct text digits = take_while(&rest, is_hex_digit);
        if (take_literal(&rest, ")")) {
            *text = rest;
            return digits;
        }
    }
    return (struct text){text->start, text->start};
}

struct text build_id_without_padding(struct text digits)
{
    enum { PADDED = 64, SHA1 = 40, MD5 = 32 };
    static const char zeros[] = "00000000000000000000000000000000";
    if (text_length(digits) == PADDED && text_ends_with(digits, zeros + (SHA1 - MD5)))
        digits.end = digits.start + (text_ends_with(digits, zeros) ? MD5 : SHA1);
    return digits;
}

char *path_from_any_system(char *path)
{
    for (char *at = path; (at = strchr(at, '\\'));)
        *at = '/';
    return is_letter(path[0]) && path[1] == ':' && path[2] == '/' ? path + 2 : path;
}

bool text_may_be_prefix(struct text text)
{
    size_t blanks = text_length(drop_while(&text, is_blank));
    if (text_is_empty(text))
        return true;
    char last = text.end[-1];
    if (last == '>' || (blanks > 0 && (last == ':' || last == ']' || last == '|')))
        return true;
    /* A time may end in its zone, and a container's runtime may add the stream and a flag. */
    struct text time = text;
    drop_literal(&time, "Z");
    if (!text_is_empty(drop_while(&time, is_digit)) && text_ends_with_one_of(time, ":.,"))
        return blanks > 0 && text_length(time) > 1 && is_digit(time.end[-2]);
    return blanks > 0 && (text_ends_with(text, "stderr F") || text_ends_with(text, "stdout F"));
}
