/* What <string.h> lacks. */
#ifndef BASE_C_STRING_H
#define BASE_C_STRING_H

#include <safe-ctype.h>
#include <stdbool.h>
#include <stddef.h>
#include <string.h>

/* Either may be NULL. */
static inline bool strings_are_equal(const char *first, const char *second)
{
    return first && second ? strcmp(first, second) == 0 : first == second;
}

static inline bool starts_with(const char *text, const char *prefix)
{
    return strncmp(text, prefix, strlen(prefix)) == 0;
}

static inline bool ends_with(const char *text, const char *suffix)
{
    size_t length = strlen(text);
    return length >= strlen(suffix) && strcmp(text + length - strlen(suffix), suffix) == 0;
}

/* Moves `text` past the prefix, if it starts with that. */
static inline bool take_prefix(const char **text, const char *prefix)
{
    if (!starts_with(*text, prefix))
        return false;
    *text += strlen(prefix);
    return true;
}

/* Copies `length` bytes and adds a NUL, for which `to` must have room too. */
static inline void copy_and_terminate(char *to, const char *from, size_t length)
{
    memcpy(to, from, length);
    to[length] = '\0';
}

/* Returns the last part of a path in which either kind of slash ends a directory. */
static inline const char *windows_base_name(const char *path)
{
    const char *name = path + strlen(path);
    while (name > path && name[-1] != '/' && name[-1] != '\\')
        name--;
    return name;
}

/* Changes the text in place, and returns it. */
static inline char *to_lower_case(char *text)
{
    for (char *at = text; *at; at++)
        *at = (char)TOLOWER(*at);
    return text;
}

#endif
