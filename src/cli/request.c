#include "cli/request.h"

#include "cli/diag.h"
#include "symbolize/return_address.h"

#include <inttypes.h>

void translator_init(struct translator *translator, const struct options *options,
                     const struct files *files)
{
    static const struct layout no_layout = {.address_mask = UINT64_MAX};
    struct module *module = files->main;
    const struct layout *layout = module ? module_layout(module) : &no_layout;
    const char *path = module ? module_path(module) : "";
    *translator = (struct translator){
        .files = files,
        .file_offsets = options->file_offsets,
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

void translator_forget_requests(struct translator *translator)
{
    arena_free(&translator->arena);
}

void translator_free(struct translator *translator)
{
    arena_free(&translator->arena);
    symbol_warnings_free(&translator->symbol_warnings);
}

static uint64_t to_run_time(const struct translator *translator, uint64_t address)
{
    return (address - translator->load_base + translator->load_address) &
           translator->layout->address_mask;
}

static struct location step_back(const struct translator *translator, struct module *module,
                                 struct location location)
{
    bool is_return = translator->return_addresses && location.kind != LOCATION_NOWHERE;
    return is_return ? return_address_to_call(module, location) : location;
}

static struct location locate_in_main(const struct translator *translator, uint64_t address,
                                      bool is_return_address)
{
    if (translator->section)
        return location_in_section(translator->section, address);
    if (translator->file_offsets)
        return location_of_file_offset(translator->layout, address);
    uint64_t bias = translator->load_address - translator->load_base;
    if (is_return_address)
        address = return_address_strip(translator->module, address, bias);
    if (address < translator->load_address || address - bias < translator->load_base)
        return (struct location){0};
    return location_of_address(address - bias);
}

struct module_location translator_locate(const struct translator *translator, uint64_t address,
                                         bool is_return_address)
{
    const struct files *files = translator->files;
    if (files->space)
        return address_space_find(files->space, files->cache, address, is_return_address);
    if (!files->main)
        return (struct module_location){.problem = "the log names no file; give -e, or --maps"};
    return (struct module_location){
        .module = files->main, .location = locate_in_main(translator, address, is_return_address)};
}

static struct location translate_address(struct translator *translator, uint64_t address,
                                         struct request *request)
{
    const struct layout *layout = translator->layout;
    /* GNU prints only the low half for any 32-bit file, but ignores the high half only in ELF. */
    request->address = layout->is_elf ? address & layout->address_mask : address;
    request->has_address = true;
    struct module_location found =
        translator_locate(translator, request->address, translator->return_addresses);
    request->module = found.module;
    if (translator->files->space)
        request->in_process = arena_copy(&translator->arena, &found, 1, sizeof found);
    return step_back(translator, found.module, found.location);
}

/* Like a symbol's address, this one is independent of -j and --load-address. */
static struct location translate_file_address(struct translator *translator, uint64_t address,
                                              struct request *request)
{
    if (translator->layout->is_relocatable || translator->files->space || translator->file_offsets)
        return translate_address(translator, address, request);
    address &= translator->layout->address_mask;
    request->address = to_run_time(translator, address);
    request->has_address = true;
    return step_back(translator, translator->module, location_of_address(address));
}

static bool choose_symbol(const struct translator *translator, struct query query,
                          struct symbol_choice *choice)
{
    if (!translator->module)
        return false;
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
    return choice.is_return_address
               ? return_address_to_call_from(translator->module, &choice.symbol, address)
               : location_from_symbol(layout, &choice.symbol, address);
}

struct location translate_line(struct translator *translator, struct line line,
                               struct request *request)
{
    *request = (struct request){.line = line, .module = translator->module};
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
        .module = translator->module,
    };
    return location_in_section(row.section, row.offset);
}
