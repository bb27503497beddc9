#include "symbolizer/request.h"

#include "base/compiler.h"
#include "base/memory.h"
#include "base/sort.h"
#include "format/symbol.h"
#include "modules/address_space.h"
#include "source/resolver.h"
#include "symbols/symbols.h"

#include <stdlib.h>
#include <sys/param.h>

static struct request_notes *request_notes(struct symbolizer *symbolizer, struct request *request)
{
    if (!request->notes)
        request->notes = ARENA_NEW(&symbolizer->arena, struct request_notes);
    return request->notes;
}

struct query_address request_refuse(struct symbolizer *symbolizer, struct request *request,
                                    const struct problem *problem)
{
    request_notes(symbolizer, request)->problem = problem_copy(problem, &symbolizer->arena);
    return (struct query_address){0};
}

/* Each locate_ function sets the request's module if it finds one, and returns the address there.
 * Otherwise it returns ADDRESS_NOWHERE, and notes the problem if there is one. */
static struct query_address locate_in_named_file(struct symbolizer *symbolizer,
                                                 const struct query *query, struct request *request)
{
    struct module_name name = {
        .owner = query->owner,
        .path = query->file,
        .build_id = query->build_id,
        .local_path = query->owner == OWNER_LOCAL_FILE ? query->file : NULL,
    };
    struct found_module found = module_set_find(symbolizer->modules, &name);
    request->module = found.module;
    if (!found.module)
        *request_notes(symbolizer, request) = (struct request_notes){
            .problem = found.problem, .is_new_problem = found.is_new_problem};
    if (!found.module || query->form == FORM_NOTHING)
        return (struct query_address){0};
    const struct layout *layout = module_layout(found.module);
    if (query->role == ROLE_VARIABLE && layout_variable_base(layout) != 0)
        return linked_address(layout_variable_base(layout) + query->value);
    bool is_relative =
        query->form == FORM_RELATIVE_ADDRESS && layout->conventions.has_relative_addresses;
    return linked_address(query->value + (is_relative ? layout->load_base : 0));
}

static struct query_address locate_in_process(struct symbolizer *symbolizer, uint64_t address,
                                              bool is_return, struct request *request)
{
    struct process_address found =
        address_space_find(symbolizer->process, symbolizer->modules, address, is_return);
    struct mapped_address mapped = {found.path, found.address};
    request_notes(symbolizer, request)->mapped =
        arena_copy(&symbolizer->arena, &mapped, 1, sizeof mapped);
    request->module = found.module;
    if (found.module)
        return linked_address(found.address);
    if (!found.search_problem)
        return REFUSE(symbolizer, request, found.problem);
    request->notes->problem = found.search_problem;
    return (struct query_address){0};
}

/* Finds an address of the process, or else of the main file. It does not step back. */
ALWAYS_INLINE struct query_address locate_run_time(struct symbolizer *symbolizer, uint64_t address,
                                                   bool is_return, struct request *request)
{
    if (symbolizer->process)
        return locate_in_process(symbolizer, address, is_return, request);
    request->module = symbolizer->main;
    const struct layout *layout = &request->module->object->layout;
    if (symbolizer->section != NO_SECTION)
        return address_in_section(&layout->sections[symbolizer->section], address);
    if (symbolizer->options->file_offsets)
        return locate_file_offset(layout, address);

    uint64_t load_address = symbolizer->options->load_address;
    uint64_t bias = load_address - symbolizer->load_base;
    if (is_return)
        address = strip_return_address(request->module, address, bias);
    if (address < load_address || address - bias < symbolizer->load_base)
        return (struct query_address){0};
    return linked_address(address - bias);
}

/* Gives the request the run-time address of an address of the main file. */
static void report_run_time(const struct symbolizer *symbolizer, uint64_t file_address,
                            struct request *request)
{
    request->address = (file_address - symbolizer->load_base + symbolizer->options->load_address) &
                       symbolizer->main->object->layout.address_mask;
    request->has_address = true;
}

ALWAYS_INLINE struct query_address
locate_address(struct symbolizer *symbolizer, const struct query *query, struct request *request)
{
    const struct layout *layout = symbolizer->main ? &symbolizer->main->object->layout : NULL;
    request->address = layout && layout->conventions.wraps_addresses
                           ? query->value & layout->address_mask
                           : query->value;
    request->has_address = true;
    if (!layout && !symbolizer->process)
        return REFUSE(symbolizer, request, PROBLEM_NO_FILE_NAMED);
    bool is_return = query->role == ROLE_RETURN;
    struct query_address target = locate_run_time(symbolizer, request->address, is_return, request);
    return is_return ? locate_call(request->module, target) : target;
}

static bool is_in_a_section(const struct module *module, struct query_address target)
{
    return first_position_of(&module->object->layout, target).section != NULL;
}

/* A link-time address, like a symbol's, ignores the options' section and load address. For a
 * process or a relocatable file, it is read as a bare address. */
static struct query_address locate_file_address(struct symbolizer *symbolizer,
                                                const struct query *query, struct request *request)
{
    struct module *module = symbolizer->main;
    if (symbolizer->process || !module || module->object->layout.is_relocatable)
        return locate_address(symbolizer, query, request);

    struct query_address target;
    if (symbolizer->options->file_offsets) {
        target = locate_address(symbolizer, query, request);
    } else {
        request->module = module;
        target = linked_address(query->value & module->object->layout.address_mask);
        report_run_time(symbolizer, target.value, request);
        if (query->role == ROLE_RETURN)
            target = locate_call(module, target);
    }
    return is_in_a_section(module, target)
               ? target
               : REFUSE(symbolizer, request, PROBLEM_FILE_ADDRESS_OUTSIDE);
}

static const struct symbol_doubt *describe_doubt(const struct symbol_choice *choice,
                                                 struct arena *arena)
{
    struct symbol_doubt *doubt = ARENA_NEW(arena, struct symbol_doubt);
    doubt->size_is_wrong = choice->size_is_wrong;
    doubt->count = choice->count;
    for (size_t i = 0; i < MIN(choice->count, LISTED_NAMESAKE_LIMIT); i++) {
        const struct symbol *symbol = &choice->symbols[i];
        doubt->first[i] =
            (struct namesake){symbol->section, symbol_address(symbol), symbol_source_file(symbol)};
    }
    return doubt;
}

static struct query_address locate_symbol(struct symbolizer *symbolizer, const struct query *query,
                                          struct request *request)
{
    struct module *module = request->module = symbolizer->main;
    if (!module)
        return REFUSE(symbolizer, request, PROBLEM_SYMBOL_NEEDS_FILE);
    struct symbol_query wanted = {query->symbol, query->value, query->symbol_size,
                                  .is_return_address = query->role == ROLE_RETURN};
    symbols_expect(module_symbols(module), symbolizer->query_count);
    struct symbol_choice choice;
    if (!symbols_choose(module_symbols(module), &wanted, &choice))
        return REFUSE(symbolizer, request, PROBLEM_UNKNOWN_SYMBOL, .subject = query->symbol,
                      .number = !symbols_are_complete(module_symbols(module)));
    if (choice.size_is_wrong || choice.count > 1)
        request_notes(symbolizer, request)->doubt = describe_doubt(&choice, &symbolizer->arena);

    const struct symbol *symbol = &choice.symbols[0];
    uint64_t address =
        (symbol_address(symbol) + query->value) & module->object->layout.address_mask;
    report_run_time(symbolizer, address, request);
    struct query_address target =
        locate_from_symbol(module, symbol, address, choice.is_return_address);
    if (is_in_a_section(module, target))
        return target;
    return REFUSE(symbolizer, request,
                  symbol->kind == SYMBOL_UNDEFINED ? PROBLEM_SYMBOL_UNDEFINED
                                                   : PROBLEM_OUTSIDE_SYMBOLS_SECTION);
}

static struct query_address locate_query(struct symbolizer *symbolizer, const struct query *query,
                                         struct request *request)
{
    if (query->owner != OWNER_UNNAMED)
        return locate_in_named_file(symbolizer, query, request);
    if (query->form == FORM_RUN_TIME)
        return locate_address(symbolizer, query, request);
    if (query->form == FORM_FILE_ADDRESS)
        return locate_file_address(symbolizer, query, request);
    return query->form == FORM_SYMBOL ? locate_symbol(symbolizer, query, request)
                                      : (struct query_address){0};
}

void request_make(struct symbolizer *symbolizer, const struct query *query, struct request *request)
{
    struct query_address target;
    do {
        *request =
            (struct request){.section = NO_SECTION, .is_variable = query->role == ROLE_VARIABLE};
        target = locate_query(symbolizer, query, request);
    } while (module_must_retry(request->module));

    if (!request->module)
        return;
    const struct layout *layout = &request->module->object->layout;
    struct section_offset position = first_position_of(layout, target);
    request->is_by_address = target.kind == ADDRESS_LINKED;
    request->offset = position.section ? position.offset : as_linked(target);
    if (position.section)
        request->section = (uint32_t)layout_section_index(layout, position.section);
}

static struct keyed *sort_by_module(const struct request *requests, size_t count)
{
    struct keyed *order = memory_resize(NULL, count, sizeof *order);
    for (size_t i = 0; i < count; i++)
        order[i] = (struct keyed){(uintptr_t)requests[i].module, i};
    sort_keyed(order, count);
    return order;
}

static void look_ahead(struct symbolizer *symbolizer, struct module *module, size_t count)
{
    resolver_look_ahead(module_resolver(module), symbolizer->positions.items, count,
                        symbolizer->may_ask_again);
    if (symbolizer->options->demangles)
        module_expect_names(module, count);
}

void requests_look_ahead(struct symbolizer *symbolizer, struct request *requests, size_t count)
{
    struct module *module = NULL;
    struct keyed *order = NULL; /* Most batches are for one module, and need no sorting. */
    for (size_t i = 0; i < count && !order; i++) {
        if (!module)
            module = requests[i].module;
        else if (requests[i].module != module && requests[i].module)
            order = sort_by_module(requests, count);
    }

    VEC_RESERVE(&symbolizer->positions, count);
    struct section_offset *positions = symbolizer->positions.items;
    uint32_t ticket = 0;
    for (size_t i = 0; i < count; i++) {
        struct request *request = &requests[order ? order[i].value : i];
        if (!request->module || request->section == NO_SECTION)
            continue;
        if (request->module != module && ticket > 0) {
            look_ahead(symbolizer, module, ticket);
            ticket = 0;
        }
        module = request->module;
        positions[ticket] = request_position(request);
        request->ticket = ticket++;
    }
    if (ticket > 0)
        look_ahead(symbolizer, module, ticket);
    free(order);
}

void request_for_row(struct symbolizer *symbolizer, uint32_t section, uint64_t offset,
                     struct request *request)
{
    *request = (struct request){symbolizer->main, .offset = offset, .section = section};
    report_run_time(symbolizer, symbolizer->main->object->layout.sections[section].address + offset,
                    request);
    if (symbolizer->section != NO_SECTION)
        request->address = offset;
}

static struct problem explain_gap(const struct layout *layout, uint64_t address)
{
    const struct section *before = NULL;
    const struct section *after = NULL;
    for (size_t i = 0; i < layout->section_count; i++) {
        const struct section *section = &layout->sections[i];
        if (!section->is_allocated)
            continue;
        if (section->address > address && (!after || section->address < after->address))
            after = section;
        if (section->address <= address && (!before || section->address >= before->address))
            before = section;
    }
    return (struct problem){PROBLEM_BETWEEN_SECTIONS, .subject = before ? before->name : "?",
                            .other = after ? after->name : "?"};
}

struct problem symbolizer_explain_miss(const struct symbolizer *symbolizer, uint64_t address)
{
    const struct symbolizer_options *options = symbolizer->options;
    const struct layout *layout = &symbolizer->main->object->layout;
    if (options->file_offsets)
        return (struct problem){.code = PROBLEM_OFFSET_NOT_LOADED};
    if (symbolizer->section != NO_SECTION) {
        const struct section *section = &layout->sections[symbolizer->section];
        return (struct problem){section->is_allocated ? PROBLEM_OUTSIDE_SECTION
                                                      : PROBLEM_SECTION_NOT_LOADED,
                                .subject = section->name, .limit = section->size};
    }
    if (layout->is_relocatable)
        return (struct problem){.code = PROBLEM_OUTSIDE_OBJECT};

    uint64_t low, high;
    layout_extent(layout, &low, &high);
    uint64_t file_address = address - options->load_address + symbolizer->load_base;
    if (file_address >= low && file_address < high && address >= options->load_address)
        return explain_gap(layout, file_address);
    return (struct problem){options->has_load_address ? PROBLEM_OUTSIDE_LOADED_FILE
                                                      : PROBLEM_OUTSIDE_FILE,
                            .number = low, .limit = high};
}
