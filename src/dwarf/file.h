/* The DWARF sections of one file, and what its units share. Any thread may use it. */
#ifndef DWARF_FILE_H
#define DWARF_FILE_H

#include "base/arena.h"
#include "base/blob.h"
#include "base/cursor.h"
#include "base/hash.h"
#include "base/image.h"
#include "base/log.h"
#include "base/vec.h"
#include "dwarf/address.h"
#include "dwarf/checksums.h"
#include "dwarf/scratch.h"

#include <pthread.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum dwarf_section_id {
    DEBUG_INFO,
    DEBUG_ABBREV,
    DEBUG_ARANGES,
    DEBUG_LINE,
    DEBUG_STR,
    DEBUG_LINE_STR,
    DEBUG_STR_OFFSETS,
    DEBUG_ADDR,
    DEBUG_RANGES,
    DEBUG_RNGLISTS,
    DEBUG_CU_INDEX,
    DEBUG_SECTION_COUNT,
};

struct dwarf_file {
    struct arena_pool *arenas; /* borrowed; the file's units and their tables go here */
    struct damage *damage;
    bool big_endian;
    bool is_split; /* a .dwo or .dwp */
    enum address_rule address_rule;
    uint64_t variable_base; /* It is added to the address of each variable. */
    struct blob *sections[DEBUG_SECTION_COUNT];
    struct dwarf_file *supplement;    /* the dwz file, if there is one and it was found */
    struct path_checksums *checksums; /* NULL unless they are wanted */
    bool reads_call_sites;            /* Scope trees also list the return addresses of calls. */

    pthread_mutex_t tables_lock;
    struct table units, abbrev_tables;

    pthread_mutex_t walk_lock;
    VEC(uint64_t) unit_offsets; /* of the units before `walked` */
    uint64_t walked;            /* how far .debug_info has been divided into units */

    _Atomic uint64_t bytes_read[DEBUG_SECTION_COUNT]; /* as counted by dwarf_charge */
};

/* Starts with every section empty; the caller then sets those that exist. */
void dwarf_file_init(struct dwarf_file *file, struct arena_pool *arenas, struct damage *damage,
                     bool big_endian, bool is_split);
void dwarf_file_destroy(struct dwarf_file *file);

/* Returns this worker's arena for tables that last as long as the file. */
static inline struct arena *dwarf_arena(const struct dwarf_file *file,
                                        const struct scratch *scratch)
{
    return arena_pool_get(file->arenas, scratch->worker);
}

/* Returns NULL for a section that this kind of file does not have. */
const char *dwarf_section_name(const struct dwarf_file *file, enum dwarf_section_id id);

/* A cursor at `offset` that stops at `end`. No more of the section is inflated than that. */
static inline struct cursor dwarf_cursor_within(const struct dwarf_file *file,
                                                enum dwarf_section_id id, uint64_t offset,
                                                uint64_t end)
{
    struct blob *blob = file->sections[id];
    return cursor_make(blob->data, blob_range(blob, offset, end), offset, file->big_endian);
}

static inline struct cursor dwarf_cursor(const struct dwarf_file *file, enum dwarf_section_id id,
                                         uint64_t offset)
{
    return dwarf_cursor_within(file, id, offset, UINT64_MAX);
}

/* A cursor over the body of the length-prefixed record at `offset`; failed if it does not fit.
 * Sets `offset_size` to 4 or 8, by the form of the length. */
struct cursor dwarf_record(const struct dwarf_file *file, enum dwarf_section_id id, uint64_t offset,
                           uint8_t *offset_size);

/* Returns the offset at which the next record starts, however much of this one has been read. */
static inline uint64_t dwarf_record_end(const struct cursor *body)
{
    return cursor_offset(body) + cursor_left(body);
}

/* True if all that is left is zeros, with which linkers and assemblers fill gaps. */
static inline bool dwarf_is_padding(struct cursor rest)
{
    while (rest.at < rest.end && *rest.at == 0)
        rest.at++;
    return rest.at == rest.end && !rest.failed;
}

/* Reads entry `index` of the table at `base`, whose entries are integers of `size` bytes. */
bool dwarf_table_entry(struct dwarf_file *file, enum dwarf_section_id id, uint64_t base,
                       uint64_t index, unsigned size, uint64_t *entry);

/* Reports damage. Returns false, for the parser to pass on. */
bool dwarf_damaged(struct dwarf_file *file, enum dwarf_section_id id, uint64_t offset,
                   const char *problem);

/* Counts `size` bytes read at `offset`. Once the section's total passes its reread_limit, reports
 * damage and returns false. Small sizes are not counted, so charge a whole walk at once. A size of
 * 0 only asks whether reading may go on. */
bool dwarf_charge(struct dwarf_file *file, enum dwarf_section_id id, uint64_t offset,
                  uint64_t size);

/* Finds the unit that contains `offset` of .debug_info, reading no further than that. */
bool dwarf_unit_offset_around(struct dwarf_file *file, uint64_t offset, uint64_t *unit_offset);

/* Finds the unit with this index, reading no further than that. */
bool dwarf_unit_offset(struct dwarf_file *file, size_t index, uint64_t *unit_offset);

/* Lists all units now, reading their lengths through `reader` instead of the mapping. That is
 * quicker if few of them will be parsed. The sorted keys of `likely` are offsets where units
 * probably start, and are read on all processors. */
void dwarf_walk_units_by(struct dwarf_file *file, const struct image_reader *reader,
                         const keyed_vec *likely);

/* Returns the offsets of all units, in order. After a unit whose length is damaged, the list
 * resumes at the next bytes that look like a unit's header. */
const uint64_t *dwarf_unit_offsets(struct dwarf_file *file, size_t *count);

#endif
