/* Answers addresses: finds the section, and chooses who answers for it. */
#ifndef RESOLVE_RESOLVER_H
#define RESOLVE_RESOLVER_H

#include "object/hunt.h"
#include "resolve/bfd_resolver.h"
#include "resolve/naming.h"

struct resolver_options {
    struct debug_search search;
    enum frame_selection selection;
    bool always_use_bfd;
    int demangle_flags;
};

/* What to look up. */
struct target {
    enum { TARGET_NOTHING, TARGET_ADDRESS, TARGET_OFFSET } kind;
    uint64_t value;
    const struct section *section; /* that an offset is in */
};

struct answer {
    struct place place;      /* The section is NULL if none holds the target. */
    struct unit_answer unit; /* zero unless the frames come from the unit reader */
    struct frames frames;
};

struct resolver {
    struct object *object;
    struct debug_info info;
    struct symbols *symbols;
    struct unit_index *units; /* NULL if there is no DWARF for us to read */
    struct bfd_resolver bfd;
    bool always_use_bfd;
    bool has_other_debug_format;

    VEC(struct probe) probes;
    struct answer answer;
};

/* The object and the options must outlive it. */
struct resolver *resolver_open(struct object *object, const struct resolver_options *options);
void resolver_close(struct resolver *resolver);

typedef void answer_receiver(void *context, size_t index, const struct answer *answer);

/* Hands over the answer for each target, in order. */
void resolver_run(struct resolver *resolver, const struct target *targets, size_t count,
                  answer_receiver *receive, void *context);

/* Returns the DWARF addresses at which a line table has a row, as sorted keys. */
keyed_vec resolver_list_rows(struct resolver *resolver);

#endif
