/* A list of stamps says whether anything that its owner has read or sought has changed since. Any
 * thread may add to a list, but not while it is checked. */
#ifndef CHANGES_STAMPS_H
#define CHANGES_STAMPS_H

#include "base/bytes.h"
#include "base/hash.h"
#include "base/image.h"
#include "base/layout.h"
#include "base/vec.h"
#include "changes/open_file.h"
#include "changes/pacer.h"
#include "format/object.h"

#include <pthread.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* The value that a probe read for a subject, such as a path. */
struct stamp {
    const struct probe *probe; /* NULL for an open file; `context` is then its open_file */
    void *context;
    uint64_t value;
    uint64_t retry_at; /* The probe may keep a time here. */
    uint32_t subject;  /* an offset in the list's text */
    bool is_split, is_in_use;
};

/* What a probe is given. */
struct probing {
    struct stamp *stamp;
    const char *subject;
    enum urgency urgency; /* for a probe that checks a list of its own */
};

struct probe {
    uint64_t (*read)(const struct probing *probing); /* a number that changes with the subject */
    bool is_for_misses; /* Below URGENCY_MISS its stamps are skipped. */
};

struct stamps {
    struct pacer *pacer;          /* or NULL */
    _Atomic enum urgency urgency; /* A search that finds nothing raises it to URGENCY_MISS. */
    bool is_lasting;              /* Later processes will check it; see stamps_add_file. */
    /* After many checks, only compare the first bytes of open files, until all stamps are due. */
    bool may_check_seldom;
    bool awaits_server;    /* debuginfod lacked a file. */
    atomic_bool met_guard; /* The guard forbade opening a file that exists. */

    VEC(struct stamp) items;
    byte_vec text;
    struct hash_index known; /* of the items, so that none is added twice */
    VEC(uint32_t) in_use;    /* the numbers of the open files that the next check must cover */
    bool uses_split_file;    /* since the last check */
    size_t split_count;
    size_t summed_count; /* how many items stamps_take_checksums has seen */
    uint64_t check_count;
    struct pace pace;
    enum file_change change; /* the worst that any check has found */
    uint32_t changed;        /* the subject with that change, as an offset in `text` */
    pthread_mutex_t lock;
};

void stamps_init(struct stamps *stamps, struct pacer *pacer);

/* Leaves an empty list with the same pacer and pace. Accepts a zeroed list. */
void stamps_clear(struct stamps *stamps);

size_t stamps_memory(const struct stamps *stamps);

static inline const char *stamps_text(const struct stamps *stamps, uint32_t subject)
{
    return (const char *)stamps->text.items + subject;
}

/* Adds a stamp whose value is already set, unless the list has one with the same probe, context and
 * subject. This and stamps_add accept NULL for the list. */
void stamps_put(struct stamps *stamps, struct stamp stamp, const char *subject);

/* Like stamps_put, but reads the value with the probe. Call it before reading the subject itself,
 * so that no change is missed. */
void stamps_add(struct stamps *stamps, const struct probe *probe, void *context,
                const char *subject);

/* Adds a file that stays mapped, which every check covers. See open_file_make. */
void stamps_add_open(struct stamps *stamps, const char *path, const struct image *image,
                     const struct layout *layout);

/* Adds a .dwo or .dwp file and returns its number, from 1. A program can have thousands, so each is
 * checked only after stamps_note_use, or when all stamps are. */
uint32_t stamps_add_split(struct stamps *stamps, const struct object *object);
void stamps_note_use(struct stamps *stamps, uint32_t number);

/* Calls open_file_take_checksum for the files that were added since the last call. That pays off in
 * a long run. */
void stamps_take_checksums(struct stamps *stamps);

/* Checks the open files that are in use, and returns the worst change so far. */
enum file_change stamps_check_open(struct stamps *stamps);

/* Like stamps_check_open, but checks all stamps if the pacer says that they are due. */
enum file_change stamps_check(struct stamps *stamps, enum urgency urgency);

/* After a check has found a change, returns its subject, which lasts until a stamp is added. */
static inline const char *stamps_changed_subject(const struct stamps *stamps)
{
    return stamps_text(stamps, stamps->changed);
}

#endif
