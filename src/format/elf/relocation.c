#include "format/elf/relocation.h"

#include "base/arena.h"
#include "base/blob.h"
#include "base/compiler.h"
#include "base/cursor.h"
#include "base/layout.h"
#include "base/log.h"
#include "base/memory.h"
#include "base/sort.h"
#include "base/threads.h"
#include "base/vec.h"
#include "format/bfd/file.h"
#include "format/bfd/libbfd.h"
#include "format/elf/file.h"
#include "format/elf/headers.h"
#include "format/elf/relocation_table.h"
#include "format/elf/symbols.h"
#include "format/object.h"
#include "machine/machine.h"

#include <elf.h>
#include <libiberty.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

enum { LONGEST_ULEB128 = 10 };

struct section_place {
    bool exists;
    uint64_t address;
};

/* What relocating any section of a file needs. */
struct relocation_index {
    struct elf_symbol_table symbols;
    struct section_place *places; /* by ELF's section numbers */
    size_t section_count;
    const struct keyed *tables; /* from a section's index to the ELF numbers of its tables */
    size_t table_count;
};

struct symbol_address {
    uint64_t section, offset;
};

/* The state for relocating a range of one section. */
struct relocator {
    struct object *object;
    const struct relocation_index *index;
    struct cursor bytes;
    uint64_t start;         /* the offset of `bytes` in the section */
    uint64_t subtrahend;    /* for the next relocation */
    uint32_t symbol_number; /* caches `symbol`, as consecutive relocations mostly share one */
    struct symbol_address symbol;
    struct relocation_result result;
};

struct field {
    struct cursor bytes; /* in the copy, which is writable */
    unsigned bits;
};

static void find_tables(const struct object *object, keyed_vec *tables)
{
    /* Tables that overlap are damage, and would make the work quadratic. */
    size_t room_in_file = object->image.size;
    size_t count = elf_section_count(elf_of(object));
    for (size_t number = 1; number < count; number++) {
        struct elf_section table = elf_section_at(elf_of(object), number);
        if (table.type != SHT_REL && table.type != SHT_RELA && table.type != SECTION_TYPE_CREL)
            continue;
        const struct section *target = elf_layout_section(object, table.info);
        if (!target || cursor_left(&table.contents) > room_in_file)
            continue;
        room_in_file -= cursor_left(&table.contents);
        VEC_PUSH(tables) = (struct keyed){layout_section_index(&object->layout, target), number};
    }
    sort_keyed(tables->items, tables->count);
}

static const struct relocation_index *load_index(struct object *object)
{
    struct elf_object *own = object->state;
    if (own->relocations)
        return own->relocations;
    struct relocation_index *index = ARENA_NEW(&object->arena, struct relocation_index);

    /* A damaged table is left empty, which each relocation then reports. */
    elf_find_symbol_table(elf_of(object), SHT_SYMTAB, &index->symbols);
    index->section_count = elf_section_count(elf_of(object));
    index->places = arena_alloc(&object->arena, index->section_count, sizeof *index->places);
    for (uint32_t number = 1; number < index->section_count; number++) {
        const struct section *section = elf_layout_section(object, number);
        if (section)
            index->places[number] =
                (struct section_place){true, bfd_file_place_section(bfd_file_of(object), section)};
    }
    keyed_vec tables = {0};
    find_tables(object, &tables);
    index->tables = VEC_COPY(&tables, &object->arena);
    index->table_count = tables.count;
    VEC_FREE(&tables);
    own->relocations = index;
    return index;
}

static uint64_t low_bits(uint64_t value, unsigned bits)
{
    return bits < 64 ? value & ((UINT64_C(1) << bits) - 1) : value;
}

/* The field's cursor has failed if it does not lie inside the section. */
static struct field find_field(struct cursor section, uint64_t offset, unsigned bits)
{
    cursor_skip(&section, offset);
    if (bits != RELOCATION_ULEB128)
        return (struct field){cursor_take(&section, howmany(bits, 8)), bits};
    struct cursor number = cursor_take(&section, MIN(cursor_left(&section), LONGEST_ULEB128));
    const uint8_t *first = number.at;
    cursor_uleb(&number);
    number.end = number.at;
    number.at = first;
    return (struct field){number, bits};
}

static uint64_t read_field(struct field field)
{
    return field.bits == RELOCATION_ULEB128
               ? cursor_uleb(&field.bytes)
               : cursor_uint(&field.bytes, (unsigned)cursor_left(&field.bytes));
}

static void write_field(struct field field, uint64_t value)
{
    uint8_t *bytes = (uint8_t *)field.bytes.at;
    size_t size = cursor_left(&field.bytes);
    if (field.bits == RELOCATION_ULEB128) {
        for (size_t i = 0; i < size; i++, value >>= 7)
            bytes[i] = (uint8_t)((bytes[i] & 0x80) | (value & 0x7f));
        return;
    }
    uint64_t stored = read_field(field);
    value = stored ^ low_bits(stored ^ value, field.bits); /* The other bits stay. */
    for (size_t i = 0; i < size; i++, value >>= 8)
        bytes[field.bytes.big_endian ? size - 1 - i : i] = (uint8_t)value;
}

/* True if the value fits as an unsigned or as a negative number of the machine's word size. */
static bool fits(uint64_t value, unsigned bits, uint64_t address_mask)
{
    uint64_t beyond = address_mask & ~low_bits(UINT64_MAX, bits);
    return (value & beyond) == 0 || (value & beyond) == beyond;
}

static bool find_symbol(struct relocator *relocator, uint32_t number)
{
    const struct relocation_index *index = relocator->index;
    struct symbol_address *address = &relocator->symbol;
    if (number == relocator->symbol_number)
        return true;
    if (number != STN_UNDEF && number >= index->symbols.count)
        return false;
    relocator->symbol_number = number;
    *address = (struct symbol_address){0};
    if (number == STN_UNDEF)
        return true;
    struct elf_symbol symbol = elf_symbol_at(elf_of(relocator->object), &index->symbols, number);
    struct section_place place =
        index->places[symbol.section_number < index->section_count ? symbol.section_number : 0];
    address->section = place.address;
    if (place.exists || symbol.is_absolute) /* A common symbol's value is its alignment. */
        address->offset = symbol.value;
    if (symbol.type == STT_FUNC)
        address->offset &= ~(uint64_t)relocator->object->machine->mode_bit;
    return true;
}

/* Returns what is wrong with the relocation, or NULL. */
static const char *apply_one(struct relocator *relocator, const struct elf_relocation *relocation)
{
    uint64_t subtrahend = relocator->subtrahend;
    relocator->subtrahend = 0;
    const struct relocation_kind *kind =
        machine_relocation(relocator->object->machine, relocation->type);
    if (kind && kind->action == RELOCATION_KEEP)
        return NULL;
    if (!find_symbol(relocator, relocation->symbol))
        return "a relocation's symbol does not exist";
    struct symbol_address symbol = relocator->symbol;
    if (!kind) {
        relocator->result.has_unknown_type = true;
        return "a relocation has an unknown type";
    }
    if (kind->action == RELOCATION_SUBTRAHEND) {
        relocator->subtrahend = symbol.section + symbol.offset;
        return NULL;
    }
    struct field field =
        find_field(relocator->bytes, relocation->offset - relocator->start, kind->bits);
    if (field.bytes.failed)
        return "a relocation lies outside the section";

    uint64_t stored = read_field(field);
    uint64_t value = symbol.section + symbol.offset + relocation->addend - subtrahend;
    if (kind->action == RELOCATION_SUBTRACT)
        value = stored - value;
    else if (kind->action == RELOCATION_ADD_SECTION)
        value = stored + symbol.section;
    else if (kind->action == RELOCATION_ADD || !relocation->has_addend)
        value += stored;
    if (kind->action == RELOCATION_ABSOLUTE &&
        !fits(value, kind->bits, relocator->object->layout.address_mask))
        return "a relocation's value does not fit its field";
    write_field(field, value);
    return NULL;
}

static void note_problem(struct relocator *relocator, uint64_t offset, const char *problem)
{
    if (problem && !relocator->result.problem) {
        relocator->result.problem = problem;
        relocator->result.offset = offset;
    }
}

/* A CREL entry gives its distance from the last entry, with flags that say which other fields
 * change. */
static void apply_compact_table(struct relocator *relocator, struct cursor table)
{
    enum { SHIFT_MASK = 3, HAS_ADDENDS = 4, COUNT_SHIFT = 3 };
    enum { NEW_SYMBOL = 1, NEW_TYPE = 2, NEW_ADDEND = 4 };
    uint64_t header = cursor_uleb(&table), mask = relocator->object->layout.address_mask;
    struct elf_relocation entry = {.has_addend = header & HAS_ADDENDS};
    for (uint64_t left = header >> COUNT_SHIFT; left > 0; left--) {
        /* With its flags, a distance can have more than 64 bits, so the first byte is read
         * alone. */
        unsigned flag_count = entry.has_addend ? 3 : 2, first = cursor_u8(&table);
        uint64_t distance = (first & 0x7f) >> flag_count;
        if (first & 0x80)
            distance += cursor_uleb(&table) << (7 - flag_count);
        entry.offset = (entry.offset + (distance << (header & SHIFT_MASK))) & mask;
        entry.symbol += first & NEW_SYMBOL ? (uint32_t)cursor_sleb(&table) : 0;
        entry.type += first & NEW_TYPE ? (uint32_t)cursor_sleb(&table) : 0;
        entry.addend += entry.has_addend && first & NEW_ADDEND ? (uint64_t)cursor_sleb(&table) : 0;
        if (table.failed) {
            note_problem(relocator, entry.offset, "the relocations are cut short");
            return;
        }
        note_problem(relocator, entry.offset, apply_one(relocator, &entry));
    }
}

void elf_note_compact_relocations(struct object *object)
{
    size_t count = elf_section_count(elf_of(object));
    for (size_t number = 1; number < count; number++) {
        struct elf_section table = elf_section_at(elf_of(object), number);
        const struct section *target =
            table.type == SECTION_TYPE_CREL ? elf_layout_section(object, table.info) : NULL;
        if (target)
            bfd_file_of(object)->sections[layout_section_index(&object->layout, target)]->flags |=
                SEC_RELOC;
    }
}

static void apply_table(struct relocator *relocator, struct elf_section table)
{
    if (table.contents.failed)
        note_problem(relocator, 0, "the relocations lie beyond the end of the file");
    if (table.type == SECTION_TYPE_CREL) {
        apply_compact_table(relocator, table.contents);
        return;
    }
    struct entry_reader entries = read_entries(relocator->object, table);
    for (struct elf_relocation relocation; next_relocation(&entries, &relocation);)
        note_problem(relocator, relocation.offset, apply_one(relocator, &relocation));
}

struct relocation_result elf_apply_relocations(struct object *object, const struct section *section,
                                               uint8_t *bytes, size_t size)
{
    const struct relocation_index *index = load_index(object);
    struct relocator relocator = {
        .object = object, .index = index, .bytes = cursor_make(bytes, size, 0, object->big_endian)};
    uint64_t key = layout_section_index(&object->layout, section);
    for (size_t i = search_keyed(index->tables, index->table_count, key);
         i < index->table_count && index->tables[i].key == key; i++)
        apply_table(&relocator, elf_section_at(elf_of(object), (size_t)index->tables[i].value));
    return relocator.result;
}

static void report_problem(struct object *object, const char *section,
                           struct relocation_result result)
{
    char *text = concat("cannot relocate: ", result.problem, NULL);
    damage_report(&object->damage, section, result.offset, text);
    free(text);
}

bool elf_relocate(struct bfd_file *file, asection *section, struct cursor stored, uint8_t *output)
{
    struct object *object = file->object;
    const struct section *own = bfd_section_userdata(section);
    struct relocation_result result =
        elf_apply_relocations(object, own, output, cursor_left(&stored));
    if (!result.problem ||
        (result.has_unknown_type && bfd_file_relocate(file, section, stored, output)))
        return true;

    bool is_usable = object->machine->relocation_count > 0;
    if (!is_usable && file->libbfd->bfd_get_arch(file->bfd) == bfd_arch_unknown)
        result.problem =
            arena_printf(&object->arena, "ELF machine %u is not supported", file->machine_number);
    report_problem(object, section->name, result);
    return is_usable;
}

/* Chunk by chunk */

enum {
    CHUNK_SIZE = 8192,
    MARGIN = LONGEST_ULEB128, /* A field that starts this close to a chunk may reach into it. */
    LEAST_CHUNKS_FOR_THREADS = 128,
    PART_SIZE = 1 << 16, /* in entries */
};

struct relocated_blob {
    struct blob blob;
    struct object *object;
    const char *name;
    struct blob *stored;
    struct entry_reader table;
    /* Maps a chunk to the first entry of each run of relocations that touch it, in table order. */
    const struct keyed *runs;
    size_t run_count;
    struct once *chunks;
    atomic_size_t chunks_left;
};

static struct entry_reader table_from(const struct relocated_blob *own, uint64_t entry)
{
    struct entry_reader table = own->table;
    cursor_skip(&table.entries, entry * table.entry_size);
    return table;
}

struct chunk_job {
    struct relocated_blob *own;
    size_t first;
};

static void make_chunk(void *context, size_t index, size_t worker)
{
    (void)worker;
    const struct chunk_job *job = context;
    struct relocated_blob *own = job->own;
    size_t chunk = job->first + index, size = own->blob.size;
    if (!once_begin(&own->chunks[chunk]))
        return;
    size_t start = chunk * CHUNK_SIZE, end = MIN(start + CHUNK_SIZE, size);
    size_t from = start - MIN(start, MARGIN), length = MIN(end + MARGIN, size) - from;
    uint8_t copy[CHUNK_SIZE + 2 * MARGIN];
    memcpy(copy, own->stored->data + from, length);
    struct relocator relocator = {own->object, load_index(own->object),
                                  cursor_make(copy, length, 0, own->object->big_endian),
                                  .start = from};
    uint64_t next = 0;
    for (size_t i = search_keyed(own->runs, own->run_count, chunk);
         i < own->run_count && own->runs[i].key == chunk; i++) {
        if (own->runs[i].value < next) /* The previous run already covered this one. */
            continue;
        struct entry_reader table = table_from(own, next = own->runs[i].value);
        for (struct elf_relocation entry;
             next_relocation(&table, &entry) && entry.offset - from < end - from; next++)
            note_problem(&relocator, entry.offset, apply_one(&relocator, &entry));
    }
    if (relocator.result.problem)
        report_problem(own->object, own->name, relocator.result);
    memcpy((uint8_t *)own->blob.data + start, copy + (start - from), end - start);
    if (atomic_fetch_sub(&own->chunks_left, 1) == 1)
        atomic_store(&own->blob.ready, size);
    once_end(&own->chunks[chunk]);
}

static bool fill(struct blob *blob, size_t start, size_t end)
{
    struct relocated_blob *own = (struct relocated_blob *)blob;
    size_t first = start / CHUNK_SIZE, last = howmany(end, CHUNK_SIZE);
    while (first < last && once_is_done(&own->chunks[first]))
        first++;
    if (first >= last)
        return true;
    if (!blob_range(own->stored, first * CHUNK_SIZE - (first > 0 ? MARGIN : 0),
                    (uint64_t)last * CHUNK_SIZE + MARGIN))
        return false;
    parallel_for(last - first, last - first >= LEAST_CHUNKS_FOR_THREADS, make_chunk,
                 &(struct chunk_job){own, first});
    return true;
}

struct run_search {
    const struct relocated_blob *own;
    keyed_vec *parts;
    atomic_bool has_failed;
};

/* Tables are only nearly in order of offset, so every entry has to be seen. */
static void find_runs(void *context, size_t part, size_t worker)
{
    (void)worker;
    struct run_search *search = context;
    const struct object *object = search->own->object;
    uint64_t number = (uint64_t)part * PART_SIZE, end = number + PART_SIZE, chunk = UINT64_MAX;
    struct entry_reader table = table_from(search->own, number);
    keyed_vec runs = {0};
    uint32_t known_types[16] = {0};
    for (struct elf_relocation entry; number < end && next_relocation(&table, &entry); number++) {
        cursor_prefetch(&table.entries, 1);
        uint32_t *known = &known_types[entry.type % COUNT_OF(known_types)];
        if (*known != entry.type && !machine_relocation(object->machine, *known = entry.type))
            search->has_failed = true;
        if (entry.offset - chunk * CHUNK_SIZE < CHUNK_SIZE - MARGIN && runs.count > 0)
            continue;
        if (entry.offset >= search->own->blob.size)
            search->has_failed = true;
        chunk = entry.offset / CHUNK_SIZE;
        VEC_PUSH(&runs) = (struct keyed){chunk, number};
        if (entry.offset % CHUNK_SIZE >= CHUNK_SIZE - MARGIN)
            VEC_PUSH(&runs) = (struct keyed){chunk + 1, number};
    }
    search->parts[part] = runs;
}

/* Returns false if an entry has an unknown type, or lies outside the section. */
static bool index_runs(struct relocated_blob *own)
{
    size_t count = howmany(cursor_left(&own->table.entries) / own->table.entry_size, PART_SIZE);
    struct run_search search = {own, .parts = memory_zeroed(count, sizeof *search.parts)};
    parallel_for(count, count > 2, find_runs, &search);
    keyed_vec runs = {0};
    for (size_t part = 0; part < count; part++) {
        for (size_t i = 0; i < search.parts[part].count; i++)
            VEC_PUSH(&runs) = search.parts[part].items[i];
        VEC_FREE(&search.parts[part]);
    }
    free(search.parts);
    sort_keyed(runs.items, runs.count);
    own->runs = VEC_COPY(&runs, &own->object->arena);
    own->run_count = runs.count;
    VEC_FREE(&runs);
    return !search.has_failed;
}

struct blob *elf_relocate_lazily(struct bfd_file *file, asection *section, struct blob *stored)
{
    struct object *object = file->object;
    const struct relocation_index *index = load_index(object);
    uint64_t key = layout_section_index(&object->layout, bfd_section_userdata(section));
    size_t first = search_keyed(index->tables, index->table_count, key);
    if (stored->size <= CHUNK_SIZE ||
        search_keyed(index->tables, index->table_count, key + 1) != first + 1)
        return NULL;
    struct elf_section table = elf_section_at(elf_of(object), (size_t)index->tables[first].value);
    struct relocated_blob *own = ARENA_NEW(&object->arena, struct relocated_blob);
    *own = (struct relocated_blob){{.size = stored->size, .fill = fill},
                                   object,
                                   section->name,
                                   stored,
                                   read_entries(object, table),
                                   .chunks_left = howmany(stored->size, CHUNK_SIZE)};
    if (table.type == SECTION_TYPE_CREL || table.contents.failed || !index_runs(own))
        return NULL;
    own->chunks = arena_alloc(&object->arena, own->chunks_left, sizeof *own->chunks);
    own->blob.data = arena_alloc(&object->arena, stored->size, 1);
    return &own->blob;
}
