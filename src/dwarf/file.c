#include "dwarf/file.h"

#include "base/memory.h"
#include "base/sort.h"
#include "base/threads.h"

#include <stdatomic.h>
#include <stdlib.h>
#include <sys/param.h>

#define DWARF64_ESCAPE UINT32_MAX

enum {
    LONGEST_LENGTH_FIELD = 12,
    /* dwarf_charge ignores reads up to this size. One small read for each reference is linear work,
     * and counting them would make the threads contend for the counter. */
    FREE_READ_SIZE = 128,
};

static const struct {
    const char *whole, *split;
} section_names[DEBUG_SECTION_COUNT] = {
    [DEBUG_INFO] = {".debug_info", ".debug_info.dwo"},
    [DEBUG_ABBREV] = {".debug_abbrev", ".debug_abbrev.dwo"},
    [DEBUG_ARANGES] = {".debug_aranges", NULL},
    [DEBUG_LINE] = {".debug_line", NULL},
    [DEBUG_STR] = {".debug_str", ".debug_str.dwo"},
    [DEBUG_LINE_STR] = {".debug_line_str", NULL},
    [DEBUG_STR_OFFSETS] = {".debug_str_offsets", ".debug_str_offsets.dwo"},
    [DEBUG_ADDR] = {".debug_addr", NULL},
    [DEBUG_RANGES] = {".debug_ranges", NULL},
    [DEBUG_RNGLISTS] = {".debug_rnglists", ".debug_rnglists.dwo"},
    [DEBUG_CU_INDEX] = {NULL, ".debug_cu_index"},
};

void dwarf_file_init(struct dwarf_file *file, struct arena_pool *arenas, struct damage *damage,
                     bool big_endian, bool is_split)
{
    static struct blob empty;
    *file = (struct dwarf_file){
        .arenas = arenas, .damage = damage, .big_endian = big_endian, .is_split = is_split};
    for (size_t id = 0; id < DEBUG_SECTION_COUNT; id++)
        file->sections[id] = &empty;
    pthread_mutex_init(&file->tables_lock, NULL);
    pthread_mutex_init(&file->walk_lock, NULL);
}

void dwarf_file_destroy(struct dwarf_file *file)
{
    table_free(&file->units);
    table_free(&file->abbrev_tables);
    VEC_FREE(&file->unit_offsets);
    pthread_mutex_destroy(&file->tables_lock);
    pthread_mutex_destroy(&file->walk_lock);
}

const char *dwarf_section_name(const struct dwarf_file *file, enum dwarf_section_id id)
{
    return file->is_split ? section_names[id].split : section_names[id].whole;
}

/* Before DWARF 3 had an escape, 64-bit MIPS wrote a plain 8-byte length, whose first word looks
 * like padding. The 8-byte offset after the version tells them apart, as it starts with more zeros
 * than any header of 32-bit DWARF has there. */
static bool has_plain_64_bit_length(const struct dwarf_file *file, enum dwarf_section_id id,
                                    uint64_t offset)
{
    enum { ZEROS = 5, SIZE = sizeof(uint64_t) + sizeof(uint16_t) + ZEROS };
    struct cursor head = dwarf_cursor_within(file, id, offset, offset + SIZE);
    return file->big_endian && cursor_u64(&head) != 0 && cursor_u16(&head) == 2 &&
           cursor_uint(&head, ZEROS) == 0 && !head.failed;
}

struct cursor dwarf_record(const struct dwarf_file *file, enum dwarf_section_id id, uint64_t offset,
                           uint8_t *offset_size)
{
    struct cursor head = dwarf_cursor_within(file, id, offset, offset + LONGEST_LENGTH_FIELD);
    uint64_t length = cursor_u32(&head);
    *offset_size = 8;
    if (length == DWARF64_ESCAPE)
        length = cursor_u64(&head);
    else if (length == 0 && has_plain_64_bit_length(file, id, offset))
        length = cursor_u32(&head);
    else
        *offset_size = 4;

    uint64_t start = cursor_offset(&head);
    if (head.failed || length > file->sections[id]->size - start) {
        cursor_fail(&head);
        return head;
    }
    struct cursor rest = dwarf_cursor_within(file, id, start, start + length);
    return cursor_take(&rest, length);
}

bool dwarf_table_entry(struct dwarf_file *file, enum dwarf_section_id id, uint64_t base,
                       uint64_t index, unsigned size, uint64_t *entry)
{
    struct cursor cursor = dwarf_cursor(file, id, base);
    cursor_skip(&cursor, index <= UINT64_MAX / sizeof(uint64_t) ? index * size : UINT64_MAX);
    *entry = cursor_uint(&cursor, size);
    return !cursor.failed || dwarf_damaged(file, id, base, "index out of range");
}

bool dwarf_damaged(struct dwarf_file *file, enum dwarf_section_id id, uint64_t offset,
                   const char *problem)
{
    const char *section = dwarf_section_name(file, id);
    damage_report(file->damage, section ? section : section_names[id].whole, offset, problem);
    return false;
}

bool dwarf_charge(struct dwarf_file *file, enum dwarf_section_id id, uint64_t offset, uint64_t size)
{
    if (size > FREE_READ_SIZE)
        atomic_fetch_add_explicit(&file->bytes_read[id], size, memory_order_relaxed);
    uint64_t total = atomic_load_explicit(&file->bytes_read[id], memory_order_relaxed);
    if (total <= reread_limit(file->sections[id]->size))
        return true;
    return dwarf_damaged(file, id, offset, REREAD_PROBLEM);
}

/* Returns the end of the unit at `offset`, or 0 unless its header is an ordinary one. */
static uint64_t end_of_likely_unit(const struct dwarf_file *file, uint64_t offset)
{
    uint8_t offset_size;
    struct cursor body = dwarf_record(file, DEBUG_INFO, offset, &offset_size);
    uint16_t version = cursor_u16(&body);
    if (version < 2 || version > 5)
        return 0;
    uint8_t address_size =
        version == 5 ? cursor_peek(body, 1, 1) : cursor_peek(body, offset_size, 1);
    uint64_t abbrev_offset = cursor_peek(body, version == 5 ? 2 : 0, offset_size);
    bool is_likely = (address_size == 2 || address_size == 4 || address_size == 8) &&
                     abbrev_offset < file->sections[DEBUG_ABBREV]->size;
    return is_likely ? dwarf_record_end(&body) : 0;
}

/* Returns the first offset after `damaged` where a plausible unit is followed by another or by the
 * end of the section. Returns that end if there is none. */
static uint64_t find_next_unit(const struct dwarf_file *file, uint64_t damaged)
{
    size_t size = blob_whole(file->sections[DEBUG_INFO]);
    for (uint64_t offset = damaged + 1; offset < size; offset++) {
        uint64_t end = end_of_likely_unit(file, offset);
        if (end != 0 && (end == size || end_of_likely_unit(file, end) != 0))
            return offset;
    }
    return file->sections[DEBUG_INFO]->size;
}

/* Returns the end of a 32-bit unit without touching its pages, or else 0. */
static uint64_t peek_at_unit(const struct dwarf_file *file, const struct image_reader *reader,
                             uint64_t offset)
{
    const struct blob *info = file->sections[DEBUG_INFO];
    uint8_t bytes[sizeof(uint32_t)];
    if (offset >= info->size ||
        !image_reader_copy(reader, info->data + offset, bytes, sizeof bytes))
        return 0;
    uint64_t length =
        cursor_peek(cursor_make(bytes, sizeof bytes, 0, file->big_endian), 0, sizeof bytes);
    uint64_t end = offset + sizeof bytes + length;
    return length != 0 && length != DWARF64_ESCAPE && end <= info->size ? end : 0;
}

/* Extends the list of units until it passes `offset`. The caller holds walk_lock. */
static void walk_units(struct dwarf_file *file, uint64_t offset)
{
    size_t size = file->sections[DEBUG_INFO]->size;
    while (file->walked <= offset && file->walked < size) {
        uint8_t offset_size;
        struct cursor body = dwarf_record(file, DEBUG_INFO, file->walked, &offset_size);
        if (body.failed) {
            if (!dwarf_is_padding(dwarf_cursor(file, DEBUG_INFO, file->walked)))
                dwarf_damaged(file, DEBUG_INFO, file->walked, "bad unit length");
            file->walked = find_next_unit(file, file->walked);
            continue;
        }
        if (cursor_left(&body) > 0) /* Zeros are a linker's padding. */
            VEC_PUSH(&file->unit_offsets) = file->walked;
        file->walked = dwarf_record_end(&body);
    }
}

bool dwarf_unit_offset_around(struct dwarf_file *file, uint64_t offset, uint64_t *unit_offset)
{
    pthread_mutex_lock(&file->walk_lock);
    walk_units(file, offset);
    size_t passed = count_up_to(file->unit_offsets.items, file->unit_offsets.count, offset);
    if (passed)
        *unit_offset = file->unit_offsets.items[passed - 1];
    pthread_mutex_unlock(&file->walk_lock);
    return passed > 0;
}

bool dwarf_unit_offset(struct dwarf_file *file, size_t index, uint64_t *unit_offset)
{
    pthread_mutex_lock(&file->walk_lock);
    while (file->unit_offsets.count <= index && file->walked < file->sections[DEBUG_INFO]->size)
        walk_units(file, file->walked);
    bool exists = index < file->unit_offsets.count;
    if (exists)
        *unit_offset = file->unit_offsets.items[index];
    pthread_mutex_unlock(&file->walk_lock);
    return exists;
}

struct peek_job {
    const struct dwarf_file *file;
    const struct image_reader *reader;
    const keyed_vec *likely;
    uint64_t *ends;
};

enum { PEEKS_IN_TASK = 256 };

static void peek_at_units(void *context, size_t task, size_t worker)
{
    (void)worker;
    const struct peek_job *job = context;
    for (size_t i = task * PEEKS_IN_TASK; i < MIN((task + 1) * PEEKS_IN_TASK, job->likely->count);
         i++)
        job->ends[i] = peek_at_unit(job->file, job->reader, job->likely->items[i].key);
}

void dwarf_walk_units_by(struct dwarf_file *file, const struct image_reader *reader,
                         const keyed_vec *likely)
{
    pthread_mutex_lock(&file->walk_lock);
    size_t size = file->sections[DEBUG_INFO]->size;
    struct peek_job job = {file, reader, likely, memory_zeroed(likely->count, sizeof *job.ends)};
    if (file->walked < size)
        parallel_for(howmany(likely->count, PEEKS_IN_TASK), true, peek_at_units, &job);
    for (size_t next = 0; file->walked < size;) {
        while (next < likely->count && likely->items[next].key < file->walked)
            next++;
        uint64_t end = next < likely->count && likely->items[next].key == file->walked
                           ? job.ends[next]
                           : peek_at_unit(file, reader, file->walked);
        if (end == 0) {
            walk_units(file, file->walked);
            continue;
        }
        VEC_PUSH(&file->unit_offsets) = file->walked;
        file->walked = end;
    }
    free(job.ends);
    pthread_mutex_unlock(&file->walk_lock);
}

const uint64_t *dwarf_unit_offsets(struct dwarf_file *file, size_t *count)
{
    pthread_mutex_lock(&file->walk_lock);
    walk_units(file, UINT64_MAX);
    pthread_mutex_unlock(&file->walk_lock);
    *count = file->unit_offsets.count;
    return file->unit_offsets.items;
}
