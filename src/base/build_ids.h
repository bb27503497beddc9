/* The build IDs that a log has stated, keyed by file base name, and the range of log lines to which
 * each applies. A NULL name means the main program, where the log does not name it. */
#ifndef BASE_BUILD_IDS_H
#define BASE_BUILD_IDS_H

#include "base/arena.h"
#include "base/hash.h"
#include "base/vec.h"

#include <stdbool.h>
#include <stdint.h>

enum { BUILD_ID_NAME_LIMIT = 1 << 17 };

/* A zeroed struct is empty. */
struct build_ids {
    struct table by_name;
    VEC(struct named_ids *) all, in_force;
    struct arena arena;
    uint64_t oldest_line; /* No earlier line will be asked about. */
    uint64_t ended_line;  /* IDs stated at or before this line no longer apply. */
    uint64_t late_count;  /* It rises when build_ids_find_late may have a new answer. */
    bool is_cut;          /* Names beyond the limit were dropped. */
};

void build_ids_free(struct build_ids *ids);

struct id_statement {
    const char *name, *id; /* The ID is in lower-case hexadecimal. */
    uint64_t line;
    uint64_t first_line; /* where it starts to apply; never within an earlier statement's lines */
    enum {
        ID_OF_FRAME,       /* It is printed as part of a frame. */
        ID_OF_NEW_PROCESS, /* It never applies to earlier lines. */
        ID_ON_ITS_OWN,
    } kind;
};

void build_ids_state(struct build_ids *ids, struct id_statement statement);

/* Records the load address that a frame implies for its file or, if `symbol` is not NULL, for that
 * symbol. A changed address means a new process, so the file's ID stops applying. */
void build_ids_note_place(struct build_ids *ids, const char *name, const char *symbol,
                          uint64_t address, uint64_t line);

/* Every ID last stated at or before line `stated_by` stops applying at `first_line`. */
void build_ids_end(struct build_ids *ids, uint64_t stated_by, uint64_t first_line);

/* Returns the ID that applies to this line, or NULL. It lasts until the next statement. */
const char *build_ids_find(const struct build_ids *ids, const char *name, uint64_t line);

/* Returns the name's first ID if it starts after this line but may describe it too, or NULL. */
const char *build_ids_find_late(const struct build_ids *ids, const char *name, uint64_t line);

/* True if the ID was stated outside a frame, under any name, and applies to this line. */
bool build_ids_have(const struct build_ids *ids, const char *id, uint64_t line);

/* A Windows symbol store names a PDB by its GUID and then its age, in any number of digits. Our
 * build IDs have the age in whole bytes, and omit an age of 1. Returns any other ID as it is. */
const char *build_id_with_pdb_age(const char *id, struct arena *arena);

#endif
