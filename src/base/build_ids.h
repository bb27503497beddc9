/* The build IDs that a log has stated, by the base names of their files, and the lines for which
 * each holds. The name NULL stands for the program, where the log does not name that. */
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
    uint64_t ended_line;  /* No ID that was stated by this line is in force. */
    uint64_t late_count;  /* It rises when build_ids_find_late may have a new answer. */
    bool is_cut;          /* Names beyond the limit were dropped. */
};

void build_ids_free(struct build_ids *ids);

struct id_statement {
    const char *name, *id; /* The ID is in lower-case hexadecimal. */
    uint64_t line;
    uint64_t first_line; /* from which it holds, unless an earlier statement has those lines */
    enum {
        ID_OF_FRAME,       /* It stands beside a frame. */
        ID_OF_NEW_PROCESS, /* It says nothing of earlier lines. */
        ID_ON_ITS_OWN,
    } kind;
};

void build_ids_state(struct build_ids *ids, struct id_statement statement);

/* Notes where a frame on this line says that its file is loaded, or else its symbol. Another place
 * than before shows a new process, and ends the file's ID. */
void build_ids_note_place(struct build_ids *ids, const char *name, const char *symbol,
                          uint64_t address, uint64_t line);

/* Ends, from `first_line` on, every ID that was last stated by the line `stated_by`. */
void build_ids_end(struct build_ids *ids, uint64_t stated_by, uint64_t first_line);

/* Returns the ID that holds on this line, or NULL. It lasts until the next statement. */
const char *build_ids_find(const struct build_ids *ids, const char *name, uint64_t line);

/* Returns the name's first ID if that came too late for this line, but may be meant for it. */
const char *build_ids_find_late(const struct build_ids *ids, const char *name, uint64_t line);

/* True if the ID, stated on its own under any name, holds on this line. */
bool build_ids_have(const struct build_ids *ids, const char *id, uint64_t line);

/* A Windows symbol store names a PDB by its GUID and then its age, in any number of digits. Our
 * build IDs have the age in whole bytes, and omit an age of 1. Returns any other ID as it is. */
const char *build_id_with_pdb_age(const char *id, struct arena *arena);

#endif
