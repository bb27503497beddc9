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

/* What a probe read of a subject, such as a path. */
struct stamp {
    const struct probe *probe; /* NULL for an open file, which is then the context */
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
    /* If checks come fast, open files get a full one only when all stamps do. */
    bool may_check_seldom;
    bool awaits_server;    /* debuginfod lacked a file. */
    atomic_bool met_guard; /* A file was there, and the guard forbade it. */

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
    uint32_t changed;        /* the subject that has it */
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

/* Adds a stamp that has its value, unless the list has one with that probe, context and subject.
 * This and the next accept NULL for the list. */
void stamps_put(struct stamps *stamps, struct stamp stamp, const char *subject);

/* The same, but the probe gives the value. Call it before reading what the subject leads to. */
void stamps_add(struct stamps *stamps, const struct probe *probe, void *context,
                const char *subject);

/* Adds a file that stays mapped, which every check covers. See open_file_make. */
void stamps_add_open(struct stamps *stamps, const char *path, const struct image *image,
                     const struct layout *layout);

/* A program can have thousands of split files, so one is checked if its use has been noted, and
 * otherwise only when all stamps are. Returns its number, from 1. */
uint32_t stamps_add_split(struct stamps *stamps, const struct object *object);
void stamps_note_use(struct stamps *stamps, uint32_t number);

/* Calls open_file_take_checksum for the files that were added since the last call. That pays off in
 * a long run. */
void stamps_take_checksums(struct stamps *stamps);

/* Checks the open files that are in use, and returns the worst change so far. */
enum file_change stamps_check_open(struct stamps *stamps);

/* The same, but it checks all stamps if the pacer finds that due. */
enum file_change stamps_check(struct stamps *stamps, enum urgency urgency);

/* After a check has found a change, returns its subject, which lasts until a stamp is added. */
static inline const char *stamps_changed_subject(const struct stamps *stamps)
{
    return stamps_text(stamps, stamps->changed);
}

#endif
