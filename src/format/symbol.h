/* A symbol, and a table of them, in the same terms for every format. */
#ifndef FORMAT_SYMBOL_H
#define FORMAT_SYMBOL_H

#include "base/c_string.h"
#include "base/layout.h"
#include "base/vec.h"

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>
#include <sys/param.h>

/* The first three can name code, in this order of preference. */
enum symbol_kind {
    SYMBOL_FUNCTION,
    SYMBOL_OTHER_TYPED,
    SYMBOL_LABEL,
    SYMBOL_DATA,
    SYMBOL_MARKER, /* for a file, a section or an instruction set */
    SYMBOL_UNDEFINED,
};

struct symbol {
    const char *name;
    const char *file;              /* from STT_FILE, or NULL */
    const struct section *section; /* NULL unless it is in an allocated one */
    uint64_t value;                /* an offset in the section, if there is one */
    uint64_t size;                 /* 0 if unknown */
    enum symbol_kind kind;
    bool is_superseded;     /* A debug file's full table is used for code instead. */
    bool is_hidden_version; /* It is name@VERSION, so any name@@VERSION is preferred. */
    const char *version;    /* from .gnu.version, or NULL. Other tables put it in the name. */
};

typedef VEC(struct symbol) symbol_vec;

static inline bool symbol_names_code(const struct symbol *symbol)
{
    return symbol->kind <= SYMBOL_LABEL;
}

/* Only for a symbol that has a section. */
static inline uint64_t symbol_flat_address(const struct symbol *symbol)
{
    return symbol->section->flat_address + symbol->value;
}

/* True if the symbol has a size, and ends at or before this offset in its section. */
static inline bool symbol_ends_before(const struct symbol *symbol, uint64_t offset)
{
    return symbol->size != 0 && offset - symbol->value >= symbol->size;
}

/* Returns how many bytes of its section the symbol covers. One without a size covers a byte. */
static inline uint64_t symbol_extent(const struct symbol *symbol)
{
    const struct section *section = symbol->section;
    if (!section || symbol->value >= section->size)
        return 0;
    return MIN(MAX(symbol->size, 1), section->size - symbol->value);
}

/* Returns the length of a name without its version. */
static inline size_t symbol_name_length(const struct layout *layout, const char *name)
{
    return (size_t)(strchrnul(name, layout->conventions.has_symbol_versions ? '@' : '\0') - name);
}

/* Where a symbol starts, for measuring distances. In a linked file that is its address, as the next
 * symbol may be in another section. */
static inline uint64_t symbol_start(const struct layout *layout, const struct symbol *symbol)
{
    const struct section *section = symbol->section;
    if (!section)
        return symbol->value;
    if (layout->is_relocatable)
        return symbol_flat_address(symbol);
    return (section->address + symbol->value) & layout->address_mask;
}

/* Whether a symbol's start limits the size of the symbol before it, as the kernel measures
 * sizes. */
enum bound_kind {
    BOUND_FUNCTION, /* kallsyms lists it, so no size extends past it. */
    BOUND_OTHER,
    BOUND_NONE,
};

/* True for the functions that kallsyms leaves out: linkers' stubs, and the EFI loader. */
static inline bool kallsyms_omits(const char *name)
{
    return starts_with(name, "__efistub_") || starts_with(name, ".L") || starts_with(name, "$") ||
           ends_with(name, "_veneer") || ends_with(name, "_from_arm") ||
           ends_with(name, "_from_thumb") || (starts_with(name, "__") && strstr(name, "Thunk_")) ||
           strstr(name, ".long_branch.") || strstr(name, ".plt_branch.");
}

static inline enum bound_kind symbol_bound_kind(const struct symbol *symbol)
{
    if (symbol->kind >= SYMBOL_MARKER || !symbol->section)
        return BOUND_NONE;
    return symbol->kind == SYMBOL_FUNCTION && !kallsyms_omits(symbol->name) ? BOUND_FUNCTION
                                                                            : BOUND_OTHER;
}

/* The symbol lasts only for the call, but its strings as long as the file. */
typedef void symbol_visitor(void *context, const struct symbol *symbol);

/* A quick test, for a scan that wants few symbols. */
struct symbol_filter {
    const char *name;   /* The symbol's name is this, apart from a version. */
    size_t length;      /* of that name, or 0 for any */
    uint64_t low, high; /* It starts at or below `high`, and ends at or above `low`. */
};

/* The visitor may get symbols that the filter rules out, and may narrow the filter as it goes. */
struct symbol_scan {
    symbol_visitor *visit;
    void *context;
    const struct symbol_filter *filter; /* or NULL */
};

/* Returns false to end the search. */
typedef bool namesake_visitor(void *context, const struct symbol *symbol);

enum symbol_table_kind {
    SYMBOLS_MAIN,      /* the full table, or else the exported symbols */
    SYMBOLS_VERSIONED, /* for names alone: some linkers leave versions out of a full table */
    SYMBOLS_EMBEDDED,  /* what a stripped file keeps of its full table, as MiniDebugInfo does */
};

struct object;

/* One table, which is read in place. It is the first member of the format's own state. */
struct symbol_table {
    const struct symbol_table_methods *methods;
    struct object *source; /* the file that has the table: `binary`, or its debug file */
    struct object *binary; /* whose sections the symbols are given in */
    size_t count;          /* an upper bound, or 0 if unknown */
    bool is_in_place;      /* A scan reads only mapped bytes, so it can run in the background. */
    bool is_full;          /* It has more than what a dynamic linker needs. */
    bool is_superseded;    /* The caller may set this, and the symbols inherit it. */
};

struct symbol_table_methods {
    /* Visits the symbols in order. The caller must hold objects_lock. */
    void (*scan)(const struct symbol_table *table, struct symbol_scan scan);

    /* Only a saved index has these two, which return false on damage. `visit_named` visits the
     * symbols, versioned ones too, whose stored or demangled name may be `name`. `find_bound` finds
     * whether a symbol of that kind starts from `low` to `high`, inclusive. */
    bool (*visit_named)(const struct symbol_table *table, const char *name, size_t length,
                        bool is_demangled, namesake_visitor *visit, void *context);
    bool (*find_bound)(const struct symbol_table *table, enum bound_kind kind, uint64_t low,
                       uint64_t high, bool *is_found);

    void (*close)(struct symbol_table *table);
};

/* Accepts NULL. */
static inline void symbol_table_close(struct symbol_table *table)
{
    if (table)
        table->methods->close(table);
}

#endif
