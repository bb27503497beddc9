/* Locates the frames of a log. The log may be from another build, so a frame is refused on any sign
 * that its file does not fit. */
#include "base/answer.h"
#include "base/arena.h"
#include "base/c_string.h"
#include "base/hash.h"
#include "base/layout.h"
#include "base/problem.h"
#include "base/query.h"
#include "format/object.h"
#include "format/symbol.h"
#include "process/load_bias.h"
#include "process/mappings.h"
#include "symbolizer/module.h"
#include "symbolizer/query_address.h"
#include "symbolizer/request.h"
#include "symbolizer/symbolizer.h"
#include "symbols/symbols.h"
#include "symbols/trampolines.h"

#include <stdbool.h>
#include <stdint.h>
#include <string.h>

static struct query_address locate_kernel_symbol(struct symbolizer *symbolizer,
                                                 const struct query *frame, struct request *request)
{
    /* At offset 0 it is a pointer to the function, and no call came before it. */
    struct symbol_query query = {frame->symbol, frame->value, frame->symbol_size,
                                 frame->role == ROLE_RETURN && frame->value > 0};
    struct module *module = request->module;
    struct symbol_choice choice;
    if (!symbols_choose(module_symbols(module), &query, &choice) || !choice.symbols[0].section)
        return REFUSE(symbolizer, request, PROBLEM_FRAME_UNKNOWN_SYMBOL, .subject = module->path,
                      .other = frame->symbol);
    if (choice.size_is_wrong)
        return REFUSE(symbolizer, request, PROBLEM_FRAME_WRONG_SIZE, .subject = module->path,
                      .other = frame->symbol, .number = frame->symbol_size);
    if (frame->symbol_size != 0 && frame->value > frame->symbol_size)
        return REFUSE(symbolizer, request, PROBLEM_FRAME_BEYOND_SIZE);
    if (choice.count > 1)
        return REFUSE(symbolizer, request, PROBLEM_FRAME_AMBIGUOUS_SIZE, .number = choice.count);

    const struct symbol *symbol = &choice.symbols[0];
    request->is_variable = !symbol->section->is_code;
    return locate_from_symbol(module, symbol, symbol_address(symbol) + frame->value,
                              choice.is_return_address && !request->is_variable);
}

struct verdict_on_file {
    uint64_t stamp;
    bool is_other_build;
};

static bool is_other_build(const struct symbolizer *symbolizer, const struct module *module)
{
    const struct verdict_on_file *verdict = table_find(&symbolizer->verdicts, module->stamp);
    return verdict && verdict->is_other_build;
}

/* A frame that is only an offset fits any build, so it goes by the last that could be checked. */
static void note_build(struct symbolizer *symbolizer, const struct module *module, bool is_other)
{
    if (is_other == is_other_build(symbolizer, module))
        return;
    struct verdict_on_file *verdict = table_intern(&symbolizer->verdicts, module->stamp,
                                                   &symbolizer->verdict_arena, sizeof *verdict);
    verdict->is_other_build = is_other;
}

/* A backtrace names an exported symbol, which static ones can share a name with. The run-time
 * address tells which is meant, and whether this is the same build at all. */
static struct query_address locate_exported_symbol(struct symbolizer *symbolizer,
                                                   const struct query *frame,
                                                   struct request *request)
{
    struct module *module = request->module;
    struct symbol_choice choice;
    if (!symbols_choose(module_symbols(module), &(struct symbol_query){.name = frame->symbol},
                        &choice) ||
        !choice.symbols[0].section)
        return REFUSE(symbolizer, request, PROBLEM_FRAME_UNKNOWN_SYMBOL, .subject = module->path,
                      .other = frame->symbol);

    /* A loader moves a file by whole pages, so the right symbol leaves no slack within the page,
     * but for the bit that selects an instruction set. */
    struct query_address target = {0};
    size_t match_count = 0;
    for (size_t i = 0; i < choice.count; i++) {
        uint64_t address = symbol_address(&choice.symbols[i]) + frame->value;
        uint64_t slack =
            frame->run_time_address ? (frame->run_time_address - address) % SMALLEST_PAGE_SIZE : 0;
        if (slack <= module->object->machine->mode_bit) {
            target = linked_address(address + slack);
            match_count++;
        }
    }
    note_build(symbolizer, module, match_count == 0);
    if (match_count == 0)
        return REFUSE(symbolizer, request, PROBLEM_FRAME_SYMBOL_MOVED, .subject = module->path,
                      .other = frame->symbol);
    return match_count == 1
               ? target
               : REFUSE(symbolizer, request, PROBLEM_FRAME_AMBIGUOUS, .number = match_count);
}

/* The mapping must hold all of a segment of code, and be no larger than a loader makes it. Another
 * build whose code fills the same pages cannot be told from this one. Without offsets, neither can
 * two segments of one size, and then the frame is refused. */
static struct query_address locate_in_mapping(struct symbolizer *symbolizer,
                                              const struct query *frame, struct request *request)
{
    struct mapping mapping = {
        .start = frame->mapping_start,
        .end = frame->mapping_start + frame->mapping_size,
        .offset =
            frame->has_file_offset ? frame->file_offset - (frame->value - frame->mapping_start) : 0,
        .content = CONTENT_CODE,
        .is_file = true,
        .has_offset = frame->has_file_offset,
    };
    struct mappings alone = {.all = {&mapping, 1, 1}};
    mappings_finish(&alone);
    uint64_t bias;
    if (mappings_find(&alone, frame->value) &&
        load_bias_find(module_layout(request->module), &alone, &mapping, &bias))
        return linked_address(frame->value - bias);
    return REFUSE(symbolizer, request, PROBLEM_FRAME_MAPPING_MISFITS,
                  .subject = request->module->path);
}

static struct query_address locate_in_module(struct symbolizer *symbolizer,
                                             const struct query *frame, struct request *request)
{
    if (frame->form == FORM_SYMBOL)
        return locate_exported_symbol(symbolizer, frame, request);
    if (!frame->build_id && is_other_build(symbolizer, request->module))
        return REFUSE(symbolizer, request, PROBLEM_FRAME_AFTER_MISFIT,
                      .subject = request->module->path);
    return frame->form == FORM_MAPPED ? locate_in_mapping(symbolizer, frame, request)
                                      : linked_address(frame->value);
}

/* No call comes before the code that returns from a signal handler, and the frame after it is the
 * instruction that the signal interrupted. */
static struct query_address step_back(struct request *request, struct query_address target)
{
    if (target.kind == ADDRESS_NOWHERE)
        return target;
    struct module *module = request->module;
    struct object *object = module->object;
    struct query_address start = target;
    start.value &= ~(uint64_t)object->machine->mode_bit;
    request->is_trampoline =
        trampoline_is_at(object, module_symbols(module), first_position_of(&object->layout, start));
    return request->is_trampoline ? target : locate_call(module, target);
}

static struct query_address locate_bare_address(struct symbolizer *symbolizer,
                                                const struct query *frame, bool steps_back,
                                                struct request *request)
{
    if (!symbolizer->process &&
        !request_take_main(symbolizer, PROBLEM_FRAME_NEEDS_FILE_OR_MAPS, request))
        return (struct query_address){0};
    struct query_address target =
        locate_run_time(symbolizer, frame->value, frame->role == ROLE_RETURN, request);
    if (steps_back)
        target = step_back(request, target);
    if (symbolizer->process || first_position_of(module_layout(request->module), target).section)
        return target;
    return REFUSE(symbolizer, request,
                  symbolizer->options->has_load_address ? PROBLEM_FRAME_OUTSIDE_LOADED
                                                        : PROBLEM_FRAME_OUTSIDE_MAIN);
}

struct query_address locate_frame(struct symbolizer *symbolizer, const struct query *frame,
                                  struct request *request)
{
    bool steps_back = frame->role == ROLE_RETURN && !request->follows_trampoline;
    /* The vDSO has no file, so its trampolines are known by name. */
    request->is_trampoline = !query_is_in_kernel(frame) && frame->symbol &&
                             starts_with(frame->symbol, "__kernel_") &&
                             strstr(frame->symbol, "sig");
    if (request->is_trampoline)
        return REFUSE(symbolizer, request, PROBLEM_FRAME_IN_VDSO);
    if (frame->form == FORM_RUN_TIME)
        return locate_bare_address(symbolizer, frame, steps_back, request);

    if (frame->owner == OWNER_UNNAMED
            ? !request_take_main(symbolizer, PROBLEM_FRAME_NEEDS_FILE, request)
            : !request_find_owner(symbolizer, frame, request))
        return (struct query_address){0};
    if (query_is_in_kernel(frame) && frame->form == FORM_SYMBOL)
        return locate_kernel_symbol(symbolizer, frame, request);
    struct query_address target = locate_in_module(symbolizer, frame, request);
    return steps_back ? step_back(request, target) : target;
}

const struct problem *check_frame_answer(const struct request *request, const struct answer *answer,
                                         struct arena *arena)
{
    const struct section *section = answer->position.section;
    if (section &&
        (request->is_variable || (!answer->variable.is_variable &&
                                  (section->is_code || frames_have_line(&answer->frames)))))
        return NULL;
    return problem_copy(
        PROBLEM(section ? PROBLEM_FRAME_NOT_IN_CODE : PROBLEM_FRAME_OUTSIDE_SECTIONS,
                .subject = request->module->path),
        arena);
}
