#include "object/symbol_table.h"

#include "base/cursor.h"
#include "base/log.h"
#include "machine/machine.h"
#include "object/contents.h"

#include <elf.h>
#include <string.h>

enum { DESCRIPTOR_SIZE = 24 };

/* GNU's assembler stores relocation expressions as symbols of these types. */
enum { STT_EXPRESSION = 8, STT_SIGNED_EXPRESSION = 9 };

/* The function descriptors of ppc64's ELFv1 ABI. Each starts with the address of the code. */
struct descriptors {
    const struct section *section;
    struct cursor contents;
};

/* Which STT_FILE a symbol belongs to. */
struct file_tracker {
    const char *current;
    bool seen_symbol;
    bool several; /* Globals follow all the locals, so then their file is unknown. */
};

enum { SECTION_CACHE_SIZE = 64 };

/* Asking libbfd for each symbol's section would take longer than reading the symbol. */
struct section_cache {
    struct known_section {
        uint32_t number;
        const struct section *home;      /* in the file that has the table */
        const struct section *allocated; /* in the file that the table describes */
    } by_number[SECTION_CACHE_SIZE];
};

static enum symbol_kind classify_elf_symbol(const struct machine *machine,
                                            const struct elf_symbol *symbol)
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
        tracker->several |= tracker->seen_symbol;
        return NULL;
    }
    tracker->seen_symbol = true;
    return symbol->binding == STB_LOCAL || !tracker->several ? tracker->current : NULL;
}

/* Returns the allocated section of `object` that a section of `source` stands for, or NULL. */
static const struct section *allocated_section(const struct object *source,
                                               const struct object *object,
                                               const struct section *section)
{
    if (section && source != object)
        section = object_match_section(object, source, section);
    return section && section->is_allocated ? section : NULL;
}

static struct known_section look_up_section(struct section_cache *cache,
                                            const struct symbol_table *table, uint32_t number)
{
    struct known_section *known = &cache->by_number[number % SECTION_CACHE_SIZE];
    if (known->number != number) {
        const struct section *home = elf_layout_section(table->source, number);
        *known = (struct known_section){number, home,
                                        allocated_section(table->source, table->object, home)};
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
    symbol->value = entry - object_dwarf_address(object, code);
    if (symbol->size == DESCRIPTOR_SIZE) /* Old compilers give the descriptor's size. */
        symbol->size = 0;
}

/* True if each stored value is the symbol's address in the object, but for its low bit. */
static bool values_are_addresses(const struct symbol_table *table)
{
    const struct layout *layout = &table->source->layout;
    uint64_t mask = table->object->layout.address_mask;
    for (size_t i = 0; i < layout->section_count; i++) {
        const struct section *home = &layout->sections[i];
        const struct section *section = allocated_section(table->source, table->object, home);
        uint64_t base = layout->is_relocatable ? 0 : home->address;
        bool wraps = section && (base > mask || section->size > mask - base);
        if (wraps || (section && section->address != base))
            return false;
    }
    return true;
}

static struct elf_symbol_filter filter_for_values(struct elf_symbol_filter filter,
                                                  bool has_addresses)
{
    return (struct elf_symbol_filter){filter.initial, has_addresses ? filter.low : 0,
                                      has_addresses ? filter.high | 1 : UINT64_MAX};
}

static void scan_elf_symbols(const struct symbol_table *table, struct symbol_scan scan)
{
    struct object *source = table->source;
    struct object *object = table->object;
    const struct machine *machine = object->machine;
    struct descriptors descriptors = {0};
    if (machine->descriptor_section)
        descriptors =
            (struct descriptors){layout_find_section(&object->layout, machine->descriptor_section),
                                 contents_cursor(object, machine->descriptor_section)};

    struct file_tracker files = {0};
    struct section_cache sections = {0};
    bool has_addresses = scan.filter && !descriptors.section && values_are_addresses(table);

    for (size_t i = 1; i < table->count; i++) {
        if (scan.filter) {
            size_t next = elf_next_symbol(source, &table->elf, i,
                                          filter_for_values(*scan.filter, has_addresses));
            files.seen_symbol |= next > i;
            if (next == table->count)
                break;
            i = next;
        }
        struct elf_symbol stored = elf_symbol_at(source, &table->elf, i);
        if (!stored.name) {
            damage_report(&source->damage, ".strtab", 0, "a symbol's name lies outside the table");
            continue;
        }
        struct known_section known = look_up_section(&sections, table, stored.section_number);
        const struct section *home = known.home;
        uint64_t base = home && !source->layout.is_relocatable ? home->address : 0;
        struct symbol symbol = {
            .name = home && stored.type == STT_SECTION && !*stored.name ? home->name : stored.name,
            .file = track_file(&files, &stored),
            .section = known.allocated,
            .value = (stored.value - base) & object->layout.address_mask,
            .size = stored.size,
            .kind = classify_elf_symbol(machine, &stored),
            .is_superseded = table->is_superseded,
        };
        if (table->versions.names.count > 0) {
            struct symbol_version version = symbol_versions_at(&table->versions, i);
            symbol.version = version.name;
            symbol.is_hidden_version = version.is_hidden;
        }
        if (symbol.kind <= SYMBOL_OTHER_TYPED)
            symbol.value &= ~(uint64_t)machine->mode_bit;
        if (symbol.section && symbol.section == descriptors.section && symbol_names_code(&symbol))
            follow_descriptor(object, descriptors.contents, &symbol);
        scan.visit(scan.context, &symbol);
    }
}

static enum symbol_kind classify_bfd_symbol(const asymbol *symbol)
{
    /* bfd_is_und_section would know only the linked-in libbfd's section. */
    if (!symbol->section->owner && strcmp(symbol->section->name, BFD_UND_SECTION_NAME) == 0)
        return SYMBOL_UNDEFINED;
    if (symbol->flags & (BSF_SECTION_SYM | BSF_FILE))
        return SYMBOL_MARKER;
    if (symbol->flags & (BSF_OBJECT | BSF_THREAD_LOCAL))
        return SYMBOL_DATA;
    return symbol->flags & BSF_FUNCTION ? SYMBOL_FUNCTION : SYMBOL_LABEL;
}

static void scan_bfd_symbols(const struct symbol_table *table, struct symbol_scan scan)
{
    const struct object *source = table->source;
    const struct object *object = table->object;
    for (size_t i = 0; i < source->bfd_symbol_count; i++) {
        const asymbol *stored = source->bfd_symbols[i];
        if (!stored->name)
            continue;
        struct symbol symbol = {
            .name = stored->name,
            /* BFD's sections for absolute, common and undefined symbols have no user data. */
            .section = allocated_section(source, object, bfd_section_userdata(stored->section)),
            .value = stored->value & object->layout.address_mask,
            .kind = classify_bfd_symbol(stored),
            .is_superseded = table->is_superseded,
        };
        scan.visit(scan.context, &symbol);
    }
}

void symbol_table_scan(const struct symbol_table *table, struct symbol_scan scan)
{
    if (table->count == 0)
        return;
    if (table->source->layout.is_elf)
        scan_elf_symbols(table, scan);
    else
        scan_bfd_symbols(table, scan);
}

/* libbfd would copy each ELF symbol twice and lose its size, so we read those ourselves. */
static void find_elf_table(struct symbol_table *table, uint32_t type, const char *name)
{
    if (!elf_find_symbol_table(table->source, type, &table->elf))
        damage_report(&table->source->damage, name, 0, "bad symbol table");
    table->count = table->elf.count;
}

void symbol_table_open(struct symbol_table *table, struct object *source, struct object *object)
{
    *table = (struct symbol_table){.source = source, .object = object};
    if (!source->layout.is_elf) {
        object_load_bfd_symbols(source);
        table->count = source->bfd_symbol_count;
        table->is_full = table->count > 0;
        return;
    }
    find_elf_table(table, SHT_SYMTAB, ".symtab");
    table->is_full = table->count > 1;
    if (!table->is_full) {
        find_elf_table(table, SHT_DYNSYM, ".dynsym");
        symbol_versions_read(source, &table->versions);
    }
}

void symbol_table_open_versioned(struct symbol_table *table, struct object *object)
{
    *table = (struct symbol_table){.source = object, .object = object};
    if (object->layout.is_elf)
        symbol_versions_read(object, &table->versions);
    if (table->versions.names.count > 0)
        find_elf_table(table, SHT_DYNSYM, ".dynsym");
}

void symbol_table_close(struct symbol_table *table)
{
    symbol_versions_free(&table->versions);
}
