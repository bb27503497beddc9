/* Growable arrays. Zero is an empty one. The macros evaluate `vec` more than once. */
#ifndef BASE_VEC_H
#define BASE_VEC_H

#include "base/arena.h"
#include "base/memory.h"

#include <stddef.h>
#include <stdlib.h>

#define VEC(type)                                                                                  \
    struct {                                                                                       \
        __typeof__(type) *items;                                                                   \
        size_t count, capacity;                                                                    \
    }

static inline void *vec_grow(void *items, size_t *capacity, size_t needed, size_t item_size)
{
    *capacity = needed >= 2 * *capacity ? needed + 15 : 2 * *capacity;
    return memory_resize(items, *capacity, item_size);
}

/* Makes room for `needed` items in all. */
#define VEC_RESERVE(vec, needed)                                                                   \
    ((needed) > (vec)->capacity || !(vec)->items                                                   \
         ? (void)((vec)->items =                                                                   \
                      vec_grow((vec)->items, &(vec)->capacity, (needed), sizeof *(vec)->items))    \
         : (void)0)

/* Appends an item and yields it, uninitialised, as an lvalue. */
#define VEC_PUSH(vec) (*(VEC_RESERVE(vec, (vec)->count + 1), &(vec)->items[(vec)->count++]))

#define VEC_LAST(vec) ((vec)->items[(vec)->count - 1])
#define VEC_COPY(vec, arena) arena_copy((arena), (vec)->items, (vec)->count, sizeof *(vec)->items)
#define VEC_FREE(vec) (free((vec)->items), (vec)->items = NULL, (vec)->count = (vec)->capacity = 0)

#endif
