#include "base/string_set.h"

#include "base/memory.h"

#include <hashtab.h>
#include <stdlib.h>
#include <string.h>

enum { INITIAL_SLOTS = 7 };

static int same_text(const void *a, const void *b)
{
    return strcmp(a, b) == 0;
}

const char *string_set_intern(struct string_set *set, const char *text, struct arena *arena)
{
    if (!set->strings)
        set->strings = htab_create_alloc(INITIAL_SLOTS, htab_hash_string, same_text, NULL,
                                         memory_zeroed, free);
    void **slot = htab_find_slot(set->strings, text, INSERT);
    if (!*slot)
        *slot = arena_copy_string(arena, text);
    return *slot;
}

void string_set_free(struct string_set *set)
{
    if (set->strings)
        htab_delete(set->strings);
    set->strings = NULL;
}
