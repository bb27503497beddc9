/* The one way to include <bfd.h>, and the lock that keeps libbfd to one thread at a time. */
#ifndef OBJECT_LIBBFD_H
#define OBJECT_LIBBFD_H

#include <config.h> /* <bfd.h> insists on it. */

#include <bfd.h>

/* Call first. libbfd's own messages are dropped: it complains about valid files too. */
void libbfd_start(void);

/* For calls that a worker thread may make. Between batches only one thread runs, and needs none. */
void libbfd_lock(void);
void libbfd_unlock(void);

/* Call after a failure: ends the program if the cause was lack of memory. */
void libbfd_check_memory(void);

/* Returns the canonical symbol table, ending in NULL, for the caller to free: the static one or,
 * if that is empty, the dynamic one. Sets `count` to -1 if it is damaged. */
asymbol **libbfd_read_symbols(bfd *file, long *count, bool *is_dynamic);

#endif
