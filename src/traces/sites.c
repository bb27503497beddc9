#include "traces/sites.h"

#include "base/arena.h"
#include "base/c_string.h"
#include "base/layout.h"
#include "base/report.h"
#include "format/symbol.h"
#include "machine/machine.h"
#include "modules/code.h"
#include "modules/module.h"
#include "modules/query_address.h"
#include "symbols/symbols.h"

#include <string.h>

enum { NAMESAKE_LIMIT = 64 };

/* Calls */

static bool needs_calls(const struct job *job, size_t index, const struct trace_file *file)
{
    const struct log_frame *frame = &job->frames[index];
    if (frame->role == FRAME_EXACT || frame->role == FRAME_AFTER_TRAP ||
        frame->role == FRAME_VARIABLE)
        return false;
    if (frame->role == FRAME_EXACT_ENTRY && !frame->producer->steps_back)
        return false;
    if (frame->producer->calls != CALLS_NONE || file->is_system_library ||
        frame->link != FRAME_FOLLOWS || frame[-1].link != FRAME_FOLLOWS ||
        frame->file != frame[-1].file)
        return true;
    /* For this producer, calls only show whether the entries are return addresses. Stop looking
     * once the previous entry follows no call. */
    const struct site *above = job->judged[index - 1].sites;
    return above && above->follows_call == CALL_PRESENT;
}

static void read_code(struct job *job, size_t index, uint64_t address, struct site *site)
{
    const struct log_frame *frame = &job->frames[index];
    struct trace_file *file = site->build->file;
    bool steps_back = frame->producer->steps_back;
    struct module *module = !site->problem && needs_calls(job, index, file)
                                ? trace_file_code(&job->files, file, frame->file)
                                : NULL;
    /* If there is a call where the producer's convention expects one, skip the other tests. */
    if (!module ||
        (steps_back && (site->is_in_call = code_is_in_call(module, address)) == CALL_PRESENT))
        return;
    site->follows_call = code_follows_call(module, address);
    if (!steps_back && site->follows_call == CALL_PRESENT)
        return;
    site->is_in_call = steps_back ? site->is_in_call : code_is_in_call(module, address);
    if (frame->role != FRAME_RETURN || frame->producer->calls == CALLS_NONE ||
        !(module = trace_file_module(&job->files, file)))
        return;

    /* Some producers step back from a trampoline, or from a function's start, as from any other
     * entry. Go steps forward. */
    struct function_place function = site->follows_call == CALL_ABSENT
                                         ? code_find_function(module, address)
                                         : (struct function_place){0};
    if (code_has_trampoline(module, address, steps_back ? file->machine->longest_step_back : 1))
        site->landing = LANDS_AT_TRAMPOLINE;
    else if (site->landing == LANDS_IN_CODE && function.is_known &&
             (function.offset <= 1 || (steps_back && function.offset >= function.size)))
        site->landing = LANDS_AT_FUNCTION;
}

/* Names */

/* Producers leave out a symbol's version, and some add "()" to a name that has no parameters. */
static bool choose_symbols(struct job *job, struct module *module, const char *name,
                           struct symbol_choice *choice)
{
    struct symbol_query query = {name, .takes_any_version = true};
    if (ends_with(name, "()") && !strstr(name, "::")) {
        query.name = arena_copy_text(&job->arena, name, strlen(name) - strlen("()"));
        if (symbols_choose(module_symbols(module), &query, choice) && choice->symbols[0].section)
            return true;
        query.name = name;
    }
    return symbols_choose(module_symbols(module), &query, choice) && choice->symbols[0].section;
}

/* True if the symbol is where the frame says. Without an offset, it need only hold the address. */
static bool symbol_fits(const struct symbol *symbol, uint64_t address, const uint64_t *offset)
{
    uint64_t distance = address - symbol_address(symbol);
    return offset ? addresses_are_within(distance, *offset, 1)
                  : distance < (symbol->size ? symbol->size : SMALLEST_PAGE_SIZE);
}

/* A name that the file lacks proves nothing, as producers spell names in many ways. */
static void check_name(struct job *job, struct module *module, uint64_t address, const char *name,
                       const uint64_t *offset, struct site *site)
{
    struct symbol_choice choice;
    if (site->problem || !choose_symbols(job, module, name, &choice))
        return;
    bool fits = false;
    for (size_t i = 0; i < choice.count; i++)
        fits |= symbol_fits(&choice.symbols[i], address, offset);
    if (!fits && !offset) {
        job->answer = job->answer ? job->answer : ARENA_NEW(&job->arena, struct answer);
        fits = code_is_of_function(module, address, choice.symbols->name, job->answer);
    }
    if (fits) {
        site->fit = FIT_SYMBOL;
    } else if (!site->build->matches_build_id &&
               (!offset || symbols_are_complete(module_symbols(module)))) {
        site->fit = FIT_NONE;
        site->problem = problem_copy(
            PROBLEM(PROBLEM_FRAME_SYMBOL_MOVED, .subject = module->path, .other = name),
            &job->arena);
    }
}

/* Sites */

static struct site *append_site(struct job *job, size_t index, const struct build *build)
{
    struct judged_frame *judged = &job->judged[index];
    struct site **end = &judged->sites;
    while (*end)
        end = &(*end)->next;
    *end = judged->first_site.build ? ARENA_NEW(&job->arena, struct site) : &judged->first_site;
    (*end)->build = build;
    return *end;
}

static bool is_code(const struct layout *layout, struct indexed_position position)
{
    return position.section != NO_SECTION && layout->sections[position.section].is_code;
}

static struct site *add_at_address(struct job *job, size_t index, const struct build *build,
                                   struct module *module, uint64_t address)
{
    const struct log_frame *frame = &job->frames[index];
    const struct layout *layout = module_layout(module);
    struct site *site = append_site(job, index, build);
    site->is_by_address = true;
    site->is_variable = frame->role == FRAME_VARIABLE;
    site->bias = frame->address - address;
    site->has_bias = frame->address != 0 && site->bias % SMALLEST_PAGE_SIZE == 0;
    site->call = site->exact = index_position(layout, linked_address(address));
    struct query_address call = locate_call(module, linked_address(address));
    if (call.kind == ADDRESS_LINKED && site->exact.section != NO_SECTION &&
        address - call.value <= site->exact.offset)
        site->call.offset -= address - call.value;
    else
        site->call = index_position(layout, call);
    if (is_code(layout, site->exact) || is_code(layout, site->call))
        site->landing = LANDS_IN_CODE;
    return site;
}

struct site *site_add(struct job *job, size_t index, const struct build *build, uint64_t address)
{
    struct module *module = trace_file_module(&job->files, build->file);
    if (!module)
        return NULL;
    struct site *site = add_at_address(job, index, build, module, address);
    const struct log_frame *frame = &job->frames[index];
    /* A name that may be a file or a symbol is checked as a symbol only if it matched no file. */
    if (frame->has_symbol_offset && !(frame->name_is_file_or_symbol && job->judged[index].builds))
        check_name(job, module, address, frame->symbol, &frame->symbol_offset, site);
    else if (frame->symbol && frame->producer->symbol_holds_address)
        check_name(job, module, address, frame->symbol, NULL, site);
    if (frame->function)
        check_name(job, module, address, frame->function, NULL, site);
    read_code(job, index, address, site);
    return site;
}

struct site *site_add_misfit(struct job *job, size_t index, const struct build *build,
                             const struct problem *problem)
{
    struct site *site = append_site(job, index, build);
    site->problem = problem_copy(problem, &job->arena);
    site->fit = FIT_NONE;
    return site;
}

/* Adds a site that has no position, and does not contradict its file. */
static void add_dead_end(struct job *job, size_t index, const struct build *build,
                         const struct problem *problem)
{
    site_add_misfit(job, index, build, problem)->fit = FIT_UNKNOWN;
}

/* A frame's candidate addresses, one for each matching symbol of its name. */
struct namesakes {
    uint64_t addresses[NAMESAKE_LIMIT];
    size_t count; /* It may be over the limit. */
};

/* A loader moves a file by whole pages, so the symbol must give the page offset of the run-time
 * address, apart from the mode bit (as for Thumb). */
static void list_fitting(const struct log_frame *frame, const struct machine *machine,
                         const struct symbol_choice *choice, struct namesakes *found)
{
    found->count = 0;
    for (const struct symbol *symbol = choice->symbols; symbol < choice->symbols + choice->count;
         symbol++) {
        uint64_t start =
            symbol_address(symbol) + (frame->has_symbol_offset ? frame->symbol_offset : 0);
        uint64_t slack = frame->address ? (frame->address - start) % SMALLEST_PAGE_SIZE : 0;
        bool fits = slack <= machine->mode_bit;
        if (!frame->has_symbol_offset && frame->address - start <= symbol->size) {
            found->addresses[0] = frame->address;
            found->count = 1;
            return;
        }
        if (!frame->has_symbol_offset)
            fits = slack <= symbol->size && symbol->size < SMALLEST_PAGE_SIZE;
        else if (!frame->address)
            fits = symbol->section && symbol->section->is_code &&
                   (symbol->size == 0 || frame->symbol_offset <= symbol->size);
        if (fits && found->count++ < NAMESAKE_LIMIT)
            found->addresses[found->count - 1] = start + slack;
    }
}

size_t count_fitting_symbols(struct job *job, size_t index, struct trace_file *file,
                             uint64_t *address)
{
    const struct log_frame *frame = &job->frames[index];
    bool has_symbol = frame->symbol && (frame->has_symbol_offset || frame->address);
    struct module *module = has_symbol ? trace_file_module(&job->files, file) : NULL;
    struct symbol_choice choice;
    struct namesakes found;
    if (!module || module_layout(module)->is_relocatable ||
        !choose_symbols(job, module, frame->symbol, &choice))
        return 0;
    list_fitting(frame, file->machine, &choice, &found);
    *address = found.count > 0 ? found.addresses[0] : 0;
    return found.count;
}

/* If some of the entry's sites in this build follow a call, drops those that do not. */
static void drop_namesakes_without_call(struct job *job, size_t index, const struct build *build)
{
    bool has_call = false;
    for (const struct site *site = job->judged[index].sites; site; site = site->next)
        has_call |= site->build == build && site->follows_call == CALL_PRESENT;
    for (struct site **link = &job->judged[index].sites; has_call && *link;)
        if ((*link)->build == build && (*link)->follows_call == CALL_ABSENT)
            *link = (*link)->next;
        else
            link = &(*link)->next;
}

void sites_add_at_symbol(struct job *job, size_t index, const struct build *build)
{
    const struct log_frame *frame = &job->frames[index];
    const char *path = build->file->path;
    struct module *module = trace_file_module(&job->files, build->file);
    struct symbol_choice choice;
    if (!module)
        return;
    if (!choose_symbols(job, module, frame->symbol, &choice)) {
        if (!frame->producer->has_own_names && !strpbrk(frame->symbol, "(:") &&
            symbols_are_complete(module_symbols(module)))
            site_add_misfit(
                job, index, build,
                PROBLEM(PROBLEM_FRAME_UNKNOWN_SYMBOL, .subject = path, .other = frame->symbol));
        return;
    }
    struct namesakes found;
    list_fitting(frame, build->file->machine, &choice, &found);
    if (found.count == 0) {
        struct site *site = site_add_misfit(
            job, index, build,
            PROBLEM(PROBLEM_FRAME_SYMBOL_MOVED, .subject = path, .other = frame->symbol));
        site->has_bias = frame->address != 0;
        site->bias = frame->address - symbol_address(choice.symbols) - frame->symbol_offset;
        return;
    }
    if (found.count > NAMESAKE_LIMIT) {
        add_dead_end(job, index, build,
                     PROBLEM(PROBLEM_TOO_MANY_NAMESAKES, .limit = NAMESAKE_LIMIT));
        return;
    }
    for (size_t i = 0; i < found.count && (module = trace_file_module(&job->files, build->file));
         i++) {
        struct site *site = add_at_address(job, index, build, module, found.addresses[i]);
        site->fit = frame->address != 0 ? FIT_SYMBOL : FIT_LOOSE;
        site->has_bias &= found.count == 1;
        read_code(job, index, found.addresses[i], site);
    }
    if (frame->role == FRAME_RETURN)
        drop_namesakes_without_call(job, index, build);
}

/* The kernel steps back before it looks a return address up, so the first byte of a function
 * becomes the end of the padding before it. At offset 0 it is a pointer to the function. */
static bool is_start_of_function(const struct log_frame *frame)
{
    return frame->symbol_offset == 0 ||
           (frame->symbol_offset == frame->symbol_size &&
            (starts_with(frame->symbol, "__pfx_") || starts_with(frame->symbol, "__cfi_")));
}

static struct site *add_at_kernel_symbol(struct job *job, size_t index, const struct build *build,
                                         struct module *module, const struct symbol *symbol)
{
    const struct log_frame *frame = &job->frames[index];
    const struct layout *layout = module_layout(module);
    struct site *site = append_site(job, index, build);
    site->fit = FIT_SYMBOL;
    site->landing = LANDS_IN_CODE;
    site->is_variable = !symbol->section->is_code;
    uint64_t address = symbol_address(symbol) + frame->symbol_offset;
    bool may_follow_call = !site->is_variable && !is_start_of_function(frame);
    site->exact = site->call =
        index_position(layout, locate_from_symbol(module, symbol, address, may_follow_call));
    if (frame->symbol_offset != frame->symbol_size)
        site->exact = index_position(layout, locate_from_symbol(module, symbol, address, false));
    return site;
}

/* The kernel patches its code, so calls are used only to choose among symbols of the same name, and
 * to tell whether a stack starts with a return address. The exception is a frame named from
 * kallsyms: the table may be from another boot, which only calls can reveal. */
static void add_kernel_namesakes(struct job *job, size_t index, const struct build *build,
                                 struct module *module, const struct symbol_choice *choice)
{
    const struct log_frame *frame = &job->frames[index];
    bool is_from_table = frame->is_named_by_table;
    bool is_first = frame->link >= FRAME_STARTS_STACK &&
                    (frame->role == FRAME_RETURN || frame->role == FRAME_STALE);
    bool reads_calls =
        is_first || ((choice->count > 1 || is_from_table) && frame->role == FRAME_RETURN);
    for (const struct symbol *symbol = choice->symbols; symbol < choice->symbols + choice->count;
         symbol++) {
        bool is_in_place =
            frame->address == 0 || frame->owner != OWNER_KERNEL || !is_from_table ||
            (frame->address - frame->symbol_offset - symbol_address(symbol)) % SMALLEST_PAGE_SIZE ==
                0;
        struct site *site = symbol->section && is_in_place
                                ? add_at_kernel_symbol(job, index, build, module, symbol)
                                : NULL;
        if (site && reads_calls)
            site->follows_call =
                code_follows_call(module, symbol_address(symbol) + frame->symbol_offset);
    }
    if (is_from_table && !job->judged[index].sites)
        site_add_misfit(job, index, build,
                        PROBLEM(PROBLEM_FRAME_SYMBOL_MOVED, .subject = build->file->path,
                                .other = frame->symbol));
    drop_namesakes_without_call(job, index, build);
    for (struct site *site = job->judged[index].sites; site; site = site->next)
        if (is_from_table && site->fit == FIT_SYMBOL)
            site->fit = FIT_LOOSE;
        else if (!is_first)
            site->follows_call = CALL_UNKNOWN;
}

/* The loader puts a module's first section of code at the start of a page. */
void site_add_in_module(struct job *job, size_t index, const struct build *build)
{
    const struct log_frame *frame = &job->frames[index];
    struct module *module = trace_file_module(&job->files, build->file);
    struct symbol_choice choice;
    if (!module || !choose_symbols(job, module, frame->symbol, &choice) || choice.count > 1)
        return;
    const struct layout *layout = module_layout(module);
    const struct section *first = layout->sections;
    while (first < choice.symbols->section &&
           !(first->is_allocated && first->is_code && first->size > 0))
        first++;
    uint64_t offset = (frame->address - choice.symbols->value) % SMALLEST_PAGE_SIZE;
    if (first != choice.symbols->section || offset > choice.symbols->size ||
        offset + SMALLEST_PAGE_SIZE <= choice.symbols->size) {
        add_dead_end(job, index, build,
                     PROBLEM(PROBLEM_FRAME_NEEDS_KALLSYMS, .subject = build->file->path));
        return;
    }
    job->frames[index].symbol_offset = offset;
    add_at_kernel_symbol(job, index, build, module, choice.symbols);
}

static uint64_t room_of(const struct symbol *symbol)
{
    return symbol->size ? symbol->size : symbol->section->size - symbol->value;
}

void sites_add_at_kernel_symbol(struct job *job, size_t index, const struct build *build)
{
    const struct log_frame *frame = &job->frames[index];
    struct module *module = trace_file_module(&job->files, build->file);
    struct symbol_query query = {frame->symbol, frame->symbol_offset, frame->symbol_size,
                                 frame->role == FRAME_RETURN || frame->role == FRAME_STALE,
                                 .may_lack_suffix = true};
    struct problem problem = {PROBLEM_FRAME_UNKNOWN_SYMBOL, .subject = build->file->path,
                              .other = frame->symbol, .number = frame->symbol_size,
                              .limit = NAMESAKE_LIMIT};
    struct symbol_choice choice;
    if (!module)
        return;
    symbols_expect(module_symbols(module), job->batch->frame_count);
    if (!symbols_choose(module_symbols(module), &query, &choice) || !choice.symbols->section) {
        add_dead_end(job, index, build, &problem);
    } else if (choice.size_is_wrong) {
        /* The size that kallsyms gives a label or a variable varies between releases. */
        problem.code = PROBLEM_FRAME_WRONG_SIZE;
        site_add_misfit(job, index, build, &problem)->fit =
            choice.symbols->kind == SYMBOL_FUNCTION ? FIT_NONE : FIT_UNKNOWN;
    } else if (frame->symbol_offset >
                   (frame->symbol_size ? frame->symbol_size : room_of(choice.symbols)) ||
               choice.count > NAMESAKE_LIMIT) {
        problem.code =
            choice.count > NAMESAKE_LIMIT ? PROBLEM_TOO_MANY_NAMESAKES : PROBLEM_FRAME_BEYOND_SIZE;
        add_dead_end(job, index, build, &problem);
    } else {
        add_kernel_namesakes(job, index, build, module, &choice);
    }
}
