#include "base/saved_text.h"

#include "base/compiler.h"

#include <limits.h>
#include <stdbool.h>
#include <string.h>

enum { ESCAPE = 0x1b, LATIN1_NO_BREAK_SPACE = 0xa0 };

/* Skips what follows ESC in a control sequence, or in the choice of character set that some
 * terminals' reset begins with. */
static const char *skip_sequence(const char *at, const char *end)
{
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

struct odd_blank {
    const char *bytes;
    bool has_width;
};

static const struct odd_blank *odd_blank_at(const char *text, size_t length)
{
    static const struct odd_blank blanks[] = {
        {"\xc2\xa0", true},      /* no-break space */
        {"\xe2\x80\x87", true},  /* figure space */
        {"\xe2\x80\xaf", true},  /* narrow no-break space */
        {"\xe2\x80\x8b", false}, /* zero-width space */
        {"\xef\xbb\xbf", false}, /* the same without a break, or a byte-order mark */
    };
    for (const struct odd_blank *blank = blanks; blank < blanks + COUNT_OF(blanks); blank++)
        if (length >= strlen(blank->bytes) && memcmp(text, blank->bytes, strlen(blank->bytes)) == 0)
            return blank;
    return NULL;
}

size_t saved_text_plain_blanks(char *to, const char *from, size_t length)
{
    size_t kept = 0;
    for (size_t i = 0; i < length;) {
        unsigned char byte = (unsigned char)from[i];
        const struct odd_blank *blank =
            byte > SCHAR_MAX ? odd_blank_at(from + i, length - i) : NULL;
        /* After ASCII, this byte cannot be part of a character of UTF-8. */
        bool is_latin1 = byte == LATIN1_NO_BREAK_SPACE &&
                         (kept == 0 || (unsigned char)to[kept - 1] <= SCHAR_MAX);
        if (!blank || blank->has_width)
            to[kept++] = (char)(blank || is_latin1 ? ' ' : byte);
        i += blank ? strlen(blank->bytes) : 1;
    }
    return kept;
}
