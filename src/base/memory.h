/* Allocation that cannot fail: running out of memory ends the program with a one-line error,
 * which libiberty's xmalloc does not give. */
#ifndef BASE_MEMORY_H
#define BASE_MEMORY_H

#include <stddef.h>

enum { HUGE_PAGE_SIZE = 2 << 20 };

_Noreturn void memory_exhausted(void);

/* Both are released with free(). */
void *memory_zeroed(size_t count, size_t size) __attribute__((returns_nonnull));
void *memory_resize(void *block, size_t count, size_t size) __attribute__((returns_nonnull));

/* Calls `watch` before each allocation that libiberty makes on this thread. NULL turns that off. */
typedef void allocation_watcher(void *context, size_t size);
void memory_watch_libiberty(allocation_watcher *watch, void *context);

/* Address space that costs memory only as it is written, in huge pages where it is large. */
void *pages_reserve(size_t size);
void *pages_try_reserve(size_t size); /* returns NULL instead of ending the program */
void pages_release(void *pages, size_t size);

/* madvise, for every page that these bytes touch. */
void pages_advise(const void *start, size_t size, int advice);

#endif
