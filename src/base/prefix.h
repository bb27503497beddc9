/* Tests for the start of a C string. */
#ifndef BASE_PREFIX_H
#define BASE_PREFIX_H

#include <stdbool.h>
#include <string.h>

static inline bool starts_with(const char *text, const char *prefix)
{
    return strncmp(text, prefix, strlen(prefix)) == 0;
}

/* Moves `text` past the prefix, if it starts with that. */
static inline bool take_prefix(const char **text, const char *prefix)
{
    if (!starts_with(*text, prefix))
        return false;
    *text += strlen(prefix);
    return true;
}

#endif
