/* Applies an ELF file's relocations to a copy of one of its debug sections. */
#include "base/arena.h"
#include "base/cursor.h"
#include "base/layout.h"
#include "base/log.h"
#include "base/sort.h"
#include "base/vec.h"
#include "format/bfd/file.h"
#include "format/bfd/libbfd.h"
#include "format/elf/elf.h"
#include "format/elf/headers.h"
#include "format/object.h"
#include "machine/machine.h"

#include <elf.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <sys/param.h>

enum { LONGEST_ULEB128 = 10 };

struct elf_relocation {
    uint64_t offset, addend;
    uint32_t type, symbol;
    bool has_addend; /* If not, the addend is what the field holds. */
};

/* What relocating any section of a file needs. */
struct relocation_index {
    struct elf_symbol_table symbols;
    const struct keyed *tables; /* from a section's index to the ELF numbers of its tables */
    size_t table_count;
};

/* The work on one section. */
struct relocator {
    struct object *object;
    const struct relocation_index *index;
    struct cursor section;
    uint64_t subtrahend; /* for the next relocation */
    struct relocation_result result;
};

struct field {
    struct cursor bytes; /* in the copy, which is writable */
    unsigned bits;
};

struct symbol_address {
    uint64_t section, offset;
};

/* Takes the next entry off an SHT_REL or SHT_RELA section. Returns false at its end. */
static bool next_relocation(const struct object *object, struct elf_section *table,
                            struct elf_relocation *relocation)
{
    const struct elf_file *elf = elf_of(object);
    bool has_addend = table->type == SHT_RELA;
    struct cursor entry =
        cursor_take(&table->contents, has_addend ? ELF_SIZE(elf, Rela) : ELF_SIZE(elf, Rel));
    uint64_t info = ELF_MEMBER(elf, entry, Rel, r_info);
    if (object->machine->stores_relocation_symbol_first && !elf->is_32_bit && !elf->big_endian)
        info = info << 32 | __builtin_bswap32((uint32_t)(info >> 32));
    uint64_t addend = has_addend ? ELF_MEMBER(elf, entry, Rela, r_addend) : 0;
    *relocation = (struct elf_relocation){
        .offset = ELF_MEMBER(elf, entry, Rel, r_offset),
        .addend = elf->is_32_bit ? (uint64_t)(int32_t)addend : addend,
        .type = (uint32_t)(elf->is_32_bit ? ELF32_R_TYPE(info) : ELF64_R_TYPE(info)),
        .symbol = (uint32_t)(elf->is_32_bit ? ELF32_R_SYM(info) : ELF64_R_SYM(info)),
        .has_addend = has_addend,
    };
    return !entry.failed;
}

/* These two return the addend of the relocation without a symbol at an address, or else 0. */
static uint64_t find_addend(const struct object *object, struct elf_section table, uint64_t address)
{
    for (struct elf_relocation entry; next_relocation(object, &table, &entry);)
        if (entry.offset == address && entry.symbol == STN_UNDEF)
            return entry.addend;
    return 0;
}

/* Android packs relocations in groups, whose header has the fields that all its entries share.
 * Offsets and addends are differences from the last entry's. */
static uint64_t find_packed_addend(const struct object *object, struct cursor table,
                                   uint64_t address, size_t *budget)
{
    enum { SHARES_INFO = 1, SHARES_STEP = 2, SHARES_ADDEND = 4, HAS_ADDENDS = 8 };
    if (!CURSOR_MATCH(&table, "APS2"))
        return 0;
    uint64_t mask = object->layout.address_mask, left = (uint64_t)cursor_sleb(&table);
    uint64_t offset = (uint64_t)cursor_sleb(&table), addend = 0;
    while (left > 0 && !table.failed) {
        uint64_t count = (uint64_t)cursor_sleb(&table), flags = (uint64_t)cursor_sleb(&table);
        if (count > MIN(left, *budget)) /* An entry that shares everything takes no bytes. */
            return 0;
        left -= count;
        *budget -= (size_t)count;
        uint64_t step = flags & SHARES_STEP ? (uint64_t)cursor_sleb(&table) : 0;
        uint64_t info = flags & SHARES_INFO ? (uint64_t)cursor_sleb(&table) : 0;
        if (!(flags & HAS_ADDENDS))
            addend = 0;
        else if (flags & SHARES_ADDEND)
            addend += (uint64_t)cursor_sleb(&table);
        for (; count > 0 && !table.failed; count--) {
            offset += flags & SHARES_STEP ? step : (uint64_t)cursor_sleb(&table);
            info = flags & SHARES_INFO ? info : (uint64_t)cursor_sleb(&table);
            if (flags & HAS_ADDENDS && !(flags & SHARES_ADDEND))
                addend += (uint64_t)cursor_sleb(&table);
            uint64_t symbol = elf_of(object)->is_32_bit ? ELF32_R_SYM(info) : ELF64_R_SYM(info);
            if ((offset & mask) == address && symbol == STN_UNDEF && !table.failed)
                return addend;
        }
    }
    return 0;
}

uint64_t elf_resolve_pointer(struct object *object, uint64_t address, uint64_t stored)
{
    size_t count = elf_section_count(elf_of(object));
    size_t budget = object->image.size; /* Tables can overlap. */
    for (size_t number = 1; number < count && stored == 0; number++) {
        struct elf_section table = elf_section_at(elf_of(object), number);
        if ((table.type != SHT_RELA && table.type != SECTION_TYPE_ANDROID_RELA) ||
            cursor_left(&table.contents) > budget)
            continue;
        budget -= cursor_left(&table.contents);
        stored = table.type == SHT_RELA
                     ? find_addend(object, table, address)
                     : find_packed_addend(object, table.contents, address, &budget);
    }
    return stored & object->layout.address_mask;
}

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

static bool find_symbol(const struct relocator *relocator, uint32_t number,
                        struct symbol_address *address)
{
    struct object *object = relocator->object;
    *address = (struct symbol_address){0};
    if (number == STN_UNDEF)
        return true;
    if (number >= relocator->index->symbols.count)
        return false;
    struct elf_symbol symbol = elf_symbol_at(elf_of(object), &relocator->index->symbols, number);
    const struct section *section = elf_layout_section(object, symbol.section_number);
    if (section)
        address->section = bfd_file_place_section(bfd_file_of(object), section);
    if (section || symbol.is_absolute) /* A common symbol's value is its alignment. */
        address->offset = symbol.value;
    if (symbol.type == STT_FUNC)
        address->offset &= ~(uint64_t)object->machine->mode_bit;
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
    struct symbol_address symbol;
    if (!find_symbol(relocator, relocation->symbol, &symbol))
        return "a relocation's symbol does not exist";
    if (!kind) {
        relocator->result.has_unknown_type = true;
        return "a relocation has an unknown type";
    }
    if (kind->action == RELOCATION_SUBTRAHEND) {
        relocator->subtrahend = symbol.section + symbol.offset;
        return NULL;
    }
    struct field field = find_field(relocator->section, relocation->offset, kind->bits);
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
        /* With its flags, a distance can have more than 64 bits, so the first byte is apart. */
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
    struct elf_relocation relocation;
    while (next_relocation(relocator->object, &table, &relocation))
        note_problem(relocator, relocation.offset, apply_one(relocator, &relocation));
}

struct relocation_result elf_apply_relocations(struct object *object, const struct section *section,
                                               uint8_t *bytes, size_t size)
{
    const struct relocation_index *index = load_index(object);
    struct relocator relocator = {.object = object,
                                  .index = index,
                                  .section = cursor_make(bytes, size, 0, object->big_endian)};
    uint64_t key = layout_section_index(&object->layout, section);
    for (size_t i = search_keyed(index->tables, index->table_count, key);
         i < index->table_count && index->tables[i].key == key; i++)
        apply_table(&relocator, elf_section_at(elf_of(object), (size_t)index->tables[i].value));
    return relocator.result;
}

bool elf_relocate(struct bfd_file *file, asection *section, struct cursor stored, uint8_t *output)
{
    struct object *object = file->object;
    const struct section *own = bfd_section_userdata(section);
    bfd_file_place_section(file, own);
    struct relocation_result result =
        elf_apply_relocations(object, own, output, cursor_left(&stored));
    if (!result.problem ||
        (result.has_unknown_type && bfd_file_relocate(file, section, stored, output)))
        return true;

    bool is_usable = object->machine->relocation_count > 0;
    if (!is_usable && file->libbfd->bfd_get_arch(file->bfd) == bfd_arch_unknown)
        result.problem =
            arena_printf(&object->arena, "ELF machine %u is not supported", file->machine_number);
    damage_report(&object->damage, section->name, result.offset,
                  arena_printf(&object->arena, "cannot relocate: %s", result.problem));
    return is_usable;
}
