#include "demangle/llvm.h"

#include <config.h>

#include "base/arena.h"
#include "base/c_string.h"

#include <libiberty.h>
#include <setjmp.h>
#include <stdbool.h>
#include <stdint.h>
#include <string.h>
#include <sys/param.h>

#ifdef HAVE_LLVM_DEMANGLER

/* scripts/extract-demangler renames __cxa_demangle to llvm_demangle, and redirects its allocations
 * to the three functions after it. */
char *llvm_demangle(const char *name, char *buffer, size_t *size, int *status);
void *llvm_demangler_malloc(size_t size);
void *llvm_demangler_realloc(void *block, size_t size);
void llvm_demangler_free(void *block);

/* The demangler has no callback to stop it by, but its output grows by realloc, so we jump out of
 * that. Its memory is all in an arena, so none leaks. */
static _Thread_local struct llvm_job {
    struct arena arena;
    size_t room;
    jmp_buf on_overflow;
} * job;

/* A block is aligned for any type, and its size comes before it. */
void *llvm_demangler_malloc(size_t size)
{
    enum { ALIGNMENT = _Alignof(max_align_t) };
    if (size > job->room)
        longjmp(job->on_overflow, 1);
    job->room -= size;
    char *block = arena_alloc(&job->arena, size + 2 * (size_t)ALIGNMENT, 1);
    block += ALIGNMENT + -(uintptr_t)block % ALIGNMENT;
    memcpy(block - sizeof size, &size, sizeof size);
    return block;
}

void *llvm_demangler_realloc(void *block, size_t size)
{
    void *larger = llvm_demangler_malloc(size);
    size_t old_size;
    if (!block)
        return larger;
    memcpy(&old_size, (char *)block - sizeof old_size, sizeof old_size);
    return memcpy(larger, block, MIN(size, old_size));
}

void llvm_demangler_free(void *block)
{
    (void)block;
}

static const char *run(const char *name, size_t limit)
{
    enum { ALLOCATED_PER_BYTE = 4, LEAST_ROOM = 16 << 10 };
    job->room = ALLOCATED_PER_BYTE * limit + LEAST_ROOM;
    if (setjmp(job->on_overflow))
        return NULL;
    return llvm_demangle(name, NULL, NULL, NULL);
}

/* The demangler prints the expansion of an empty pack ("JE") and then takes it back, which is work
 * that no limit on memory sees. So we first try a copy with an int in each such pack. */
static bool hides_too_much_work(const char *name, size_t limit)
{
    if (!strstr(name, "JE"))
        return false;
    char *probe = arena_alloc(&job->arena, 2 * strlen(name), 1), *end = probe;
    for (const char *at = name; *at; at++) {
        *end++ = *at;
        if (at[0] == 'J' && at[1] == 'E')
            *end++ = 'i';
    }
    return !run(probe, limit);
}

char *demangle_by_llvm(const char *name, size_t limit)
{
    /* "___Z" starts one of Apple's blocks. The demangler would take any other word for a type. */
    if (!starts_with(name, "_Z") && !starts_with(name, "___Z"))
        return NULL;
    struct llvm_job own = {0};
    job = &own;
    const char *text = hides_too_much_work(name, limit) ? NULL : run(name, limit);
    char *copy = text ? xstrdup(text) : NULL;
    arena_free(&own.arena);
    job = NULL;
    return copy;
}

#else

char *demangle_by_llvm(const char *name, size_t limit)
{
    (void)name;
    (void)limit;
    return NULL;
}

#endif
