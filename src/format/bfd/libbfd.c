#include "format/bfd/libbfd.h"

#include "base/memory.h"
#include "base/problem.h"

#include <dlfcn.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>

#ifdef WRAP_OBJALLOC_FREE
/* A static libbfd calls the system's libiberty. libbfd 2.46 frees null pools when it closes a file,
 * which crashes the libiberty of 2.40. The linker's --wrap resolves these two names. */
void real_objalloc_free(void *pool) __asm__("__real_objalloc_free");
void guarded_objalloc_free(void *pool) __asm__("__wrap_objalloc_free");

void guarded_objalloc_free(void *pool)
{
    if (pool)
        real_objalloc_free(pool);
}
#endif

#ifdef STATIC_PROGRAM
/* libbfd refers to dlopen for linker plugins, which we never ask for. glibc's own would tie a
 * static program to the shared libraries of the system that built it. */
void *refuse_dlopen(const char *path, int flags) __asm__("__wrap_dlopen");

void *refuse_dlopen(const char *path, int flags)
{
    (void)path;
    (void)flags;
    return NULL;
}
#endif

/* libbfd complains about valid files too, and we report damage ourselves. */
static void drop_message(const char *format, va_list arguments)
{
    (void)format;
    (void)arguments;
}

void libbfd_silence(const struct libbfd *libbfd)
{
    libbfd->bfd_set_error_handler(drop_message);
}

static bool start(const struct libbfd *libbfd)
{
    enum { USUAL_SECTION_COUNT = 61 };
    if (libbfd->bfd_init() != BFD_INIT_MAGIC)
        return false;
    libbfd_silence(libbfd);
    /* Each file's table of section names would start with 4,051 slots. It grows as needed. */
    libbfd->bfd_hash_set_default_size(USUAL_SECTION_COUNT);
    return true;
}

const struct libbfd *libbfd_native(void)
{
#define LINKED(function) function,
    static const struct libbfd native = {LIBBFD_FUNCTIONS(LINKED)};
    static bool started;
    started = started || start(&native);
    return started ? &native : NULL;
}

#if defined MULTIARCH_LIBBFD && !defined STATIC_PROGRAM
static const struct libbfd *load_multiarch(const struct log_sink *log)
{
    static struct libbfd multiarch;
    void *library = dlopen(MULTIARCH_LIBBFD, RTLD_LAZY);
    bool complete = library != NULL;
#define LOAD(function) complete = complete && (multiarch.function = dlsym(library, #function));
    LIBBFD_FUNCTIONS(LOAD)
    if (complete && start(&multiarch))
        return &multiarch;
    log_warning(log, PROBLEM_NO_MULTIARCH_LIBBFD, .detail = complete ? NULL : dlerror());
    return libbfd_native();
}

const struct libbfd *libbfd_widest(const struct log_sink *log)
{
    static const struct libbfd *widest;
    if (!widest)
        widest = load_multiarch(log);
    return widest;
}
#else
const struct libbfd *libbfd_widest(const struct log_sink *log)
{
    (void)log;
    return libbfd_native();
}
#endif

bool libbfd_may_lack_format(bfd_error_type failure)
{
#ifdef STATIC_PROGRAM
    return failure == bfd_error_file_not_recognized || failure == bfd_error_invalid_target;
#else
    (void)failure;
    return false;
#endif
}

void libbfd_check_memory(const struct libbfd *libbfd)
{
    if (libbfd->bfd_get_error() == bfd_error_no_memory)
        memory_exhausted();
}

/* libbfd makes up a name for a symbol whose real name lies outside the string table. */
static void clear_placeholder_names(asymbol **table, long count)
{
    for (long i = 0; i < count; i++) {
        const char *name = table[i]->name;
        if (name && (strcmp(name, "(null)") == 0 || strcmp(name, "<corrupt>") == 0))
            table[i]->name = "";
    }
}

static asymbol **read_table(const struct libbfd *libbfd, bfd *file, bool dynamic, long *count)
{
    /* libbfd checks this size against the file's. */
    long size =
        dynamic ? bfd_get_dynamic_symtab_upper_bound(file) : bfd_get_symtab_upper_bound(file);
    size_t slots = size > 0 ? (size_t)size / sizeof(asymbol *) + 1 : 1;
    asymbol **table = memory_zeroed(slots, sizeof(asymbol *));
    if (size <= 0)
        *count = dynamic ? 0 : size; /* It is an error to ask a static file for dynamic symbols. */
    else if (dynamic)
        *count = bfd_canonicalize_dynamic_symtab(file, table);
    else
        *count = bfd_canonicalize_symtab(file, table);
    if (*count < 0) {
        libbfd_check_memory(libbfd);
        table[0] = NULL;
    }
    clear_placeholder_names(table, *count);
    return table;
}

asymbol **libbfd_read_symbols(const struct libbfd *libbfd, bfd *file, long *count)
{
    asymbol **table = read_table(libbfd, file, false, count);
    if (*count != 0)
        return table;
    free(table);
    return read_table(libbfd, file, true, count);
}
