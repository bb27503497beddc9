/* Abbreviations, compiled into short programs that read the attributes we use and skip the rest. */
#ifndef DWARF_ABBREV_H
#define DWARF_ABBREV_H

#include "base/compiler.h"
#include "base/sort.h"
#include "dwarf/file.h"
#include "dwarf/form.h"
#include "dwarf/scratch.h"

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* The attributes that we use. Synonyms share a field. */
enum field {
    FIELD_IGNORED,
    FIELD_SIBLING,
    FIELD_NAME,
    FIELD_LINKAGE_NAME,
    FIELD_LOW_PC,
    FIELD_HIGH_PC,
    FIELD_RANGES,
    FIELD_ABSTRACT_ORIGIN,
    FIELD_SPECIFICATION,
    FIELD_CALL_FILE,
    FIELD_CALL_LINE,
    FIELD_CALL_COLUMN,
    FIELD_DECL_FILE,
    FIELD_DECL_LINE,
    FIELD_STMT_LIST,
    FIELD_COMP_DIR,
    FIELD_LANGUAGE,
    FIELD_STR_OFFSETS_BASE,
    FIELD_ADDR_BASE,
    FIELD_RNGLISTS_BASE,
    FIELD_GNU_RANGES_BASE,
    FIELD_DWO_NAME,
    FIELD_DWO_ID,
    FIELD_LOCATION, /* only where it is an expression */
    /* These are read only with a detailed table. */
    FIELD_TYPE,
    FIELD_BYTE_SIZE,
    FIELD_ELEMENT_COUNT,
    FIELD_LOWER_BOUND,
    FIELD_UPPER_BOUND,
    FIELD_COUNT,
};

/* The classes of tag that the reader tells apart. */
enum die_kind {
    DIE_OTHER,
    DIE_CODE_UNIT,   /* a compile or skeleton unit */
    DIE_SHARED_UNIT, /* a partial or type unit */
    DIE_NAMESPACE,   /* anything whose children are commonly definitions */
    DIE_FUNCTION,
    DIE_INLINED,
    /* Only a detailed table tells these from DIE_OTHER. */
    DIE_ARRAY_TYPE,
    DIE_SUBRANGE_TYPE,
    DIE_POINTER_TYPE,
};

/* Skips `gap` bytes, then reads one attribute. */
struct abbrev_step {
    uint32_t implicit_value;
    uint16_t gap;
    uint16_t form;
    uint8_t field;
    int8_t size; /* as from form_size */
};

enum { ABBREV_VARIES = UINT16_MAX };

struct abbrev {
    uint32_t first_step;
    uint16_t step_count;
    uint16_t last_gap;   /* after the last step */
    uint16_t size;       /* of all the attributes, or ABBREV_VARIES */
    uint16_t sibling_at; /* where a four-byte DW_AT_sibling lies, or ABBREV_VARIES */
    uint8_t kind;
    bool has_children;
    bool has_code;     /* It has a FIELD_LOW_PC or FIELD_RANGES step. */
    bool has_location; /* a variable with a FIELD_LOCATION step */
};

/* Never true unless the file reads call sites. A call site's FIELD_LOW_PC is its return address. */
static inline bool abbrev_is_call_site(const struct abbrev *abbrev)
{
    return abbrev->kind == DIE_OTHER && abbrev->has_code;
}

struct abbrev_table {
    const struct abbrev *abbrevs;
    const struct abbrev_step *steps;
    size_t count;
    const struct keyed *codes; /* sorted; NULL in the usual case that they run 1, 2, 3... */
};

/* Returns the table at `offset`, compiled once for all its units. Damage cuts it short. */
const struct abbrev_table *abbrev_table_get(struct dwarf_file *file, uint64_t offset,
                                            struct encoding encoding, struct scratch *scratch);

/* Returns a detailed table, which reads the fields of every kind of DIE, variables and types
 * included. It is too slow to scan a unit with. */
const struct abbrev_table *abbrev_table_get_detailed(struct dwarf_file *file, uint64_t offset,
                                                     struct encoding encoding,
                                                     struct scratch *scratch);

/* Compiles only the first abbreviation. The result is a view of the scratch. */
struct abbrev_table abbrev_table_peek(struct dwarf_file *file, uint64_t offset,
                                      struct encoding encoding, struct scratch *scratch);

ALWAYS_INLINE const struct abbrev *abbrev_find(const struct abbrev_table *table, uint64_t code)
{
    if (__builtin_expect(!table->codes, 1))
        return code - 1 < table->count ? &table->abbrevs[code - 1] : NULL;
    size_t index = search_keyed(table->codes, table->count, code);
    if (index == table->count || table->codes[index].key != code)
        return NULL;
    return &table->abbrevs[table->codes[index].value];
}

#endif
