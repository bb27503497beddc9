#include "cli/request.h"

#include "object/headers.h"

#include <elf.h>
#include <inttypes.h>

/* A jump and its delay slot. */
enum { MIPS_CALL_SIZE = 8 };

void translator_init(struct translator *translator, const struct options *options,
                     const struct object *object)
{
    *translator = (struct translator){
        .object = object,
        .return_addresses = options->return_addresses,
        .has_load_address = options->has_load_address,
        .load_address = options->load_address,
    };
    if (options->section) {
        translator->section = object_find_section(object, options->section);
        if (!translator->section)
            diag_fatal("%s: cannot find section %s", object->path, options->section);
    }
    if (options->has_load_address && !headers_load_base(object, &translator->load_base))
        diag_fatal("%s: --load-address needs a linked file; for an object or a module, give "
                   "symbol+offset, or -j and offsets in a section",
                   object->path);
    if (options->load_address > object->address_mask)
        diag_fatal("%s: --load-address 0x%" PRIx64 " is too large for a 32-bit file", object->path,
                   options->load_address);
}

static uint64_t to_run_time(const struct translator *translator, uint64_t address)
{
    return (address - translator->load_base + translator->load_address) &
           translator->object->address_mask;
}

/* Returns how far a return address is past the last byte of its call that has the call's line. */
static uint64_t distance_to_call(const struct translator *translator, uint64_t address)
{
    if (!translator->return_addresses)
        return 0;
    uint16_t machine = translator->object->elf_machine;
    if (machine == EM_MIPS && address % 2 == 0)
        return MIPS_CALL_SIZE;
    /* There the low bit says which instruction set to return to. */
    return machine == EM_ARM || machine == EM_MIPS ? 1 + address % 2 : 1;
}

static struct target translate_address(const struct translator *translator, uint64_t address,
                                       struct request *request)
{
    const struct object *object = translator->object;
    /* GNU prints only the low half for any 32-bit file, but ignores the high half only in ELF. */
    request->address = object->is_elf ? address & object->address_mask : address;
    request->has_address = true;
    uint64_t back = distance_to_call(translator, address);
    if (request->address < back || request->address - back < translator->load_address)
        return (struct target){0};
    uint64_t value = request->address - back - translator->load_address + translator->load_base;
    if (value < translator->load_base)
        return (struct target){0};
    return (struct target){translator->section ? TARGET_OFFSET : TARGET_ADDRESS, value,
                           translator->section};
}

const struct symbol *translator_find_symbol(const struct translator *translator, struct query query)
{
    char *end = query.word + query.word_length;
    char following = *end;
    *end = '\0';
    const struct symbol *symbol = symbols_named(translator->symbols, query.word);
    *end = following;
    return symbol;
}

static struct target translate_symbol(const struct translator *translator, struct query query,
                                      struct request *request)
{
    const struct symbol *symbol = translator_find_symbol(translator, query);
    if (!symbol)
        return (struct target){0};
    const struct object *object = translator->object;
    const struct section *section = symbol->section;
    uint64_t start = section ? section->address : 0;
    uint64_t address = (start + symbol->value + query.number) & object->address_mask;
    request->address = to_run_time(translator, address);
    request->has_address = true;

    address -= distance_to_call(translator, address);
    if (section && address - start < section->size)
        return (struct target){TARGET_OFFSET, address - start, section};
    /* Outside its section, the sum means something only in a linked file. */
    bool is_imported = symbol->kind == SYMBOL_UNDEFINED && symbol->value == 0;
    if (object->is_relocatable || is_imported)
        return (struct target){0};
    return (struct target){TARGET_ADDRESS, address, NULL};
}

struct target translate_line(struct translator *translator, struct line line,
                             struct request *request)
{
    *request = (struct request){.line = line};
    struct query query = query_parse(line);
    if (query.kind == QUERY_ADDRESS)
        return translate_address(translator, query.number, request);
    if (query.kind == QUERY_SYMBOL)
        return translate_symbol(translator, query, request);
    if (query.kind == QUERY_BINARY && !translator->warned_of_binary) {
        translator->warned_of_binary = true;
        diag_print("warning: the input has NUL bytes; if it is UTF-16, convert it with: "
                   "iconv -f UTF-16 -t UTF-8");
    }
    return (struct target){0};
}

struct target translate_row(const struct translator *translator, uint64_t dwarf_address,
                            struct request *request)
{
    const struct section *section = object_code_section(translator->object, dwarf_address);
    if (!section || (translator->section && translator->section != section))
        return (struct target){0};
    uint64_t offset = dwarf_address - object_dwarf_address(translator->object, section);
    *request = (struct request){
        .address =
            translator->section ? offset : to_run_time(translator, section->address + offset),
        .has_address = true,
    };
    return (struct target){TARGET_OFFSET, offset, section};
}
