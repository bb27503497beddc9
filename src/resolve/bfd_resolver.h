/* Answers by libbfd's own look-up, for what our reader does not cover. */
#ifndef RESOLVE_BFD_RESOLVER_H
#define RESOLVE_BFD_RESOLVER_H

#include "base/answer.h"
#include "base/layout.h"
#include "dwarf/scratch.h"
#include "resolve/debug_info.h"
#include "resolve/source.h"

#include <stdbool.h>

/* libbfd can take seconds over one address, so it is asked only where this returns true. */
typedef bool place_filter(void *context, struct place place, struct scratch_pool *scratch);

/* It opens the file anew on first use. With `needs_line`, an answer that is only a symbol is left
 * to later sources. */
struct source *bfd_resolver_open(const struct debug_info *info, place_filter *filter, void *context,
                                 bool needs_line);

struct bfd;

/* Follows bfd_find_inliner_info from the one frame in the list, for a bounded number of steps. */
void bfd_resolver_add_callers(struct bfd *file, struct frames *frames);

#endif
