#include "cli/request.h"

#include "cli/diag.h"

#include <inttypes.h>

void translator_init(struct translator *translator, const struct options *options,
                     struct module *module)
{
    const struct layout *layout = module_layout(module);
    const char *path = module_path(module);
    *translator = (struct translator){
        .module = module,
        .layout = layout,
        .return_addresses = options->return_addresses,
        .has_load_address = options->has_load_address,
        .load_address = options->load_address,
        .load_base = options->has_load_address ? layout->load_base : 0,
        .symbol_warnings.is_unlimited = options->explain,
    };
    if (options->section) {
        translator->section = layout_find_section(layout, options->section);
        if (!translator->section)
            diag_fatal("%s: cannot find section %s", path, options->section);
    }
    if (options->has_load_address && !layout->has_load_base)
        diag_fatal("%s: --load-address needs a linked file; for an object or a module, give "
                   "symbol+offset, or -j and offsets in a section",
                   path);
    if (options->load_address > layout->address_mask)
        diag_fatal("%s: --load-address 0x%" PRIx64 " is too large for a 32-bit file", path,
                   options->load_address);
}

void translator_free(struct translator *translator)
{
    symbol_warnings_free(&translator->symbol_warnings);
}

static uint64_t to_run_time(const struct translator *translator, uint64_t address)
{
    return (address - translator->load_base + translator->load_address) &
           translator->layout->address_mask;
}

static uint64_t step_back(const struct translator *translator, uint64_t address)
{
    return translator->return_addresses ? distance_to_call(translator->layout, address) : 0;
}

static struct location translate_address(const struct translator *translator, uint64_t address,
                                         struct request *request)
{
    const struct layout *layout = translator->layout;
    /* GNU prints only the low half for any 32-bit file, but ignores the high half only in ELF. */
    request->address = layout->is_elf ? address & layout->address_mask : address;
    request->has_address = true;
    uint64_t back = step_back(translator, address);
    if (request->address < back || request->address - back < translator->load_address)
        return (struct location){0};
    uint64_t value = request->address - back - translator->load_address + translator->load_base;
    if (value < translator->load_base)
        return (struct location){0};
    return translator->section ? location_in_section(translator->section, value)
                               : location_of_address(value);
}

/* Like a symbol's address, this one is independent of -j and --load-address. */
static struct location translate_file_address(const struct translator *translator, uint64_t address,
                                              struct request *request)
{
    if (translator->layout->is_relocatable)
        return translate_address(translator, address, request);
    address &= translator->layout->address_mask;
    request->address = to_run_time(translator, address);
    request->has_address = true;
    return location_of_address(address - step_back(translator, address));
}

static bool choose_symbol(const struct translator *translator, struct query query,
                          struct symbol_choice *choice)
{
    struct symbol_query wanted = {query.word, query.number, query.size,
                                  translator->return_addresses};
    char *end = query.word + query.word_length;
    char following = *end;
    *end = '\0';
    bool found = module_choose_symbol(translator->module, &wanted, choice);
    *end = following;
    return found;
}

bool translator_find_symbol(const struct translator *translator, struct query query,
                            struct module_symbol *symbol)
{
    struct symbol_choice choice;
    if (!choose_symbol(translator, query, &choice))
        return false;
    *symbol = choice.symbol;
    return true;
}

static struct location translate_symbol(struct translator *translator, struct query query,
                                        struct request *request)
{
    const struct layout *layout = translator->layout;
    struct symbol_choice choice;
    if (!choose_symbol(translator, query, &choice))
        return (struct location){0};
    symbol_warnings_give(&translator->symbol_warnings, translator->module, query, &choice);
    uint64_t address = (choice.symbol.address + query.number) & layout->address_mask;
    request->address = to_run_time(translator, address);
    request->has_address = true;
    uint64_t back = choice.is_return_address ? distance_to_call(layout, address) : 0;
    return location_from_symbol(layout, &choice.symbol, address - back);
}

struct location translate_line(struct translator *translator, struct line line,
                               struct request *request)
{
    *request = (struct request){.line = line};
    struct query query = query_parse(line);
    if (query.kind == QUERY_ADDRESS)
        return translate_address(translator, query.number, request);
    if (query.kind == QUERY_FILE_ADDRESS)
        return translate_file_address(translator, query.number, request);
    if (query.kind == QUERY_SYMBOL)
        return translate_symbol(translator, query, request);
    if (query.kind == QUERY_BINARY && !translator->warned_of_binary) {
        translator->warned_of_binary = true;
        diag_print("warning: the input has NUL bytes; if it is UTF-16, convert it with: "
                   "iconv -f UTF-16 -t UTF-8");
    }
    return (struct location){0};
}

struct location translate_row(const struct translator *translator, struct place row,
                              struct request *request)
{
    if (translator->section && translator->section != row.section)
        return (struct location){0};
    *request = (struct request){
        .address = translator->section ? row.offset
                                       : to_run_time(translator, row.section->address + row.offset),
        .has_address = true,
    };
    return location_in_section(row.section, row.offset);
}
