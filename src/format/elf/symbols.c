#include "format/elf/symbols.h"

#include "base/cursor.h"
#include "base/layout.h"
#include "base/log.h"
#include "base/memory.h"
#include "base/vec.h"
#include "format/elf/file.h"
#include "format/elf/headers.h"
#include "format/format.h"
#include "format/object.h"
#include "format/symbol.h"
#include "machine/machine.h"

#include <elf.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdlib.h>
#include <sys/param.h>

enum { DESCRIPTOR_SIZE = 24, SECTION_CACHE_SIZE = 64, VERSION_HIDDEN = 0x8000 };

/* GNU's assembler stores relocation expressions as symbols of these types. */
enum { STT_EXPRESSION = 8, STT_SIGNED_EXPRESSION = 9 };

/* The versions that a shared library gives to the symbols of its .dynsym. */
struct symbol_versions {
    struct cursor numbers;   /* one for each symbol */
    VEC(const char *) names; /* by number; empty if the file defines no version */
};

struct elf_table {
    struct symbol_table table;
    struct elf_symbol_table entries;
    struct symbol_versions versions;
    struct object *embedded; /* the source, if it was unpacked from a section of the binary */
};

/* Function descriptors, each of which starts with the address of the code. */
struct descriptors {
    const struct section *section;
    struct cursor contents;
};

/* Which STT_FILE a symbol belongs to. */
struct file_tracker {
    const char *current;
    bool seen_symbol;
    bool has_several; /* If so, a global's file is unknown, as globals come last. */
};

/* Asking libbfd for each symbol's section would take longer than reading the symbol. */
struct section_cache {
    struct known_section {
        uint32_t number;
        const struct section *in_source;
        const struct section *in_binary; /* NULL unless it is allocated */
    } by_number[SECTION_CACHE_SIZE];
};

bool elf_find_symbol_table(const struct elf_file *elf, uint32_t type,
                           struct elf_symbol_table *table)
{
    *table = (struct elf_symbol_table){.long_section_numbers = cursor_make(NULL, 0, 0, false)};
    size_t index = elf_find_section(elf, type);
    if (index == 0)
        return true;
    struct elf_section symbols = elf_section_at(elf, index);
    struct elf_section names = elf_section_at(elf, symbols.link);
    if (symbols.contents.failed || names.contents.failed)
        return false;
    table->entries = symbols.contents;
    table->names = cursor_whole_strings(names.contents);
    table->count = cursor_left(&symbols.contents) / ELF_SIZE(elf, Sym);

    struct elf_section numbers = elf_section_at(elf, elf_find_section(elf, SHT_SYMTAB_SHNDX));
    if (numbers.type == SHT_SYMTAB_SHNDX && numbers.link == index)
        table->long_section_numbers = numbers.contents;
    return true;
}

/* A quick test for the filter's name: checks only its last byte, and that NUL or @ follows. */
ALWAYS_INLINE bool may_be_name(struct cursor names, uint64_t name, struct symbol_filter filter)
{
    if (!cursor_skip(&names, name + filter.length - 1) || cursor_left(&names) < 2)
        return false;
    cursor_prefetch(&names, 1); /* Linkers store the names in the symbols' order. */
    return ((names.at[0] ^ (uint8_t)filter.name[filter.length - 1]) | (names.at[1] & ~'@')) == 0;
}

ALWAYS_INLINE size_t filter_entries(const struct elf_file elf, struct elf_symbol_table table,
                                    size_t index, struct symbol_filter filter, uint64_t value_mask)
{
    for (; index < table.count; index++) {
        /* With a constant size, the compiler drops the checks of bounds. */
        struct cursor entry = cursor_make(table.entries.at + index * ELF_SIZE(&elf, Sym),
                                          ELF_SIZE(&elf, Sym), 0, elf.big_endian);
        cursor_prefetch(&entry, 1);
        uint64_t name = ELF_MEMBER(&elf, entry, Sym, st_name);
        uint64_t type = ELF64_ST_TYPE(ELF_MEMBER(&elf, entry, Sym, st_info));
        if (type == STT_FILE || type == STT_SECTION || name >= cursor_left(&table.names))
            break;
        if (filter.length > 0 && !may_be_name(table.names, name, filter))
            continue;
        uint64_t value = ELF_MEMBER(&elf, entry, Sym, st_value) & value_mask;
        /* One & in place of &&, as either test alone is a branch that cannot be predicted. */
        uint64_t shortfall = filter.low - MIN(value, filter.low);
        if ((value <= filter.high) & (shortfall <= ELF_MEMBER(&elf, entry, Sym, st_size)))
            break;
    }
    return index;
}

/* Returns the index of the first entry from `index` on that passes the filter, or else the count.
 * Entries for files and sections always pass, and so do those with a bad name. */
static size_t next_symbol(const struct elf_file *elf, const struct elf_symbol_table *table,
                          size_t index, struct symbol_filter filter, uint64_t value_mask)
{
    /* The usual kind of file gets a copy of the loop that tests neither class nor byte order. */
    return !elf->is_32_bit && !elf->big_endian
               ? filter_entries((struct elf_file){0}, *table, index, filter, value_mask)
               : filter_entries(*elf, *table, index, filter, value_mask);
}

struct elf_symbol elf_symbol_at(const struct elf_file *elf, const struct elf_symbol_table *table,
                                size_t index)
{
    struct cursor entry = table->entries;
    cursor_skip(&entry, (uint64_t)index * ELF_SIZE(elf, Sym));
    uint64_t name = ELF_MEMBER(elf, entry, Sym, st_name);
    uint64_t info = ELF_MEMBER(elf, entry, Sym, st_info);
    uint64_t section = ELF_MEMBER(elf, entry, Sym, st_shndx);
    struct elf_symbol symbol = {
        .name = name < cursor_left(&table->names) ? (const char *)table->names.at + name : NULL,
        .value = ELF_MEMBER(elf, entry, Sym, st_value),
        .size = ELF_MEMBER(elf, entry, Sym, st_size),
        .section_number = section < SHN_LORESERVE ? (uint32_t)section : 0,
        .is_undefined = section == SHN_UNDEF,
        .is_absolute = section == SHN_ABS,
        .type = ELF64_ST_TYPE(info),
        .binding = ELF64_ST_BIND(info),
        .visibility = ELF64_ST_VISIBILITY(ELF_MEMBER(elf, entry, Sym, st_other)),
    };
    if (section == SHN_XINDEX)
        symbol.section_number = (uint32_t)cursor_peek(
            table->long_section_numbers, (uint64_t)index * sizeof(Elf32_Word), sizeof(Elf32_Word));
    return symbol;
}

/* The structures are the same in both ELF classes. */
static void read_definitions(struct symbol_versions *versions, struct cursor definition,
                             struct cursor strings)
{
    for (unsigned left = VERSION_HIDDEN; left > 0 && cursor_left(&definition) > 0; left--) {
        uint64_t number = MEMBER(definition, Elf64_Verdef, vd_ndx) % VERSION_HIDDEN;
        struct cursor auxiliary = definition;
        cursor_skip(&auxiliary, MEMBER(definition, Elf64_Verdef, vd_aux));
        uint64_t name = MEMBER(auxiliary, Elf64_Verdaux, vda_name);
        if (number > VER_NDX_GLOBAL && name < cursor_left(&strings)) {
            while (versions->names.count <= number)
                VEC_PUSH(&versions->names) = NULL;
            versions->names.items[number] = (const char *)strings.at + name;
        }
        uint64_t next = MEMBER(definition, Elf64_Verdef, vd_next);
        if (next == 0)
            break;
        cursor_skip(&definition, next);
    }
}

static void read_versions(const struct elf_file *elf, struct symbol_versions *versions)
{
    size_t numbers = elf_find_section(elf, SHT_GNU_versym);
    size_t definitions = numbers ? elf_find_section(elf, SHT_GNU_verdef) : 0;
    struct elf_symbol_table dynamic;
    if (!definitions || !elf_find_symbol_table(elf, SHT_DYNSYM, &dynamic) || dynamic.count == 0)
        return;
    versions->numbers = elf_section_at(elf, numbers).contents;
    read_definitions(versions, elf_section_at(elf, definitions).contents, dynamic.names);
}

/* A version that another file defines is left out. */
static void set_version(const struct symbol_versions *versions, size_t index, struct symbol *symbol)
{
    uint64_t stored =
        cursor_peek(versions->numbers, index * sizeof(Elf64_Versym), sizeof(Elf64_Versym));
    uint64_t number = stored % VERSION_HIDDEN;
    symbol->version = number < versions->names.count ? versions->names.items[number] : NULL;
    symbol->is_hidden_version = symbol->version && (stored & VERSION_HIDDEN);
}

static enum symbol_kind classify(const struct machine *machine, const struct elf_symbol *symbol)
{
    if (symbol->is_undefined)
        return SYMBOL_UNDEFINED;
    switch (symbol->type) {
    case STT_SECTION:
    case STT_FILE:
    case STT_EXPRESSION:
    case STT_SIGNED_EXPRESSION:
        return SYMBOL_MARKER;
    case STT_OBJECT:
    case STT_COMMON:
    case STT_TLS:
        return SYMBOL_DATA;
    default:
        break;
    }
    if (symbol->binding == STB_LOCAL) {
        /* The annobin plug-in marks the code that its notes describe with hidden labels. */
        bool is_note =
            symbol->size == 0 && symbol->type == STT_NOTYPE && symbol->visibility == STV_HIDDEN;
        if (is_note || (machine->is_marker && machine->is_marker(symbol->name)))
            return SYMBOL_MARKER;
    }
    if (symbol->type == STT_NOTYPE)
        return SYMBOL_LABEL;
    return symbol->type == STT_FUNC || symbol->type == machine->function_symbol_type
               ? SYMBOL_FUNCTION
               : SYMBOL_OTHER_TYPED;
}

static const char *track_file(struct file_tracker *tracker, const struct elf_symbol *symbol)
{
    if (symbol->type == STT_FILE) {
        tracker->current = symbol->name;
        tracker->has_several |= tracker->seen_symbol;
        return NULL;
    }
    tracker->seen_symbol = true;
    /* GNU assigns global code to a sole STT_FILE. LLVM gives a global variable no file. */
    bool takes_only_file = !tracker->has_several && symbol->type != STT_OBJECT;
    return symbol->binding == STB_LOCAL || takes_only_file ? tracker->current : NULL;
}

static struct known_section look_up_section(struct section_cache *cache,
                                            const struct symbol_table *table, uint32_t number)
{
    struct known_section *known = &cache->by_number[number % SECTION_CACHE_SIZE];
    if (known->number != number) {
        const struct section *in_source = elf_layout_section(table->source, number);
        *known = (struct known_section){number, in_source, symbol_table_section(table, in_source)};
    }
    return *known;
}

static void follow_descriptor(const struct object *object, struct cursor descriptors,
                              struct symbol *symbol)
{
    cursor_skip(&descriptors, symbol->value);
    uint64_t entry = cursor_u64(&descriptors);
    const struct section *code = object_code_section(object, entry);
    if (descriptors.failed || !code)
        return;
    symbol->section = code;
    symbol->value = entry - code->dwarf_address;
    if (symbol->size == DESCRIPTOR_SIZE) /* Old compilers give the descriptor's size. */
        symbol->size = 0;
}

/* True if each st_value is the symbol's address in the binary, apart from a mode bit, so that a
 * filter on addresses can be applied to it directly. */
static bool values_are_addresses(const struct symbol_table *table)
{
    const struct layout *layout = &table->source->layout;
    uint64_t mask = table->binary->layout.address_mask;
    for (size_t i = 0; i < layout->section_count; i++) {
        const struct section *in_source = &layout->sections[i];
        const struct section *section = symbol_table_section(table, in_source);
        uint64_t base = layout->is_relocatable ? 0 : in_source->address;
        bool wraps = section && (base > mask || section->size > mask - base);
        if (wraps || (section && section->address != base))
            return false;
    }
    return true;
}

/* HWASan puts a tag in the top byte of a variable's symbol. Returns the mask that removes it,
 * unless the file's own addresses use that byte. */
static uint64_t mask_for_tags(const struct layout *layout)
{
    const uint64_t untagged = UINT64_MAX >> 8;
    uint64_t low, high;
    return layout_extent(layout, &low, &high) && low < high && high <= untagged ? untagged
                                                                                : UINT64_MAX;
}

static struct symbol_filter filter_for_values(struct symbol_filter filter, bool has_addresses)
{
    return (struct symbol_filter){filter.name, filter.length, has_addresses ? filter.low : 0,
                                  has_addresses ? filter.high | 1 : UINT64_MAX};
}

static void scan_symbols(const struct symbol_table *table, struct symbol_scan scan)
{
    if (table->count == 0)
        return;
    const struct elf_table *own = (const struct elf_table *)table;
    const struct elf_file *elf = elf_of(table->source);
    struct object *source = table->source;
    struct object *object = table->binary;
    const struct machine *machine = object->machine;
    struct descriptors descriptors = {0};
    if (machine->descriptor_section)
        descriptors =
            (struct descriptors){layout_find_section(&object->layout, machine->descriptor_section),
                                 object_read_section(object, machine->descriptor_section)};

    struct file_tracker files = {0};
    struct section_cache sections = {0};
    bool has_addresses = scan.filter && !descriptors.section && values_are_addresses(table);
    uint64_t value_mask = mask_for_tags(&source->layout);

    for (size_t i = 1; i < table->count; i++) {
        if (scan.filter) {
            size_t next = next_symbol(elf, &own->entries, i,
                                      filter_for_values(*scan.filter, has_addresses), value_mask);
            files.seen_symbol |= next > i;
            if (next == table->count)
                break;
            i = next;
        }
        struct elf_symbol stored = elf_symbol_at(elf, &own->entries, i);
        if (!stored.name) {
            damage_report(&source->damage, ".strtab", 0, "a symbol's name lies outside the table");
            continue;
        }
        struct known_section known = look_up_section(&sections, table, stored.section_number);
        const struct section *in_source = known.in_source;
        if (known.in_binary)
            stored.value &= value_mask;
        uint64_t base = in_source && !source->layout.is_relocatable ? in_source->address : 0;
        struct symbol symbol = {
            .name = in_source && stored.type == STT_SECTION && !*stored.name ? in_source->name
                                                                             : stored.name,
            .file = track_file(&files, &stored),
            .section = known.in_binary,
            .value = (stored.value - base) & object->layout.address_mask,
            .size = stored.size,
            .kind = classify(machine, &stored),
            .is_superseded = table->is_superseded,
        };
        if (own->versions.names.count > 0)
            set_version(&own->versions, i, &symbol);
        if (symbol.kind <= SYMBOL_OTHER_TYPED)
            symbol.value &= ~(uint64_t)machine->mode_bit;
        if (symbol.section && symbol.section == descriptors.section && symbol_names_code(&symbol))
            follow_descriptor(object, descriptors.contents, &symbol);
        scan.visit(scan.context, &symbol);
    }
}

static void close_table(struct symbol_table *table)
{
    struct elf_table *own = (struct elf_table *)table;
    VEC_FREE(&own->versions.names);
    object_close(own->embedded);
    free(own);
}

static void find_entries(struct elf_table *own, uint32_t type, const char *name)
{
    if (!elf_find_symbol_table(elf_of(own->table.source), type, &own->entries))
        damage_report(&own->table.source->damage, name, 0, "bad symbol table");
    own->table.count = own->entries.count;
}

static struct elf_table *open_table(struct object *source, struct object *binary,
                                    enum symbol_table_kind kind)
{
    static const struct symbol_table_methods methods = {.scan = scan_symbols, .close = close_table};
    struct elf_table *own = memory_zeroed(1, sizeof *own);
    own->table = (struct symbol_table){&methods, .source = source, .binary = binary,
                                       .is_in_place = !binary->machine->descriptor_section};
    if (kind != SYMBOLS_VERSIONED)
        find_entries(own, SHT_SYMTAB, ".symtab");
    own->table.is_full = own->table.count > 1;
    if (!own->table.is_full) {
        read_versions(elf_of(source), &own->versions);
        if (kind != SYMBOLS_VERSIONED || own->versions.names.count > 0)
            find_entries(own, SHT_DYNSYM, ".dynsym");
    }
    return own;
}

static struct symbol_table *open_mini_debug_info(struct object *source, struct object *binary)
{
    static const char section[] = ".gnu_debugdata";
    struct cursor packed = object_read_section(source, section);
    if (cursor_left(&packed) == 0)
        return NULL;
    struct object *embedded = object_open_packed(source, packed.at, cursor_left(&packed));
    if (!embedded || embedded->format != &elf_format) {
        damage_report(&source->damage, section, 0, "does not unpack to an object file");
        object_close(embedded);
        return NULL;
    }
    struct elf_table *own = open_table(embedded, binary, SYMBOLS_EMBEDDED);
    own->embedded = embedded;
    return &own->table;
}

struct symbol_table *elf_open_symbols(struct object *source, struct object *binary,
                                      enum symbol_table_kind kind)
{
    return kind == SYMBOLS_EMBEDDED ? open_mini_debug_info(source, binary)
                                    : &open_table(source, binary, kind)->table;
}
