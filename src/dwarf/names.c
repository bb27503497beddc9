#include "dwarf/names.h"

#include "base/arena.h"
#include "base/cursor.h"
#include "dwarf/abbrev.h"
#include "dwarf/die.h"
#include "dwarf/file.h"

#include <dwarf.h>
#include <string.h>

/* Codes registered after DWARF 5, which older copies of <dwarf.h> lack. */
enum {
    LANGUAGE_C17 = 0x2c,
    LANGUAGE_FORTRAN18 = 0x2d,
    LANGUAGE_ASSEMBLY = 0x31,
    LANGUAGE_C23 = 0x3e,
    LANGUAGE_FORTRAN23 = 0x3f,
};

enum { ORIGIN_CHAIN_LIMIT = 100 };

/* In valid DWARF an abstract origin is read again for each inlined call, so only a DIE of abnormal
 * size counts against the limit on rereading. */
enum { LARGEST_ORDINARY_DIE = 4096 };

/* A walk from a DIE along DW_AT_abstract_origin and DW_AT_specification. */
struct chain {
    struct unit *unit;
    uint64_t offset;
    struct die die;
    unsigned length;
    bool is_variable;
    /* GNU would have stopped by now: it follows an abstract origin only as the first link. */
    bool beyond_gnu;
};

static bool names_are_unmangled(uint16_t language)
{
    switch (language) {
    case DW_LANG_C89:
    case DW_LANG_C:
    case DW_LANG_C99:
    case DW_LANG_C11:
    case LANGUAGE_C17:
    case LANGUAGE_C23:
    case DW_LANG_UPC:
    case DW_LANG_Cobol74:
    case DW_LANG_Cobol85:
    case DW_LANG_Fortran77:
    case LANGUAGE_FORTRAN18:
    case LANGUAGE_FORTRAN23:
    case DW_LANG_Pascal83:
    case DW_LANG_PLI:
    case DW_LANG_Mips_Assembler:
    case LANGUAGE_ASSEMBLY:
        return true;
    default:
        return false;
    }
}

static bool follow_link(struct chain *chain, struct scratch *scratch)
{
    bool is_origin = die_has(&chain->die, FIELD_ABSTRACT_ORIGIN);
    enum field link = is_origin ? FIELD_ABSTRACT_ORIGIN : FIELD_SPECIFICATION;
    if (!die_has(&chain->die, link))
        return false;
    if (chain->length > ORIGIN_CHAIN_LIMIT)
        return dwarf_damaged(chain->unit->file, DEBUG_INFO, chain->offset,
                             "the chain of origins is circular or too long");
    chain->beyond_gnu |= is_origin && chain->length > 1;
    chain->unit = unit_follow(chain->unit, chain->die.values[link], &chain->offset, scratch);
    return chain->unit != NULL;
}

/* Reads the next DIE of the chain, starting with the first. */
static bool chain_next(struct chain *chain, struct scratch *scratch)
{
    if (chain->length > 0 && !follow_link(chain, scratch))
        return false;
    chain->length++;
    struct dwarf_file *file = chain->unit->file;
    if (!dwarf_charge(file, DEBUG_INFO, chain->offset, 0))
        return false;
    struct die_reader reader = chain->is_variable
                                   ? unit_detailed_reader(chain->unit, chain->offset, scratch)
                                   : unit_reader(chain->unit, chain->offset, scratch);
    const struct abbrev *abbrev = die_begin(&reader);
    if (abbrev)
        die_read(&reader, abbrev, &chain->die);
    if (reader.cursor.failed)
        return dwarf_damaged(file, DEBUG_INFO, chain->offset, "bad entry");
    uint64_t size = cursor_offset(&reader.cursor) - chain->offset;
    if (size > LARGEST_ORDINARY_DIE)
        dwarf_charge(file, DEBUG_INFO, chain->offset, size);
    return abbrev != NULL;
}

/* gcc stores very short names in the DIE itself, and we copy those. After a large batch the pages
 * of .debug_info are released, and printing such a name in place would fault them in again. */
static const char *read_name(const struct chain *chain, enum field field, struct scratch *scratch)
{
    enum { SHORT_NAME_SIZE = 8 };
    const char *name = unit_string_field(chain->unit, &chain->die, field);
    if (!name || chain->die.values[field].form != DW_FORM_string)
        return name;
    size_t size = strnlen(name, SHORT_NAME_SIZE) + 1;
    return size <= SHORT_NAME_SIZE
               ? arena_copy(dwarf_arena(chain->unit->file, scratch), name, size, 1)
               : name;
}

struct function_name names_read(struct unit *unit, uint64_t die_offset, struct scratch *scratch)
{
    struct function_name plain = {0};
    for (struct chain chain = {.unit = unit, .offset = die_offset}; chain_next(&chain, scratch);) {
        const char *linkage = read_name(&chain, FIELD_LINKAGE_NAME, scratch);
        if (linkage)
            return (struct function_name){linkage, !chain.beyond_gnu};
        if (!plain.text) {
            plain.text = read_name(&chain, FIELD_NAME, scratch);
            plain.overrides_symbol =
                plain.text && !chain.beyond_gnu && names_are_unmangled(chain.unit->language);
        }
    }
    return plain;
}

static void read_variable_fields(const struct chain *chain, struct declaration *found,
                                 struct scratch *scratch)
{
    if (!found->linkage_name)
        found->linkage_name = read_name(chain, FIELD_LINKAGE_NAME, scratch);
    if (!found->type_unit && die_has(&chain->die, FIELD_TYPE))
        found->type_unit =
            unit_follow(chain->unit, chain->die.values[FIELD_TYPE], &found->type_offset, scratch);
}

struct declaration names_read_declaration(struct unit *unit, uint64_t die_offset,
                                          enum declared what, struct scratch *scratch)
{
    struct declaration found = {0};
    struct chain chain = {
        .unit = unit, .offset = die_offset, .is_variable = what == DECLARED_VARIABLE};
    while (chain_next(&chain, scratch)) {
        const struct die *die = &chain.die;
        if (!found.name)
            found.name = read_name(&chain, FIELD_NAME, scratch);
        if (found.line == 0)
            found.line = (uint32_t)die_number(die, FIELD_DECL_LINE);
        if (!found.file_unit && die_has(die, FIELD_DECL_FILE)) {
            found.file_unit = chain.unit;
            found.file = (uint32_t)die_number(die, FIELD_DECL_FILE);
            found.file_is_local = chain.unit == unit;
        }
        if (chain.is_variable) {
            read_variable_fields(&chain, &found, scratch);
        } else if (chain.length == 1 && die_has(die, FIELD_LOW_PC) &&
                   unit_address(unit, die->values[FIELD_LOW_PC], &found.low_pc)) {
            found.has_low_pc = true;
            found.low_pc = unit_convert_address(unit, found.low_pc);
        }
    }
    return found;
}
