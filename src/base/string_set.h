/* A set of strings, in which equal strings have one address. Zero is an empty set. */
#ifndef BASE_STRING_SET_H
#define BASE_STRING_SET_H

#include "base/arena.h"

struct string_set {
    struct htab *strings;
};

/* Returns the set's copy of the text. A new copy comes from `arena`. */
const char *string_set_intern(struct string_set *set, const char *text, struct arena *arena);

void string_set_free(struct string_set *set);

#endif
