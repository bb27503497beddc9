/* Answers by libbfd's own look-up, for what our reader does not cover. */
#ifndef RESOLVE_BFD_RESOLVER_H
#define RESOLVE_BFD_RESOLVER_H

#include "base/answer.h"
#include "resolve/debug_info.h"
#include "resolve/source.h"

/* Opens a source for what our reader leaves: stabs and the like, and formats other than ELF. Like
 * the next, it opens the file anew on first use. */
struct source *bfd_resolver_open_for_other_formats(const struct debug_info *info);

/* Opens a source that reads the DWARF too. `dwarf`, if not NULL, is our own source for it, whose
 * trie spares libbfd from reading every unit for an address that is in none. */
struct source *bfd_resolver_open_for_everything(const struct debug_info *info,
                                                struct source *dwarf);

struct bfd;

/* Follows bfd_find_inliner_info from the one frame in the list, for a bounded number of steps. */
void bfd_resolver_add_callers(struct bfd *file, struct frames *frames);

#endif
