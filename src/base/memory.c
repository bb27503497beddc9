#include "base/memory.h"

#include <errno.h>
#include <stdatomic.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

void memory_exhausted(void)
{
    /* Several threads can run out at once. One reports it, and the others wait for the end. */
    static atomic_flag reported = ATOMIC_FLAG_INIT;
    if (atomic_flag_test_and_set(&reported))
        for (;;)
            pause();
    fprintf(stderr, "%s: out of memory\n", program_invocation_name);
    _exit(EXIT_FAILURE);
}

void pages_advise(const void *start, size_t size, int advice)
{
    size_t into_page = (uintptr_t)start % (size_t)sysconf(_SC_PAGESIZE);
    madvise((char *)start - into_page, size + into_page, advice);
}

/* Faulting small pages in takes longer than filling them. */
static void *prefer_huge_pages(void *block, size_t size)
{
    if (size >= HUGE_PAGE_SIZE)
        pages_advise(block, size, MADV_HUGEPAGE);
    return block;
}

void *memory_zeroed(size_t count, size_t size)
{
    void *block = calloc(count ? count : 1, size);
    if (!block)
        memory_exhausted();
    return prefer_huge_pages(block, count * size);
}

void *memory_resize(void *block, size_t count, size_t size)
{
    block = reallocarray(block, count ? count : 1, size);
    if (!block)
        memory_exhausted();
    return prefer_huge_pages(block, count * size);
}

static _Thread_local allocation_watcher *watcher;
static _Thread_local void *watcher_context;

void memory_watch_libiberty(allocation_watcher *watch, void *context)
{
    watcher = watch;
    watcher_context = context;
}

/* The linker sends libiberty's calls of xmalloc and xrealloc to these two. */
void *libiberty_allocate(size_t size) __asm__("__wrap_xmalloc");
void *libiberty_resize(void *block, size_t size) __asm__("__wrap_xrealloc");

void *libiberty_allocate(size_t size)
{
    return libiberty_resize(NULL, size);
}

void *libiberty_resize(void *block, size_t size)
{
    if (watcher)
        watcher(watcher_context, size);
    return memory_resize(block, size, 1);
}

void *pages_try_reserve(size_t size)
{
    void *pages = mmap(NULL, size ? size : 1, PROT_READ | PROT_WRITE,
                       MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    return pages == MAP_FAILED ? NULL : prefer_huge_pages(pages, size);
}

void *pages_reserve(size_t size)
{
    void *pages = pages_try_reserve(size);
    if (!pages)
        memory_exhausted();
    return pages;
}

void pages_release(void *pages, size_t size)
{
    munmap(pages, size ? size : 1);
}
