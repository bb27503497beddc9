#include "symbolizer/request.h"

#include "base/compiler.h"
#include "format/symbol.h"
#include "modules/address_space.h"
#include "symbols/symbols.h"

#include <sys/param.h>

/* True for a PDB, its program, and an index of either. */
static bool has_id_of_pdb(const struct layout *layout)
{
    return layout->conventions.has_relative_addresses && layout->conventions.has_windows_paths;
}

/* A PDB's ID may find the program or only the PDB, which lacks the image base. So that both give
 * one answer, an address is an RVA if it can be, and otherwise includes a base. */
static struct query_address locate_for_pdb_id(const struct layout *layout, uint64_t address)
{
    return layout_next_position(layout, layout->load_base + address, NULL).section
               ? linked_address(layout->load_base + address)
               : locate_with_any_base(layout, address);
}

/* Returns the base of DWARF's code addresses. It is 0 unless code and data have separate address
 * spaces, as in WebAssembly. */
static uint64_t code_origin(const struct layout *layout)
{
    for (size_t i = 0; layout_variable_base(layout) != 0 && i < layout->section_count; i++)
        if (layout->sections[i].is_code)
            return layout->sections[i].address;
    return 0;
}

bool locator_set_main(struct locator *locator, struct module *module, struct error *error)
{
    locator->main = module;
    const struct symbolizer_options *options = locator->options;
    const struct layout *layout = module_layout(locator->main);
    const char *path = locator->main->path;
    if (options->section) {
        const struct section *section = layout_find_section(layout, options->section);
        if (!section)
            return error_set(error, PROBLEM_NO_SUCH_SECTION, .subject = path,
                             .other = options->section);
        locator->section = (uint32_t)layout_section_index(layout, section);
    }
    locator->takes_any_base =
        options->build_id && !options->has_load_address && has_id_of_pdb(layout);
    locator->load_base = locator->takes_any_base ? layout->load_base : 0;
    if (!options->has_load_address)
        return true;
    if (!layout->has_load_base)
        return error_set(error, PROBLEM_NOT_LOADABLE, .subject = path);
    locator->load_base = layout->load_base;
    return options->load_address <= layout->address_mask ||
           error_set(error, PROBLEM_LOAD_ADDRESS_TOO_LARGE, .subject = path,
                     .number = options->load_address);
}

void locator_begin_pass(struct locator *locator)
{
    module_set_begin_pass(locator->modules);
    struct module *main = module_set_main(locator->modules).module;
    struct error error;
    if (!main || !locator_set_main(locator, main, &error))
        locator->main = NULL;
}

struct request_notes *request_notes(struct locator *locator, struct request *request)
{
    if (!request->notes)
        request->notes = ARENA_NEW(&locator->arena, struct request_notes);
    return request->notes;
}

void request_set_module(struct locator *locator, struct request *request, struct found_module found)
{
    request->module = found.module;
    request->has_no_room = found.has_no_room;
    if (!found.problem)
        return;
    request_notes(locator, request)->problem = found.problem;
    request->notes->is_new_problem = found.is_new_problem;
}

#define REFUSE(locator, request, ...) refuse(locator, request, PROBLEM(__VA_ARGS__))

static struct query_address refuse(struct locator *locator, struct request *request,
                                   const struct problem *problem)
{
    request_notes(locator, request)->problem = problem_copy(problem, &locator->arena);
    return (struct query_address){0};
}

/* Each locate_ function sets the request's module if it finds one, and returns the address there.
 * Otherwise it returns ADDRESS_NOWHERE, and notes the problem if there is one. */
static struct query_address locate_in_named_file(struct locator *locator, const struct query *query,
                                                 struct request *request)
{
    struct module_name name = {
        .owner = query->owner,
        .path = query->file,
        .build_id = query->build_id,
        .local_path = query->owner == OWNER_LOCAL_FILE ? query->file : NULL,
    };
    struct found_module found = module_set_find(locator->modules, &name);
    request_set_module(locator, request, found);
    if (!found.module || query->form == FORM_NOTHING)
        return (struct query_address){0};
    const struct layout *layout = module_layout(found.module);
    if (query->role == ROLE_VARIABLE && layout_variable_base(layout) != 0)
        return linked_address(layout_variable_base(layout) + query->value);
    if (query->build_id && has_id_of_pdb(layout))
        return locate_for_pdb_id(layout, query->value);
    if (query->counts_as_dwarf && code_origin(layout) != 0)
        return linked_address(code_origin(layout) + query->value);
    bool is_relative =
        query->form == FORM_RELATIVE_ADDRESS && layout->conventions.has_relative_addresses;
    return linked_address(query->value + (is_relative ? layout->load_base : 0));
}

static struct query_address locate_in_process(struct locator *locator, uint64_t address,
                                              bool is_return, struct request *request)
{
    struct process_address at =
        address_space_find(locator->process, locator->modules, address, is_return, 0);
    struct mapped_address mapped = {at.path, at.found.module ? at.address : 0};
    request_notes(locator, request)->mapped =
        arena_copy(&locator->arena, &mapped, 1, sizeof mapped);
    request_set_module(locator, request, at.found);
    if (at.found.module)
        return linked_address(at.address);
    return at.found.problem ? (struct query_address){0} : REFUSE(locator, request, at.problem);
}

/* Finds an address of the process, or else of the main file. It does not step back. */
ALWAYS_INLINE struct query_address locate_run_time(struct locator *locator, uint64_t address,
                                                   bool is_return, struct request *request)
{
    if (locator->process)
        return locate_in_process(locator, address, is_return, request);
    request->module = locator->main;
    const struct layout *layout = &request->module->object->layout;
    if (locator->section != NO_SECTION)
        return address_in_section(&layout->sections[locator->section], address);
    if (locator->options->file_offsets)
        return locate_file_offset(layout, address);

    uint64_t load_address = locator->options->load_address;
    uint64_t bias = load_address - locator->load_base;
    if (is_return)
        address = strip_return_address(request->module, address, bias);
    if (locator->takes_any_base)
        return locate_for_pdb_id(layout, address);
    if (address < load_address || address - bias < locator->load_base)
        return (struct query_address){0};
    return linked_address(address - bias);
}

/* Gives the request the run-time address of an address of the main file. */
static void report_run_time(const struct locator *locator, uint64_t file_address,
                            struct request *request)
{
    request->address = (file_address - locator->load_base + locator->options->load_address) &
                       locator->main->object->layout.address_mask;
    request->has_address = true;
}

ALWAYS_INLINE struct query_address
locate_address(struct locator *locator, const struct query *query, struct request *request)
{
    const struct layout *layout = locator->main ? &locator->main->object->layout : NULL;
    request->address = layout && layout->conventions.wraps_addresses
                           ? query->value & layout->address_mask
                           : query->value;
    request->has_address = true;
    if (!layout && !locator->process)
        return REFUSE(locator, request, PROBLEM_NO_FILE_NAMED);
    bool is_return = query->role == ROLE_RETURN;
    struct query_address target = locate_run_time(locator, request->address, is_return, request);
    return is_return ? locate_call(request->module, target) : target;
}

static bool is_in_a_section(const struct module *module, struct query_address target)
{
    return first_position_of(&module->object->layout, target).section != NULL;
}

/* A link-time address, like a symbol's, ignores the options' section and load address. For a
 * process or a relocatable file, it is read as a bare address. */
static struct query_address locate_file_address(struct locator *locator, const struct query *query,
                                                struct request *request)
{
    struct module *module = locator->main;
    if (locator->process || !module || module->object->layout.is_relocatable)
        return locate_address(locator, query, request);

    struct query_address target;
    if (locator->options->file_offsets || locator->takes_any_base) {
        target = locate_address(locator, query, request);
    } else {
        request->module = module;
        target = linked_address(query->value & module->object->layout.address_mask);
        report_run_time(locator, target.value, request);
        if (query->role == ROLE_RETURN)
            target = locate_call(module, target);
    }
    return is_in_a_section(module, target) ? target
                                           : REFUSE(locator, request, PROBLEM_FILE_ADDRESS_OUTSIDE);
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

static struct query_address locate_symbol(struct locator *locator, const struct query *query,
                                          struct request *request)
{
    struct module *module = request->module = locator->main;
    if (!module)
        return REFUSE(locator, request, PROBLEM_SYMBOL_NEEDS_FILE);
    struct symbol_query wanted = {query->symbol, query->value, query->symbol_size,
                                  .is_return_address = query->role == ROLE_RETURN};
    symbols_expect(module_symbols(module), locator->query_count);
    struct symbol_choice choice;
    if (!symbols_choose(module_symbols(module), &wanted, &choice))
        return REFUSE(locator, request, PROBLEM_UNKNOWN_SYMBOL, .subject = query->symbol,
                      .number = !symbols_are_complete(module_symbols(module)));
    if (choice.size_is_wrong || choice.count > 1)
        request_notes(locator, request)->doubt = describe_doubt(&choice, &locator->arena);

    const struct symbol *symbol = &choice.symbols[0];
    uint64_t address =
        (symbol_address(symbol) + query->value) & module->object->layout.address_mask;
    report_run_time(locator, address, request);
    struct query_address target =
        locate_from_symbol(module, symbol, address, choice.is_return_address);
    if (is_in_a_section(module, target))
        return target;
    return REFUSE(locator, request,
                  symbol->kind == SYMBOL_UNDEFINED ? PROBLEM_SYMBOL_UNDEFINED
                                                   : PROBLEM_OUTSIDE_SYMBOLS_SECTION);
}

/* An address that is not in kallsyms may still belong to the process. */
static struct query_address locate_in_kernel(struct locator *locator, const struct query *query,
                                             struct request *request)
{
    struct kernel_address at;
    kernel_addresses_find(&locator->kernel, locator->modules, query->value,
                          query->role == ROLE_RETURN, &at);
    if (!at.symbol && locator->process)
        return locate_address(locator, query, request);
    request->address = query->value;
    request->has_address = true;
    if (at.found.module)
        symbols_expect(module_symbols(at.found.module), locator->query_count);
    if (at.found.problem)
        at.found.problem = problem_copy(at.found.problem, &locator->arena);
    request_set_module(locator, request, at.found);
    if (at.symbol)
        request_notes(locator, request)->name = at.symbol->name;
    return at.target;
}

static struct query_address locate_query(struct locator *locator, const struct query *query,
                                         struct request *request)
{
    if (query->owner != OWNER_UNNAMED)
        return locate_in_named_file(locator, query, request);
    if (query->form == FORM_RUN_TIME)
        return locator->kernel.table ? locate_in_kernel(locator, query, request)
                                     : locate_address(locator, query, request);
    if (query->form == FORM_FILE_ADDRESS)
        return locate_file_address(locator, query, request);
    return query->form == FORM_SYMBOL ? locate_symbol(locator, query, request)
                                      : (struct query_address){0};
}

struct asked_query {
    struct locator *locator;
    const struct query *query;
    struct request *request;
};

ALWAYS_INLINE struct module *make_request(void *context)
{
    const struct asked_query *asked = context;
    struct request *request = asked->request;
    *request =
        (struct request){.section = NO_SECTION, .is_variable = asked->query->role == ROLE_VARIABLE};
    struct query_address target = locate_query(asked->locator, asked->query, request);
    if (!request->module)
        return NULL;
    struct indexed_position position = index_position(module_layout(request->module), target);
    request->is_by_address = target.kind == ADDRESS_LINKED;
    request->offset = position.offset;
    request->section = position.section;
    return request->module;
}

void request_make(struct locator *locator, const struct query *query, struct request *request)
{
    module_ask(make_request, &(struct asked_query){locator, query, request});
}

void request_for_row(struct locator *locator, uint32_t section, uint64_t offset,
                     struct request *request)
{
    *request = (struct request){locator->main, .offset = offset, .section = section};
    report_run_time(locator, locator->main->object->layout.sections[section].address + offset,
                    request);
    if (locator->section != NO_SECTION)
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

struct problem locator_explain_miss(const struct locator *locator, uint64_t address)
{
    const struct symbolizer_options *options = locator->options;
    const struct layout *layout = &locator->main->object->layout;
    if (options->file_offsets)
        return (struct problem){.code = PROBLEM_OFFSET_NOT_LOADED};
    if (locator->section != NO_SECTION) {
        const struct section *section = &layout->sections[locator->section];
        return (struct problem){section->is_allocated ? PROBLEM_OUTSIDE_SECTION
                                                      : PROBLEM_SECTION_NOT_LOADED,
                                .subject = section->name, .limit = section->size};
    }
    if (layout->is_relocatable)
        return (struct problem){.code = PROBLEM_OUTSIDE_OBJECT};

    uint64_t low, high;
    layout_extent(layout, &low, &high);
    uint64_t file_address = address - options->load_address + locator->load_base;
    if (file_address >= low && file_address < high && address >= options->load_address)
        return explain_gap(layout, file_address);
    return (struct problem){options->has_load_address ? PROBLEM_OUTSIDE_LOADED_FILE
                                                      : PROBLEM_OUTSIDE_FILE,
                            .number = low, .limit = high};
}
