/* Look-ups by libbfd, for what the unit reader does not cover. */
#ifndef RESOLVE_BFD_RESOLVER_H
#define RESOLVE_BFD_RESOLVER_H

#include "object/object.h"
#include "resolve/frames.h"

/* Set the first two members and zero the rest. It opens the file anew on first use. */
struct bfd_resolver {
    struct object *object;
    const struct object *supplement; /* its dwz file, or NULL */
    bool opened;
    struct bfd *bfd;
    struct bfd_symbol **symbols;
    VEC(struct bfd_section *) sections;
};

/* `section` is one of the object's. Leaves the frames empty if BFD finds nothing. */
void bfd_resolver_find(struct bfd_resolver *resolver, const struct section *section,
                       uint64_t offset, struct frames *frames);

/* Follows bfd_find_inliner_info from the one frame in the list, for a bounded number of steps. */
void bfd_resolver_add_callers(struct bfd *file, struct frames *frames);

void bfd_resolver_close(struct bfd_resolver *resolver);

#endif
