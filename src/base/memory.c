#include "base/memory.h"

#include "base/diag.h"

#include <malloc.h>
#include <stdint.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/param.h>
#include <unistd.h>

void memory_exhausted(void)
{
    diag_fatal("out of memory");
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

void memory_expect(size_t size)
{
    enum { LARGEST_HEAP_BLOCK = sizeof(long) * 4 * 1024 * 1024 }; /* glibc's limit */
    if (size < HUGE_PAGE_SIZE)
        return;
#ifdef M_MMAP_THRESHOLD
    /* The block stays in the heap when it is freed, and is still marked for huge pages. */
    mallopt(M_MMAP_THRESHOLD, LARGEST_HEAP_BLOCK);
    mallopt(M_TRIM_THRESHOLD, 2 * LARGEST_HEAP_BLOCK);
#endif
    size = MIN(size, LARGEST_HEAP_BLOCK - HUGE_PAGE_SIZE);
    void *block = malloc(size);
    if (block)
        free(prefer_huge_pages(block, size));
}

void *pages_reserve(size_t size)
{
    void *pages = mmap(NULL, size ? size : 1, PROT_READ | PROT_WRITE,
                       MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    if (pages == MAP_FAILED)
        memory_exhausted();
    return prefer_huge_pages(pages, size);
}

void pages_release(void *pages, size_t size)
{
    munmap(pages, size ? size : 1);
}
