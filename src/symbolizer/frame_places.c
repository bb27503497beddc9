/* Places a frame in a file by what its own text says, and reads the evidence there. */
#include "base/answer.h"
#include "base/arena.h"
#include "base/c_string.h"
#include "base/compiler.h"
#include "base/layout.h"
#include "base/mappings.h"
#include "base/problem.h"
#include "base/query.h"
#include "base/report.h"
#include "format/object.h"
#include "format/symbol.h"
#include "locate/file_names.h"
#include "machine/machine.h"
#include "modules/module.h"
#include "modules/module_set.h"
#include "modules/query_address.h"
#include "process/load_bias.h"
#include "source/resolver.h"
#include "symbolizer/frames.h"
#include "symbolizer/request.h"
#include "symbolizer/symbolizer.h"
#include "symbols/symbols.h"
#include "symbols/trampolines.h"

#include <libiberty.h>
#include <stdbool.h>
#include <stdint.h>
#include <string.h>
#include <sys/param.h>
#include <sys/utsname.h>

static struct frame_position frame_position_of(const struct layout *layout,
                                               struct query_address target)
{
    struct section_offset position = first_position_of(layout, target);
    if (!position.section)
        return (struct frame_position){as_linked(target), NO_SECTION};
    return (struct frame_position){position.offset,
                                   (uint32_t)layout_section_index(layout, position.section)};
}

static uint64_t without_mode_bit(const struct object *object, uint64_t address)
{
    return address & ~(uint64_t)object->machine->mode_bit;
}

static enum call_evidence call_ends_at(struct object *object, uint64_t address)
{
    struct section_offset last_byte = layout_next_position(&object->layout, address - 1, NULL);
    if (object->layout.is_relocatable || (last_byte.section && last_byte.section->is_overlay))
        return CALL_UNKNOWN;
    return object_find_call(object, last_byte);
}

enum call_evidence code_follows_call(struct object *object, uint64_t address)
{
    return call_ends_at(object, without_mode_bit(object, address));
}

enum call_evidence code_is_in_call(struct object *object, uint64_t address)
{
    const struct machine *machine = object->machine;
    enum call_evidence evidence = CALL_UNKNOWN;
    for (unsigned distance = 1; distance <= machine->longest_step_back && evidence != CALL_PRESENT;
         distance++)
        if ((address + distance) % machine->instruction_alignment == 0)
            evidence = call_ends_at(object, address + distance);
    return evidence;
}

/* A debug-only copy has no code, but the binary of the same build may be at hand. */
static struct frame_file *find_copy_with_code(struct frame_job *job, const struct frame_file *file,
                                              const char *named_path)
{
    const char *name = lbasename(file->path);
    const char *beside = arena_printf(&job->arena, "%.*s%s", (int)(name - file->path), file->path,
                                      file_name_stem(name, &job->arena));
    struct module_name wanted = {
        .owner = OWNER_FILE,
        .path = named_path ? named_path : beside,
        .build_id = file->build_id,
        .local_path = beside,
        .is_from_report = true,
        .needs_code = true,
    };
    struct module *module = module_set_find(job->symbolizer->modules, &wanted).module;
    return module ? frame_file_of(job, module) : NULL;
}

struct object *frame_file_code(struct frame_job *job, struct frame_file *file,
                               const char *named_path)
{
    struct object *own = file->module->object;
    if (!file->has_sought_code) {
        size_t deferrals = module_set_deferral_count(job->symbolizer->modules);
        if (object_knows_calls(own))
            file->with_code = file;
        else if (file->build_id && own->machine->follows_call)
            file->with_code = find_copy_with_code(job, file, named_path);
        file->has_sought_code = deferrals == module_set_deferral_count(job->symbolizer->modules);
    }
    struct module *module = file->with_code ? frame_file_module(job, file->with_code) : NULL;
    return module ? module->object : own;
}

static bool is_trampoline(struct module *module, uint64_t address)
{
    struct object *object = module->object;
    address = without_mode_bit(object, address);
    return object->machine->trampoline_count > 0 &&
           trampoline_is_at(object, module_symbols(module),
                            layout_next_position(&object->layout, address, NULL));
}

static void locate_in_function(struct placed_frame *placed, struct module *module, uint64_t address)
{
    address = without_mode_bit(module->object, address);
    struct section_offset position = layout_next_position(module_layout(module), address, NULL);
    const struct symbol *symbol =
        position.section ? symbols_find(module_symbols(module), position.section, position.offset)
                         : NULL;
    if (!symbol)
        return;
    placed->starts_function = position.offset - symbol->value <= 1; /* Go adds 1. */
    placed->is_inside_function =
        !placed->starts_function && position.offset - symbol->value < symbol->size;
}

static void read_evidence(struct frame_job *job, size_t index, struct module *module,
                          uint64_t address)
{
    const struct log_frame *frame = &job->frames[index];
    struct placed_frame *placed = &job->placed[index];
    if (frame->role == FRAME_EXACT || frame->role == FRAME_AFTER_TRAP ||
        frame->role == FRAME_VARIABLE)
        return;
    /* In a stack that may be made up, calls can only show that the producer did not step back. One
     * entry that follows no call rules that out, unless it is the crash site, so the rest are not
     * read. */
    if (frame->may_be_made_up && !frame->starts_stack && !frame[-1].starts_stack &&
        placed[-1].follows_call != CALL_PRESENT)
        return;
    struct object *code =
        frame_file_code(job, placed->file, frame->file ? frame->file : placed->mapped_path);
    placed->follows_call = code_follows_call(code, address);
    if (placed->follows_call == CALL_UNKNOWN && frame->role != FRAME_ADJUSTED) {
        uint64_t last_byte = without_mode_bit(code, address) - 1;
        struct section_offset position =
            layout_next_position(module_layout(module), last_byte, NULL);
        if (position.section && resolver_lists_call(module_resolver(module), position))
            placed->follows_call = CALL_PRESENT;
    }
    if (frame_is_stack_entry(frame) && placed->file->with_code)
        placed->is_in_call = code_is_in_call(code, address);
    if (placed->follows_call == CALL_PRESENT || frame->role == FRAME_STACK_WORD ||
        frame->may_be_made_up)
        return;
    /* Some producers step back from a trampoline as from any other entry. */
    placed->is_trampoline = frame_is_stack_entry(frame) &&
                            (is_trampoline(module, address) || is_trampoline(module, address + 1));
    if (placed->follows_call == CALL_ABSENT && frame->role != FRAME_ADJUSTED && placed->is_in_code)
        locate_in_function(placed, module, address);
}

static void set_bias(struct frame_job *job, size_t index, uint64_t address)
{
    struct placed_frame *placed = &job->placed[index];
    placed->bias = job->frames[index].address - address;
    placed->has_bias = job->frames[index].address != 0 && placed->bias % SMALLEST_PAGE_SIZE == 0;
    if (placed->has_bias)
        frame_note_load(job, placed->file, placed->bias);
}

static void disprove(struct frame_job *job, size_t index, const struct problem *problem)
{
    job->placed[index].disproves_file = true;
    frame_refuse(job, index, problem);
}

/* Producers leave out a symbol's version, and some add "()" to a name that has no parameters. */
static bool choose_symbols(struct frame_job *job, struct module *module, const char *name,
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

/* Counts the symbols that fit the frame. A loader moves a file by whole pages, so a run-time
 * address fixes the place within the page, but for the bit that selects an instruction set. */
static size_t count_fitting(const struct log_frame *frame, const struct module *module,
                            const struct symbol_choice *choice, uint64_t *address)
{
    size_t count = 0;
    for (const struct symbol *symbol = choice->symbols; symbol < choice->symbols + choice->count;
         symbol++) {
        uint64_t start = symbol_address(symbol) + frame->symbol_offset;
        uint64_t slack = frame->address ? (frame->address - start) % SMALLEST_PAGE_SIZE : 0;
        bool fits = slack <= module->object->machine->mode_bit;
        if (!frame->has_symbol_offset)
            fits = slack <= symbol->size && symbol->size < SMALLEST_PAGE_SIZE;
        else if (!frame->address)
            fits = symbol->section && symbol->section->is_code &&
                   (symbol->size == 0 || frame->symbol_offset <= symbol->size);
        if (!frame->has_symbol_offset && frame->address - start <= symbol->size) {
            *address = frame->address;
            return 1;
        }
        if (fits) {
            *address = start + slack;
            count++;
        }
    }
    return count;
}

bool frame_symbol_address(struct frame_job *job, size_t index, struct frame_file *file,
                          uint64_t *address)
{
    const struct log_frame *frame = &job->frames[index];
    struct module *module = frame_file_module(job, file);
    struct symbol_choice choice;
    return module && frame->symbol && (frame->has_symbol_offset || frame->address) &&
           !module_layout(module)->is_relocatable &&
           choose_symbols(job, module, frame->symbol, &choice) &&
           count_fitting(frame, module, &choice, address) == 1;
}

/* A name that the file lacks proves nothing, as producers spell names in many ways. */
static void check_symbol(struct frame_job *job, size_t index, struct module *module,
                         uint64_t address)
{
    const struct log_frame *frame = &job->frames[index];
    struct placed_frame *placed = &job->placed[index];
    struct symbol_choice choice;
    if (!(frame->has_symbol_offset || frame->is_inside_symbol) ||
        !choose_symbols(job, module, frame->symbol, &choice))
        return;
    for (const struct symbol *symbol = choice.symbols; symbol < choice.symbols + choice.count;
         symbol++) {
        uint64_t into = address - symbol_address(symbol);
        placed->symbol_fits |= frame->is_inside_symbol ? into < symbol->size
                                                       : are_within(into, frame->symbol_offset, 1);
    }
    if (!placed->symbol_fits && !placed->build_id_fits &&
        (frame->is_inside_symbol || symbols_are_complete(module_symbols(module))))
        disprove(
            job, index,
            PROBLEM(PROBLEM_FRAME_SYMBOL_MOVED, .subject = module->path, .other = frame->symbol));
}

static void place(struct frame_job *job, size_t index, struct module *module, uint64_t address)
{
    struct placed_frame *placed = &job->placed[index];
    const struct layout *layout = module_layout(module);
    placed->state = PLACE_FOUND;
    placed->is_by_address = true;
    placed->is_variable = job->frames[index].role == FRAME_VARIABLE;
    placed->exact = frame_position_of(layout, linked_address(address));
    struct query_address call = locate_call(module, linked_address(address));
    bool is_near = call.kind == ADDRESS_LINKED && placed->exact.section != NO_SECTION &&
                   address - call.value <= placed->exact.offset;
    placed->call = is_near ? (struct frame_position){placed->exact.offset - (address - call.value),
                                                     placed->exact.section}
                           : frame_position_of(layout, call);
    placed->is_in_code =
        (placed->exact.section != NO_SECTION && layout->sections[placed->exact.section].is_code) ||
        (placed->call.section != NO_SECTION && layout->sections[placed->call.section].is_code);
    set_bias(job, index, address);
    read_evidence(job, index, module, address);
}

void frame_place_at(struct frame_job *job, size_t index, struct frame_file *file, uint64_t address)
{
    struct module *module = frame_file_module(job, file);
    if (!module)
        return;
    job->placed[index].file = file;
    place(job, index, module, address);
    /* A name that did not lead to a file is a symbol. */
    if (!job->frames[index].has_one_name || job->placed[index].problem)
        check_symbol(job, index, module, address);
    job->placed[index].symbol_fits &=
        job->frames[index].address != 0 || job->frames[index].offset_kind != OFFSET_NONE;
}

/* A debug-only copy may have lost its offsets. */
static struct query_address locate_offset_in_file(struct frame_job *job, size_t index,
                                                  struct frame_file *file)
{
    const struct log_frame *frame = &job->frames[index];
    struct query_address target = locate_file_offset(module_layout(file->module), frame->offset);
    return target.kind != ADDRESS_NOWHERE
               ? target
               : locate_file_offset(&frame_file_code(job, file, frame->file)->layout,
                                    frame->offset);
}

/* Says how much speaks for the frame's being at this address. */
static unsigned weigh_address(struct frame_job *job, size_t index, struct frame_file *file,
                              uint64_t address)
{
    enum { SYMBOL_WEIGHT = 4 };
    struct object *code = frame_file_code(job, file, job->frames[index].file);
    if (!machine_follows_code(&code->layout, address + 1))
        return 0;
    uint64_t by_symbol;
    if (frame_symbol_address(job, index, file, &by_symbol) && by_symbol == address)
        return SYMBOL_WEIGHT;
    return 1 + (job->frames[index].role == FRAME_RETURN &&
                (code_follows_call(code, address) == CALL_PRESENT ||
                 code_is_in_call(code, address) == CALL_PRESENT));
}

/* perf prints offsets or addresses, depending on its release, and in a program with fixed addresses
 * the two look alike. The report's first frames in the file show which it is. */
static bool has_addresses_as_offsets(struct frame_job *job, size_t index, struct frame_file *file)
{
    enum { MOST_FRAMES = 256 };
    const struct report *report = job->current->report;
    if (file->weighed_report == report)
        return file->has_addresses_as_offsets;
    unsigned as_addresses = 0, as_offsets = 0;
    size_t end = MIN(index + MOST_FRAMES, report->first_frame + report->frame_count);
    for (size_t i = index; i < end; i++) {
        const struct log_frame *frame = &job->frames[i];
        if (frame->offset_kind != OFFSET_IN_FILE ||
            !strings_are_equal(frame->file, job->frames[index].file))
            continue;
        as_addresses += weigh_address(job, i, file, frame->offset);
        struct query_address target = locate_offset_in_file(job, i, file);
        if (target.kind != ADDRESS_NOWHERE)
            as_offsets += weigh_address(job, i, file, target.value);
    }
    file->weighed_report = report;
    file->has_addresses_as_offsets = as_addresses > as_offsets;
    return file->has_addresses_as_offsets;
}

/* A sanitizer's offsets include the image base, which a PDB does not record. So this tries none,
 * and then the four that linkers use by default. */
static uint64_t without_image_base(const struct layout *layout, uint64_t address)
{
    static const uint64_t bases[] = {0, 0x180000000, 0x140000000, 0x10000000, 0x400000};
    for (size_t i = 0; i < COUNT_OF(bases); i++)
        if (layout_next_position(layout, address - bases[i], NULL).section)
            return address - bases[i];
    return address;
}

static uint64_t address_of_offset(struct frame_job *job, size_t index, struct frame_file *file)
{
    const struct log_frame *frame = &job->frames[index];
    const struct layout *layout = module_layout(file->module);
    uint64_t address = frame->offset, from_start = frame->offset + layout->load_base;
    if (frame->offset_kind == OFFSET_IN_FILE) {
        if (layout->has_fixed_address && has_addresses_as_offsets(job, index, file))
            return address;
        struct query_address target = locate_offset_in_file(job, index, file);
        return target.kind == ADDRESS_NOWHERE ? address : target.value;
    }
    bool is_as_linked = frame->offset_kind == OFFSET_LINKED || frame->address - address <= 1;
    if (from_start != address && layout_next_position(layout, from_start, NULL).section &&
        (!is_as_linked || frame->address == from_start ||
         !layout_next_position(layout, address, NULL).section))
        address = from_start;
    if (layout->conventions.has_relative_addresses && layout->load_base == 0)
        address = without_image_base(layout, address);
    /* glog steps back in the offset but not in the address, so that step is undone. */
    bool is_stepped_back = frame->role != FRAME_ADJUSTED && frame->address != 0 &&
                           (frame->address - address) % SMALLEST_PAGE_SIZE == 1;
    return address + is_stepped_back;
}

void frame_place_at_offset(struct frame_job *job, size_t index, struct frame_file *file)
{
    if (frame_file_module(job, file))
        frame_place_at(job, index, file, address_of_offset(job, index, file));
}

/* A backtrace names an exported symbol, which static ones can share a name with. The run-time
 * address tells which is meant, and whether this is the same build at all. */
static void place_at_symbol(struct frame_job *job, size_t index, struct module *module)
{
    const struct log_frame *frame = &job->frames[index];
    struct placed_frame *placed = &job->placed[index];
    struct symbol_choice choice;
    uint64_t address;
    if (!choose_symbols(job, module, frame->symbol, &choice)) {
        /* A producer that demangles, or that lists the PLT as perf does, has names of its own. */
        placed->disproves_file = !frame->may_be_stale && !strpbrk(frame->symbol, "(:") &&
                                 symbols_are_complete(module_symbols(module));
        frame_note_problem(
            job, index,
            PROBLEM(PROBLEM_FRAME_UNKNOWN_SYMBOL, .subject = module->path, .other = frame->symbol));
        placed->state = placed->disproves_file ? PLACE_REFUSED : PLACE_PENDING;
        return;
    }
    size_t count = count_fitting(frame, module, &choice, &address);
    if (count == 1) {
        place(job, index, module, address);
        placed->symbol_fits = frame->address != 0;
    } else if (count > 1) {
        frame_refuse(job, index, PROBLEM(PROBLEM_FRAME_AMBIGUOUS, .number = count));
    } else {
        placed->has_bias = frame->address != 0;
        placed->bias = frame->address - symbol_address(&choice.symbols[0]) - frame->symbol_offset;
        disprove(
            job, index,
            PROBLEM(PROBLEM_FRAME_SYMBOL_MOVED, .subject = module->path, .other = frame->symbol));
    }
}

/* The kernel steps back before it looks a return address up, so the first byte of a function
 * becomes the end of the padding before it. */
static bool is_start_of_function(const struct log_frame *frame)
{
    return frame->symbol_offset == frame->symbol_size &&
           (starts_with(frame->symbol, "__pfx_") || starts_with(frame->symbol, "__cfi_"));
}

static void place_at_kernel_symbol(struct frame_job *job, size_t index, struct module *module)
{
    const struct log_frame *frame = &job->frames[index];
    struct placed_frame *placed = &job->placed[index];
    struct symbol_query query = {frame->symbol, frame->symbol_offset, frame->symbol_size,
                                 frame->role == FRAME_RETURN, .may_lack_suffix = true};
    struct symbol_choice choice;
    if (!symbols_choose(module_symbols(module), &query, &choice) || !choice.symbols[0].section) {
        frame_refuse(
            job, index,
            PROBLEM(PROBLEM_FRAME_UNKNOWN_SYMBOL, .subject = module->path, .other = frame->symbol));
        return;
    }
    const struct symbol *symbol = &choice.symbols[0];
    /* The size that kallsyms gives a label or a variable varies between releases, so only a
     * function's size can disprove the file. */
    placed->disproves_file =
        choice.size_is_wrong && symbol->kind == SYMBOL_FUNCTION && !frame->may_be_stale;
    if (choice.size_is_wrong)
        frame_refuse(job, index,
                     PROBLEM(PROBLEM_FRAME_WRONG_SIZE, .subject = module->path,
                             .other = frame->symbol, .number = frame->symbol_size));
    else if (frame->symbol_offset > frame->symbol_size)
        frame_refuse(job, index, PROBLEM(PROBLEM_FRAME_BEYOND_SIZE));
    else if (choice.count > 1)
        frame_refuse(job, index, PROBLEM(PROBLEM_FRAME_AMBIGUOUS_SIZE, .number = choice.count));
    if (placed->state == PLACE_REFUSED)
        return;

    placed->state = PLACE_FOUND;
    placed->symbol_fits = placed->is_in_code = true;
    placed->is_variable = !symbol->section->is_code;
    /* At offset 0 it is a pointer to the function, and no call came before it. */
    bool may_follow_call =
        frame->symbol_offset > 0 && !placed->is_variable && !is_start_of_function(frame);
    uint64_t address = symbol_address(symbol) + frame->symbol_offset;
    const struct layout *layout = module_layout(module);
    placed->exact = placed->call =
        frame_position_of(layout, locate_from_symbol(module, symbol, address, may_follow_call));
    if (frame->symbol_offset < frame->symbol_size)
        placed->exact =
            frame_position_of(layout, locate_from_symbol(module, symbol, address, false));
}

/* Returns the frame's run-time address. If the log gives only a file offset, the mapping is taken
 * to start at the first page of that offset's segment, with the page size that explains the
 * mapping's size. */
static uint64_t address_in_mapping(struct frame_job *job, size_t index, struct module *module)
{
    const struct log_frame *frame = &job->frames[index];
    if (frame->address != 0 || frame->offset_kind == OFFSET_NONE)
        return frame->address ? frame->address : frame->mapping_start;
    struct query_address target = locate_offset_in_file(job, index, job->placed[index].file);
    const struct segment *segment = target.kind == ADDRESS_LINKED
                                        ? layout_find_segment(module_layout(module), target.value)
                                        : NULL;
    if (!segment)
        return 0;
    uint64_t page_size = SMALLEST_PAGE_SIZE, end = segment->address + segment->size;
    while (page_size < MIN(segment->alignment, frame->mapping_size) &&
           roundup(end, page_size) - (segment->address & -page_size) != frame->mapping_size)
        page_size *= 2;
    return frame->mapping_start + (target.value - (segment->address & -page_size));
}

/* The mapping must hold all of a segment of code, and be no larger than a loader makes it. Without
 * offsets, two segments of one size cannot be told apart, and then the frame is refused. */
static void place_in_mapping(struct frame_job *job, size_t index, struct module *module)
{
    const struct log_frame *frame = &job->frames[index];
    bool has_offset = frame->offset_kind == OFFSET_IN_FILE;
    uint64_t address = address_in_mapping(job, index, module), bias;
    struct mapping mapping = {
        .start = frame->mapping_start,
        .end = frame->mapping_start + frame->mapping_size,
        .offset = has_offset ? frame->offset - (address - frame->mapping_start) : 0,
        .content = CONTENT_CODE,
        .is_file = true,
        .has_offset = has_offset,
    };
    struct mappings alone = {.all = {&mapping, 1, 1}};
    mappings_finish(&alone);
    if (!mappings_find(&alone, address) ||
        !load_bias_find(module_layout(module), &alone, &mapping, &bias)) {
        disprove(job, index, PROBLEM(PROBLEM_FRAME_MAPPING_MISFITS, .subject = module->path));
        return;
    }
    place(job, index, module, address - bias);
    job->placed[index].bias = bias;
    job->placed[index].has_bias = true;
    frame_note_load(job, job->placed[index].file, bias);
}

static const char *listed_build_id(const struct report *report, const char *path)
{
    const struct log_map *map = report_own_map(report);
    for (size_t i = 0; path && map && i < map->modules.count; i++) {
        const struct listed_module *listed = &map->modules.items[i];
        if (listed->build_id && listed->name &&
            strcmp(lbasename(listed->name), lbasename(path)) == 0)
            return listed->build_id;
    }
    return NULL;
}

/* Compares only pointers, as neighbouring frames usually share one copy of each string. */
static bool has_same_name(const struct log_frame *a, const struct log_frame *b)
{
    return a->owner == b->owner && a->file == b->file && a->build_id == b->build_id &&
           a->kernel_release == b->kernel_release;
}

/* A kernel log that names no release is most likely the running kernel's. If it is not, the sizes
 * of its symbols will show that. */
static struct frame_file *find_named_file(struct frame_job *job, size_t index)
{
    const struct log_frame *frame = &job->frames[index];
    struct placed_frame *placed = &job->placed[index];
    if (!frame->starts_trace && has_same_name(frame, frame - 1) && placed[-1].file &&
        !placed[-1].problem && !frame[-1].has_one_name &&
        placed[-1].file->pass == job->symbolizer->passes.number) {
        placed->build_id_fits = placed[-1].build_id_fits;
        return placed[-1].file;
    }
    struct module_name name = {frame->owner, frame->file, frame->build_id, frame->kernel_release,
                               .is_from_report = true};
    if (!name.build_id)
        name.build_id = listed_build_id(job->current->report, frame->file);
    struct utsname system;
    if (frame_is_in_kernel(frame) && !name.kernel_release && !job->symbolizer->options->file &&
        !module_set_find(job->symbolizer->modules, &name).module && uname(&system) == 0) {
        struct module_name running = name;
        running.kernel_release = system.release;
        if (module_set_find(job->symbolizer->modules, &running).module)
            return frame_find_file(job, index, running);
    }
    return frame_find_file(job, index, name);
}

/* The vDSO has no file, and calls nothing, so a caller in it is its trampoline. */
static bool is_in_vdso(const struct log_frame *frame)
{
    if (frame->symbol && starts_with(frame->symbol, "__kernel_"))
        return !frame_is_in_kernel(frame) && strstr(frame->symbol, "sig");
    return frame->file && !frame->symbol && starts_with(frame->file, "linux-vdso") &&
           frame->role == FRAME_RETURN && !frame->starts_stack;
}

static bool place_at_symbol_of_main(struct frame_job *job, size_t index)
{
    struct module *module = job->symbolizer->main;
    uint64_t address;
    if (!module || !frame_symbol_address(job, index, frame_file_of(job, module), &address))
        return false;
    struct frame_file *file = frame_find_main(job, index);
    if (file && frame_symbol_address(job, index, file, &address)) {
        frame_place_at(job, index, file, address);
        job->placed[index].symbol_fits = job->frames[index].address != 0;
    }
    return true;
}

void frame_place_by_name(struct frame_job *job, size_t index)
{
    const struct log_frame *frame = &job->frames[index];
    struct placed_frame *placed = &job->placed[index];
    if (frame_place_by_listing(job, index))
        return;
    placed->is_trampoline = is_in_vdso(frame);
    if (placed->is_trampoline)
        frame_refuse(job, index, PROBLEM(PROBLEM_FRAME_IN_VDSO));
    bool has_only_symbol = frame->owner == OWNER_UNNAMED && frame->address == 0;
    if (placed->is_trampoline ||
        ((frame->has_one_name || has_only_symbol) && place_at_symbol_of_main(job, index)))
        return;
    if (frame->owner != OWNER_UNNAMED)
        placed->file = find_named_file(job, index);
    else if (frame->offset_kind != OFFSET_NONE)
        placed->file = frame_find_main(job, index);
    if (!placed->file)
        return;

    struct module *module = placed->file->module;
    if (frame->symbol_size != 0)
        place_at_kernel_symbol(job, index, module);
    else if (frame->mapping_size != 0)
        place_in_mapping(job, index, module);
    else if (frame->offset_kind != OFFSET_NONE)
        frame_place_at_offset(job, index, placed->file);
    else if (frame->has_symbol_offset)
        place_at_symbol(job, index, module);
}
