/* Counts a profile's stacks, as lists of numbers, and numbers the names in them. */
#ifndef BASE_STACK_SET_H
#define BASE_STACK_SET_H

#include "base/arena.h"
#include "base/hash.h"
#include "base/vec.h"

#include <stddef.h>
#include <stdint.h>

struct summed_stack {
    size_t first, count; /* in its set's items */
    uint64_t weight, sample_count;
};

/* Distinct lists of numbers, each with a sum. Zero is an empty set. */
struct stack_set {
    VEC(struct summed_stack) stacks;
    VEC(uint32_t) items; /* A new stack is pushed here, and then passed to stack_set_add. */
    struct hash_index index;
};

/* Adds to the sums of the stack that starts at `stack.first` and runs to the end of the items. */
void stack_set_add(struct stack_set *set, struct summed_stack stack);
void stack_set_free(struct stack_set *set);

/* Distinct strings, numbered from 0. Zero is an empty set. */
struct name_list {
    VEC(const char *) names;
    struct hash_index index;
    struct arena arena;
};

/* The name ends at its length, or at a NUL before that. */
uint32_t name_list_intern(struct name_list *list, const char *name, size_t length);
void name_list_free(struct name_list *list);

#endif
