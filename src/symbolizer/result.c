#include "symbolizer/result.h"

#include "base/answer.h"
#include "base/compiler.h"
#include "base/layout.h"
#include "base/memory.h"
#include "base/sort.h"
#include "base/threads.h"
#include "demangle/cache.h"
#include "format/symbol.h"
#include "modules/module.h"
#include "modules/query_address.h"
#include "source/resolver.h"
#include "source/source.h"
#include "symbolizer/client.h"
#include "symbolizer/request.h"
#include "symbols/symbols.h"

#include <stdbool.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

enum { LOOKBACK_LIMIT = 4096 }; /* in bytes */

static struct keyed *sort_by_module(const struct request *requests, size_t count)
{
    struct keyed *order = memory_resize(NULL, count, sizeof *order);
    for (size_t i = 0; i < count; i++)
        order[i] = (struct keyed){(uintptr_t)requests[i].module, i};
    sort_keyed(order, count);
    return order;
}

static void look_ahead(struct answerer *answerer, struct module *module, size_t count,
                       bool may_ask_again)
{
    resolver_look_ahead(module_resolver(module), answerer->positions.items, count, may_ask_again);
    if (answerer->options->demangles)
        module_expect_names(module, count);
}

void answerer_look_ahead(struct answerer *answerer, struct request *requests, size_t count,
                         bool may_ask_again)
{
    struct module *module = NULL;
    struct keyed *order = NULL; /* Most batches are for one module, and need no sorting. */
    for (size_t i = 0; i < count && !order; i++) {
        if (!module)
            module = requests[i].module;
        else if (requests[i].module != module && requests[i].module)
            order = sort_by_module(requests, count);
    }

    VEC_RESERVE(&answerer->positions, count);
    struct section_offset *positions = answerer->positions.items;
    uint32_t ticket = 0;
    for (size_t i = 0; i < count; i++) {
        struct request *request = &requests[order ? order[i].value : i];
        if (!request->module || request->section == NO_SECTION)
            continue;
        if (request->module != module && ticket > 0) {
            look_ahead(answerer, module, ticket, may_ask_again);
            ticket = 0;
        }
        module = request->module;
        positions[ticket] = request_position(request);
        request->ticket = ticket++;
    }
    if (ticket > 0)
        look_ahead(answerer, module, ticket, may_ask_again);
    free(order);
}

/* GNU addr2line finds a variable only at its first byte, and only if it has a line. Any other match
 * of a variable must not hide code at the same address in a later section of an object file. */
static bool is_conclusive(const struct answer *answer)
{
    if (answer->variable.is_variable)
        return answer->variable.offset == answer->position.offset &&
               frames_have_line(&answer->frames);
    return answer->frames.count > 0;
}

/* As in GNU, the first section that holds the address and has an answer wins. */
static void find_answer(const struct request *request, struct answer *answer)
{
    struct resolver *resolver = module_resolver(request->module);
    struct section_offset second_best = {0};
    size_t ticket = request->ticket;
    for (struct section_offset position = request_position(request); position.section;
         ticket = NO_TICKET) {
        answer->position = position;
        resolver_find(resolver, answer, ticket);
        if (is_conclusive(answer) || !request->is_by_address)
            return;
        if (answer->frames.count > 0 && !second_best.section)
            second_best = position;
        position = layout_next_position(module_layout(request->module), position_address(position),
                                        position.section);
    }
    if (second_best.section && second_best.section != answer->position.section) {
        answer->position = second_best;
        resolver_find(resolver, answer, NO_TICKET);
    }
}

/* Gives an innermost frame at line 0 the nearest earlier line of its function, if all the code
 * between is at line 0 too. */
static bool skip_line_zero(struct resolver *resolver, struct answer *answer, struct answer *earlier)
{
    struct frames *frames = &answer->frames;
    if (answer->reason.kind != REASON_LINE_ZERO || frames->count == 0 || frames_have_line(frames))
        return false;
    earlier->position = answer->position;
    earlier->frames.selection = FRAMES_OUTERMOST;
    resolver_find(resolver, earlier, NO_TICKET);
    uint64_t function_start = earlier->frames.details[0].start;
    earlier->frames.selection = frames->selection;
    for (size_t step = 0; earlier->position.offset > function_start && step < LOOKBACK_LIMIT;
         step++) {
        earlier->position.offset--;
        resolver_find(resolver, earlier, NO_TICKET);
        if (frames_have_line(&earlier->frames)) {
            struct frame found = earlier->frames.items[0];
            found.function = frames->items[0].function;
            found.inlined = frames->items[0].inlined;
            frames->items[0] = found;
            return true;
        }
        if (earlier->reason.kind != REASON_LINE_ZERO)
            break;
    }
    return false;
}

/* Returns the symbol of the variable or else the function that covers the position, or NULL. */
static const struct symbol *symbol_around(struct symbols *symbols, struct section_offset position)
{
    const struct symbol *symbol = symbols_find_data(symbols, position);
    if (symbol)
        return symbol;
    symbol = symbols_find(symbols, position.section, position.offset);
    return symbol && !symbol_ends_before(symbol, position.offset) ? symbol : NULL;
}

static struct variable_description describe_variable(struct module *module,
                                                     const struct answer *answer)
{
    const struct symbol *symbol = symbol_around(module_symbols(module), answer->position);
    const struct frame *frame = &answer->frames.items[0];
    /* A malformed index can give a variable no frame, or no name. */
    if (!answer->variable.is_variable || answer->frames.count == 0 || !frame->function) {
        if (!symbol)
            return (struct variable_description){0};
        return (struct variable_description){symbol->name, symbol_address(symbol), symbol->size,
                                             .file = symbol_source_file(symbol)};
    }
    struct variable_description variable = {
        .name = frame->function,
        .start = answer->position.section->address + answer->variable.offset,
        .size = answer->variable.size,
        .file = frame->file,
        .line = frame->line,
        .is_from_answer = true,
    };
    /* Only its symbol says which function a static variable is in. */
    if (symbol && symbol_address(symbol) == variable.start && strstr(symbol->name, variable.name))
        variable.name = symbol->name;
    variable.start -= layout_variable_base(module_layout(module));
    return variable;
}

bool result_demangle(struct result *result, struct demangle_cache *cache, size_t worker)
{
    struct frames *frames = &result->answer.frames;
    for (struct frame *frame = frames->items; frame < frames->items + frames->count; frame++)
        if (frame->function &&
            !(frame->function = demangle_cache_get(cache, frame->function, worker)))
            return false;
    return !result->variable.name ||
           (result->variable.name = demangle_cache_get(cache, result->variable.name, worker));
}

/* It is inline for the plain addresses of a large batch. */
inline void result_start(struct result *result, const struct request *request)
{
    static const struct request_notes no_notes;
    const struct request_notes *notes = request->notes ? request->notes : &no_notes;
    result->binary = request->module ? &request->module->summary : NULL;
    result->problem = notes->problem;
    result->is_new_problem = notes->is_new_problem;
    result->mapped = notes->mapped;
    result->doubt = notes->doubt;
    result->has_address = request->has_address;
    result->address = request->address;
    result->variable = (struct variable_description){0};
}

struct asked_request {
    struct answerer *answerer;
    const struct request *request;
};

ALWAYS_INLINE struct module *look_up(void *context)
{
    const struct asked_request *asked = context;
    const struct request *request = asked->request;
    const struct symbolizer_options *options = asked->answerer->options;
    struct result *result = &asked->answerer->result;
    struct answer *answer = &result->answer;
    struct module *module = request->module;
    find_answer(request, answer);
    if (request->is_variable && !request->is_frame)
        result->variable = describe_variable(module, answer);
    else if (options->skips_line_zero)
        result->is_approximate =
            skip_line_zero(module->resolver, answer, &asked->answerer->earlier);
    if (options->settings.gives_source_checksums)
        for (size_t i = 0; i < answer->frames.count; i++)
            result->checksums[i] =
                resolver_find_checksum(module->resolver, answer->frames.items[i].file);
    return module;
}

/* A frame of a log must lie in code, unless it is a variable. */
static void check_frame(struct answerer *answerer, const struct request *request)
{
    struct answer *answer = &answerer->result.answer;
    const struct section *section = answer->position.section;
    if (section &&
        (request->is_variable || (!answer->variable.is_variable &&
                                  (section->is_code || frames_have_line(&answer->frames)))))
        return;
    answerer->problem =
        (struct problem){section ? PROBLEM_FRAME_NOT_IN_CODE : PROBLEM_FRAME_OUTSIDE_SECTIONS,
                         .subject = request->module->path};
    answerer->result.problem = &answerer->problem;
    answer->frames.count = 0;
}

/* Answers with the function name from kallsyms when no file has an answer. */
static void answer_with_name(struct result *result, const char *name)
{
    static const struct binary_summary none = {.path = NULL};
    static const struct section nowhere = {.name = ""};
    struct answer *answer = &result->answer;
    frames_start(&answer->frames, (struct frame){.function = name});
    answer->frames.details[0] = (struct function_details){0};
    result->checksums[0] = (struct source_checksum){0};
    result->binary = result->binary ? result->binary : &none;
    answer->position.section = answer->position.section ? answer->position.section : &nowhere;
}

void answerer_answer(struct answerer *answerer, const struct request *request)
{
    struct result *result = &answerer->result;
    struct answer *answer = &result->answer;
    result_start(result, request);
    if (request->section == NO_SECTION) {
        result->file_address = request->offset;
        result->is_approximate = false;
        answer->position = (struct section_offset){0};
        answer->reason = (struct reason){.kind = REASON_NO_SECTION};
        answer->variable = (struct variable_extent){0};
        answer->frames.count = 0;
    } else {
        module_ask(look_up, &(struct asked_request){answerer, request});
        result->file_address = position_address(answer->position);
        if (answerer->options->demangles)
            result_demangle(result, request->module->demangled, MAIN_WORKER);
    }
    if (request->is_frame && request->module)
        check_frame(answerer, request);
    if (request->notes && request->notes->name && answer->frames.count == 0)
        answer_with_name(result, request->notes->name);
}
