/* What the parts of the PDB reader share: the streams, the list of modules, and symbol records.
 * The layouts are those of Microsoft's cvinfo.h and dbi.h. */
#ifndef PDB_FILE_H
#define PDB_FILE_H

#include "base/arena.h"
#include "base/cursor.h"
#include "base/log.h"
#include "base/sort.h"
#include "base/threads.h"
#include "base/vec.h"
#include "pdb/msf.h"
#include "pdb/pdb.h"

#include <pthread.h>
#include <stddef.h>
#include <stdint.h>
#include <sys/param.h>

enum record_kind {
    S_END = 0x0006,
    S_THUNK32 = 0x1102,
    S_BLOCK32 = 0x1103,
    S_WITH32 = 0x1104,
    S_LDATA32 = 0x110c,
    S_GDATA32 = 0x110d,
    S_PUB32 = 0x110e,
    S_LPROC32 = 0x110f,
    S_GPROC32 = 0x1110,
    S_SEPCODE = 0x1132,
    S_LPROC32_ID = 0x1146,
    S_GPROC32_ID = 0x1147,
    S_INLINESITE = 0x114d,
    S_INLINESITE_END = 0x114e,
    S_PROC_ID_END = 0x114f,
    S_INLINESITE2 = 0x115d,
};

/* A CodeView record, of a symbol or a type. */
struct record {
    uint16_t kind;
    struct cursor body;
};

static inline struct record take_record(struct cursor *records)
{
    struct cursor body = cursor_take(records, cursor_u16(records));
    uint16_t kind = cursor_u16(&body);
    if (body.failed)
        cursor_fail(records);
    return (struct record){kind, body};
}

static inline uint64_t make_address(uint64_t section, uint64_t offset)
{
    return section << 32 | offset;
}

static inline uint64_t take_address(struct cursor *cursor)
{
    uint32_t offset = cursor_u32(cursor);
    return make_address(cursor_u16(cursor), offset);
}

/* Moves on to a multiple of four bytes. The last entry of a list may lack its padding. */
static inline void skip_padding(struct cursor *cursor)
{
    cursor_skip(cursor, MIN(-cursor_offset(cursor) % 4, cursor_left(cursor)));
}

struct module_tables;

/* What the linker took from one object file. */
struct pdb_module {
    const char *name;
    struct msf_stream *stream;
    uint32_t symbols_size, old_lines_size, lines_size;
    struct once read;
    struct module_tables *tables;
};

/* A run of bytes that one module supplied. */
struct contribution {
    uint64_t start, end;
    struct pdb_module *module; /* NULL if none did */
};

struct contribution_list {
    struct msf_stream *stream;
    uint64_t start;
    size_t entry_size, count;
};

/* A stream of type records. Set the stream, and leave the rest zero. */
struct pdb_types {
    struct msf_stream *stream;
    struct once listed;
    struct type_group *groups;
    size_t group_count;
    _Atomic uint64_t joined_size; /* of the names that have been put together */
};

struct pdb {
    struct msf msf;
    struct damage *damage;
    struct msf_stream *names, *globals, *publics, *records;
    struct pdb_types types, ids;

    /* The sections as they were linked, before any OMAP moved their contents. */
    struct cursor section_headers;
    keyed_vec sections_by_rva;
    struct cursor omap_to_linked, omap_from_linked;

    uint32_t module_list_size, contributions_size;
    struct once listed;
    VEC(struct pdb_module) modules;
    struct once named;
    keyed_vec modules_by_name; /* from a hash of the name to an index in `modules` */
    struct contribution_list contributions;
    struct once sorted;
    keyed_vec sorted_contributions; /* from a start to an index in the list */

    struct once symbols_listed;
    VEC(struct pdb_symbol) symbols;

    pthread_mutex_t arena_lock;
    struct arena arena;
};

/* Returns a copy that lasts until the PDB is closed. */
void *pdb_keep(struct pdb *pdb, const void *items, size_t count, size_t size);
#define PDB_KEEP(pdb, vec) pdb_keep((pdb), (vec)->items, (vec)->count, sizeof *(vec)->items)

/* Returns a string of the table of file names, or NULL. */
const char *pdb_name_at(struct pdb *pdb, uint32_t offset);

/* Returns the module of this name, in any letter case, or NULL. Several can have one name, and
 * `rank` counts them from 0. */
struct pdb_module *pdb_find_module(struct pdb *pdb, const char *name, size_t rank);

/* Returns the contribution that contains the address, or an empty one. */
struct contribution pdb_find_contribution(struct pdb *pdb, uint64_t address,
                                          uint64_t *valid_length);

/* Returns the nearest public symbol at or before the address; of several there, the first. Its name
 * is NULL if there is none. */
struct pdb_symbol pdb_find_public(struct pdb *pdb, uint64_t address, uint64_t *valid_length);

#endif
