#include "base/stack_set.h"

#include <stdbool.h>
#include <string.h>

static bool is_new_stack(const void *context, uint32_t number)
{
    const struct stack_set *set = context;
    const struct summed_stack *old = &set->stacks.items[number - 1], *new = &VEC_LAST(&set->stacks);
    return old->count ==
           new->count &&memcmp(set->items.items + old->first, set->items.items + new->first,
                               new->count * sizeof *set->items.items) == 0;
}

void stack_set_add(struct stack_set *set, struct summed_stack stack)
{
    stack.count = set->items.count - stack.first;
    VEC_PUSH(&set->stacks) = stack;
    uint32_t number = hash_index_intern(&set->index, set->items.items + stack.first,
                                        stack.count * sizeof *set->items.items, is_new_stack, set,
                                        (uint32_t)set->stacks.count);
    if (number == set->stacks.count)
        return;
    struct summed_stack *known = &set->stacks.items[number - 1];
    if (__builtin_add_overflow(known->weight, stack.weight, &known->weight))
        known->weight = UINT64_MAX;
    known->sample_count += stack.sample_count;
    set->stacks.count--;
    set->items.count = stack.first;
}

void stack_set_free(struct stack_set *set)
{
    VEC_FREE(&set->stacks);
    VEC_FREE(&set->items);
    hash_index_free(&set->index);
}

struct sought_name {
    const struct name_list *list;
    const char *name;
    size_t length;
};

static bool is_sought_name(const void *context, uint32_t number)
{
    const struct sought_name *sought = context;
    const char *name = sought->list->names.items[number - 1];
    return strncmp(name, sought->name, sought->length) == 0 && !name[sought->length];
}

uint32_t name_list_intern(struct name_list *list, const char *name, size_t length)
{
    length = strnlen(name, length);
    uint32_t number = hash_index_intern(&list->index, name, length, is_sought_name,
                                        &(struct sought_name){list, name, length},
                                        (uint32_t)list->names.count + 1);
    if (number > list->names.count)
        VEC_PUSH(&list->names) = arena_copy_text(&list->arena, name, length);
    return number - 1;
}

void name_list_free(struct name_list *list)
{
    VEC_FREE(&list->names);
    hash_index_free(&list->index);
    arena_free(&list->arena);
}
