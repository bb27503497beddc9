#include "object/symbol_table.h"

#include "object/contents.h"
#include "object/headers.h"
#include "object/libbfd.h"

#include <ctype.h>
#include <elf.h>

enum { DESCRIPTOR_SIZE = 24 };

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

/* Mapping symbols mark changes of instruction set. Relaxing linkers also need local labels. */
static bool is_machine_marker(uint16_t machine, const char *name)
{
    switch (machine) {
    case EM_ARM:
    case EM_AARCH64:
    case EM_CSKY:
        return name[0] == '$' && islower((unsigned char)name[1]) && (!name[2] || name[2] == '.');
    case EM_RISCV:
        return startswith(name, "$x") || startswith(name, "$d") || startswith(name, ".L") || !*name;
    case EM_LOONGARCH:
        return startswith(name, ".L");
    default:
        return false;
    }
}

/* bfd_is_und_section would know only the linked-in libbfd's section. */
static bool is_undefined(const asymbol *symbol)
{
    return !symbol->section->owner && strcmp(symbol->section->name, BFD_UND_SECTION_NAME) == 0;
}

static enum symbol_kind classify(const struct object *object, const asymbol *symbol,
                                 struct elf_symbol_details details)
{
    if (is_undefined(symbol))
        return SYMBOL_UNDEFINED;
    if (symbol->flags & (BSF_SECTION_SYM | BSF_FILE | BSF_RELC | BSF_SRELC))
        return SYMBOL_MARKER;
    if (symbol->flags & (BSF_OBJECT | BSF_THREAD_LOCAL))
        return SYMBOL_DATA;
    if (symbol->flags & BSF_LOCAL) {
        /* The annobin plug-in strews code with such labels. */
        bool is_note =
            details.size == 0 && details.type == STT_NOTYPE && details.visibility == STV_HIDDEN;
        if (is_note || is_machine_marker(object->elf_machine, symbol->name))
            return SYMBOL_MARKER;
    }
    if (symbol->flags & BSF_FUNCTION)
        return SYMBOL_FUNCTION;
    return details.type == STT_NOTYPE ? SYMBOL_LABEL : SYMBOL_OTHER_TYPED;
}

static const char *track_file(struct file_tracker *tracker, const asymbol *symbol)
{
    if (symbol->flags & BSF_FILE) {
        tracker->current = symbol->name;
        tracker->several |= tracker->seen_symbol;
        return NULL;
    }
    tracker->seen_symbol = true;
    return (symbol->flags & BSF_LOCAL) || !tracker->several ? tracker->current : NULL;
}

static const struct section *section_of(const struct object *source, const struct object *object,
                                        const asymbol *symbol)
{
    /* BFD's sections for absolute, common and undefined symbols have no user data. */
    const struct section *section = bfd_section_userdata(symbol->section);
    if (section && source != object)
        section = object_match_section(object, section);
    return section && section->is_allocated ? section : NULL;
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

void symbol_table_read(struct object *source, struct object *object, symbol_vec *symbols)
{
    object_load_bfd_symbols(source);
    struct cursor raw = source->is_elf ? headers_elf_symbols(source, source->symbols_are_dynamic)
                                       : cursor_make(NULL, 0, 0, false);
    struct descriptors descriptors = {0};
    if (object->elf_machine == EM_PPC64)
        descriptors = (struct descriptors){object_find_section(object, ".opd"),
                                           contents_cursor(object, ".opd")};
    bool low_bit_is_mode = object->elf_machine == EM_ARM || object->elf_machine == EM_MIPS;
    struct file_tracker files = {0};

    VEC_RESERVE(symbols, symbols->count + (size_t)source->bfd_symbol_count);
    for (long i = 0; i < source->bfd_symbol_count; i++) {
        const asymbol *original = source->bfd_symbols[i];
        struct elf_symbol_details details = headers_next_elf_symbol(source, &raw);
        if (!original->name)
            continue;
        struct symbol symbol = {
            .name = original->name,
            .file = track_file(&files, original),
            .section = section_of(source, object, original),
            .value = original->value & object->address_mask,
            .size = details.size,
            .kind = classify(object, original, details),
        };
        if (low_bit_is_mode && symbol.kind <= SYMBOL_OTHER_TYPED)
            symbol.value &= ~UINT64_C(1);
        if (symbol.section && symbol.section == descriptors.section && symbol_names_code(&symbol))
            follow_descriptor(object, descriptors.contents, &symbol);
        VEC_PUSH(symbols) = symbol;
    }
}
