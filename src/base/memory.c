#include "base/memory.h"

#include "base/diag.h"

#include <stdlib.h>
#include <sys/mman.h>

void memory_exhausted(void)
{
    diag_fatal("out of memory");
}

void *memory_zeroed(size_t count, size_t size)
{
    void *block = calloc(count ? count : 1, size);
    if (!block)
        memory_exhausted();
    return block;
}

void *memory_resize(void *block, size_t count, size_t size)
{
    block = reallocarray(block, count ? count : 1, size);
    if (!block)
        memory_exhausted();
    return block;
}

void *pages_reserve(size_t size)
{
    void *pages = mmap(NULL, size ? size : 1, PROT_READ | PROT_WRITE,
                       MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    if (pages == MAP_FAILED)
        memory_exhausted();
    if (size >= HUGE_PAGE_SIZE)
        madvise(pages, size, MADV_HUGEPAGE);
    return pages;
}

void pages_release(void *pages, size_t size)
{
    munmap(pages, size ? size : 1);
}
