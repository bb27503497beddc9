/* Names come from untrusted files, and must not drive the terminal that shows them. */
#ifndef CLI_CONTROL_BYTES_H
#define CLI_CONTROL_BYTES_H

#include <stddef.h>

/* Returns the size of the control character that starts the text, or 0 if there is none. Terminals
 * obey U+0080 to U+009F too. */
static inline size_t control_size(const char *text)
{
    const unsigned char *bytes = (const unsigned char *)text;
    if (bytes[0] == 0xc2 && bytes[1] >= 0x80 && bytes[1] < 0xa0)
        return 2;
    return bytes[0] < ' ' || bytes[0] == 0x7f;
}

#endif
