/* The BFD resolver: answers by libbfd's own look-up, for stabs and for formats whose debug
 * information our reader does not take, or for everything if the settings say so. */
#ifndef SOURCE_LIBBFD_H
#define SOURCE_LIBBFD_H

#include "base/answer.h"
#include "format/bfd/libbfd.h"

/* Adds the callers of the list's only frame, by a bounded number of calls to
 * bfd_find_inliner_info. */
void bfd_resolver_add_callers(bfd *file, struct frames *frames);

#endif
