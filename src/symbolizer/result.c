/* Makes the result of one request, from its module's answers. */
#include "base/answer.h"
#include "base/layout.h"
#include "base/threads.h"
#include "demangle/cache.h"
#include "format/symbol.h"
#include "modules/module.h"
#include "modules/query_address.h"
#include "source/resolver.h"
#include "source/source.h"
#include "symbolizer/request.h"
#include "symbolizer/symbolizer.h"
#include "symbols/symbols.h"

#include <stdbool.h>
#include <stdint.h>
#include <string.h>

enum { LOOKBACK_LIMIT = 4096 }; /* in bytes */

/* GNU knows a variable only by its first byte, and only with a line. Other answers for a variable
 * must not hide the code that an object file has at the same address, in a later section. */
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
    if (answer->reason.kind != REASON_LINE_ZERO || frames->count == 0)
        return false;
    uint64_t function_start = frames->details[frames->count - 1].start;
    earlier->position = answer->position;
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

void request_answer(struct symbolizer *symbolizer, const struct request *request)
{
    struct result *result = &symbolizer->result;
    struct answer *answer = &result->answer;
    struct module *module = request->module;
    result_start(result, request);
    if (request->section == NO_SECTION) {
        result->file_address = request->offset;
        result->is_approximate = false;
        answer->position = (struct section_offset){0};
        answer->reason = (struct reason){.kind = REASON_NO_SECTION};
        answer->variable = (struct variable_extent){0};
        answer->frames.count = 0;
    } else {
        do {
            find_answer(request, answer);
            if (request->is_variable && !request->is_frame)
                result->variable = describe_variable(module, answer);
            else if (symbolizer->options->skips_line_zero)
                result->is_approximate =
                    skip_line_zero(module->resolver, answer, &symbolizer->earlier);
            if (symbolizer->options->settings.gives_source_checksums)
                for (size_t i = 0; i < answer->frames.count; i++)
                    result->checksums[i] =
                        resolver_find_checksum(module->resolver, answer->frames.items[i].file);
        } while (module_must_retry(module));
        result->file_address = position_address(answer->position);
        if (symbolizer->options->demangles)
            result_demangle(result, module->demangled, MAIN_WORKER);
    }

    if (request->is_frame && module) {
        result->problem = check_frame_answer(request, answer, &symbolizer->arena);
        if (result->problem)
            answer->frames.count = 0;
    }
}
