#include "object/libbfd.h"

#include "base/diag.h"
#include "base/memory.h"

#include <pthread.h>
#include <stdlib.h>

/* libbfd's state is global, so its lock is too. */
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;

#ifdef WRAP_OBJALLOC_FREE
/* A static libbfd calls the system's libiberty. libbfd 2.46 frees null pools when it closes a file,
 * which the libiberty of 2.40 does not survive. The linker gives these two their names. */
void real_objalloc_free(void *pool) __asm__("__real_objalloc_free");
void guarded_objalloc_free(void *pool) __asm__("__wrap_objalloc_free");

void guarded_objalloc_free(void *pool)
{
    if (pool)
        real_objalloc_free(pool);
}
#endif

static void drop_message(const char *format, va_list arguments)
{
    (void)format;
    (void)arguments;
}

void libbfd_start(void)
{
    if (bfd_init() != BFD_INIT_MAGIC)
        diag_fatal("libbfd has changed since this program was built; rebuild it");
    bfd_set_error_handler(drop_message);
    /* Warnings about the file's headers bypass the handler. */
    bfd_set_error_program_name(diag_program());
}

void libbfd_lock(void)
{
    pthread_mutex_lock(&lock);
}

void libbfd_unlock(void)
{
    pthread_mutex_unlock(&lock);
}

void libbfd_check_memory(void)
{
    if (bfd_get_error() == bfd_error_no_memory)
        memory_exhausted();
}

static asymbol **read_table(bfd *file, bool dynamic, long *count)
{
    /* libbfd checks this size against the file's. */
    long size =
        dynamic ? bfd_get_dynamic_symtab_upper_bound(file) : bfd_get_symtab_upper_bound(file);
    asymbol **table =
        memory_zeroed(size > 0 ? (size_t)size / sizeof(asymbol *) + 1 : 1, sizeof(asymbol *));
    if (size <= 0)
        *count = dynamic ? 0 : size; /* It is an error to ask a static file for dynamic symbols. */
    else if (dynamic)
        *count = bfd_canonicalize_dynamic_symtab(file, table);
    else
        *count = bfd_canonicalize_symtab(file, table);
    if (*count < 0) {
        libbfd_check_memory();
        table[0] = NULL;
    }
    return table;
}

asymbol **libbfd_read_symbols(bfd *file, long *count, bool *is_dynamic)
{
    asymbol **table = read_table(file, false, count);
    *is_dynamic = *count == 0;
    if (!*is_dynamic)
        return table;
    free(table);
    return read_table(file, true, count);
}
