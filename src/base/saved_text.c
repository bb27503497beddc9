#include "base/saved_text.h"

#include "base/compiler.h"

#include <limits.h>
#include <stdbool.h>
#include <stdint.h>
#include <string.h>
#include <sys/param.h>

enum { ESCAPE = 0x1b, LATIN1_NO_BREAK_SPACE = 0xa0 };

/* Skips what follows ESC in a control sequence, or in the character-set selection that starts some
 * terminals' reset sequence. */
static const char *skip_sequence(const char *at, const char *end)
{
    if (at < end && *at == ']') { /* A link or a title runs up to BEL, or to ESC and a backslash. */
        while (at < end && *at != '\a' && *at != ESCAPE)
            at++;
        return at + MIN((at < end && *at == ESCAPE) + 1, end - at);
    }
    if (at == end || (*at != '[' && *at != '('))
        return at;
    do
        at++;
    while (at < end && *at >= ' ' && *at <= '?');
    return at < end ? at + 1 : at;
}

size_t saved_text_drop_escapes(char *to, const char *from, size_t length)
{
    size_t kept = 0;
    for (const char *end = from + length; from < end;) {
        const char *escape = memchr(from, ESCAPE, (size_t)(end - from));
        size_t plain = (size_t)((escape ? escape : end) - from);
        memmove(to + kept, from, plain);
        kept += plain;
        from = escape ? skip_sequence(escape + 1, end) : end;
    }
    return kept;
}

/* A range of unusual spaces in UTF-8: the bytes of `start`, and then one from `first` to `last`. */
struct odd_blanks {
    const char *start;
    uint8_t first, last;
    bool have_width;
};

static const struct odd_blanks *odd_blank_at(const char *text, size_t length)
{
    static const struct odd_blanks runs[] = {
        {"\xc2", 0xa0, 0xa0, true},      /* no-break space */
        {"\xe2\x80", 0x80, 0x8a, true},  /* spaces of all widths */
        {"\xe2\x80", 0x8b, 0x8b, false}, /* zero-width space */
        {"\xe2\x80", 0xaf, 0xaf, true},  /* narrow no-break space */
        {"\xe3\x80", 0x80, 0x80, true},  /* ideographic space */
        {"\xef\xbb", 0xbf, 0xbf, false}, /* byte-order mark */
    };
    for (const struct odd_blanks *run = runs; run < runs + COUNT_OF(runs); run++) {
        size_t last = strlen(run->start);
        if (length > last && memcmp(text, run->start, last) == 0 &&
            (uint8_t)text[last] >= run->first && (uint8_t)text[last] <= run->last)
            return run;
    }
    return NULL;
}

size_t saved_text_plain_blanks(char *to, const char *from, size_t length)
{
    size_t kept = 0;
    for (size_t i = 0; i < length;) {
        unsigned char byte = (unsigned char)from[i];
        const struct odd_blanks *blank =
            byte > SCHAR_MAX ? odd_blank_at(from + i, length - i) : NULL;
        /* After ASCII, this byte cannot be part of a character of UTF-8. */
        bool is_latin1 = byte == LATIN1_NO_BREAK_SPACE &&
                         (kept == 0 || (unsigned char)to[kept - 1] <= SCHAR_MAX);
        if (!blank || blank->have_width)
            to[kept++] = (char)(blank || is_latin1 ? ' ' : byte);
        i += blank ? strlen(blank->start) + 1 : 1;
    }
    return kept;
}
