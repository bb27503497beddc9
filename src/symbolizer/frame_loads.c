/* Places the frames that have only a run-time address. What is known comes first: the process, the
 * log's own map, and what other frames or the user say of where a file was loaded. Failing that, a
 * load address is guessed from where the file's calls end. */
#include "base/answer.h"
#include "base/arena.h"
#include "base/compiler.h"
#include "base/layout.h"
#include "base/problem.h"
#include "base/query.h"
#include "base/report.h"
#include "format/object.h"
#include "machine/machine.h"
#include "modules/address_space.h"
#include "modules/module.h"
#include "modules/module_set.h"
#include "modules/query_address.h"
#include "process/process.h"
#include "symbolizer/frames.h"
#include "symbolizer/request.h"
#include "symbolizer/symbolizer.h"

#include <safe-ctype.h>
#include <stdbool.h>
#include <stdint.h>
#include <string.h>
#include <sys/param.h>

enum {
    LOAD_LIMIT = 256,  /* for each report */
    SEARCH_LIMIT = 16, /* for each report, as a search tries every page of a file's code */
    SAMPLE_SIZE = 32,
    SAMPLE_SPAN = 256, /* in frames */
    ANCHORS_TRIED = 8,
    LONGEST_SEARCH = 1 << 17, /* in pages */
};

void frame_note_load(struct frame_job *job, struct frame_file *file, uint64_t bias)
{
    struct report_work *work = job->current;
    if (!work->needs_loads || work->load_count == LOAD_LIMIT)
        return;
    for (const struct file_load *load = work->loads; load; load = load->next)
        if (load->file == file && load->bias == bias)
            return;
    struct file_load load = {file, bias, work->loads};
    work->loads = arena_copy(&job->arena, &load, 1, sizeof load);
    work->load_count++;
}

static bool may_be_return(const struct log_frame *frame)
{
    return frame->role != FRAME_EXACT && frame->role != FRAME_VARIABLE;
}

static bool is_in_code(const struct module *module, uint64_t address)
{
    const struct layout *layout = module_layout(module);
    return machine_follows_code(layout, address) || machine_follows_code(layout, address + 1);
}

/* Places the frame if, with this load bias, it lies in the file's code. */
static bool try_load(struct frame_job *job, size_t index, struct frame_file *file, uint64_t bias)
{
    const struct log_frame *frame = &job->frames[index];
    struct module *module = frame_file_module(job, file);
    if (!module)
        return false;
    uint64_t address = (may_be_return(frame) ? strip_return_address(module, frame->address, bias)
                                             : frame->address) -
                       bias;
    if (!is_in_code(module, address))
        return false;
    /* Link-time addresses could be those of any position-independent file, so the frame's symbol
     * must confirm this one. */
    uint64_t by_symbol;
    if (bias == 0 && !module_layout(module)->has_fixed_address && frame->symbol && !frame->file &&
        !(frame_symbol_address(job, index, file, &by_symbol) && by_symbol == address))
        return false;
    frame_place_at(job, index, file, address);
    job->placed[index].bias = bias;
    job->placed[index].has_bias = true;
    return true;
}

static bool place_in_known_load(struct frame_job *job, size_t index)
{
    const struct frame_file *named = job->placed[index].file;
    uint64_t address = job->frames[index].address;
    for (struct file_load *load = job->current->loads; load; load = load->next) {
        struct frame_file *file = load->file;
        bool may_hold = file->is_main || address - load->bias - file->code_start <=
                                             file->code_end - file->code_start;
        if ((!named || file == named) && may_hold && try_load(job, index, file, load->bias))
            return true;
    }
    return false;
}

/* Returns false if the address may yet be another file's. */
static bool place_in_process(struct frame_job *job, size_t index, struct process *process)
{
    const struct log_frame *frame = &job->frames[index];
    struct placed_frame *placed = &job->placed[index];
    struct process_address found =
        address_space_find(process, job->symbolizer->modules, frame->address, may_be_return(frame));
    placed->mapped_path = found.path;
    if (found.module) {
        placed->problem = NULL;
        frame_place_at(job, index, frame_file_of(job, found.module), found.address);
        return true;
    }
    if (found.problem == PROBLEM_NOT_MAPPED && !found.search_problem)
        return false;
    const struct problem *problem =
        found.search_problem ? found.search_problem : PROBLEM(found.problem);
    placed->is_trampoline =
        problem->code == PROBLEM_IN_VDSO && frame->role == FRAME_RETURN && !frame->starts_stack;
    if (problem->code == PROBLEM_NO_FILE_FOR_PATH)
        frame_note_problem(job, index, problem);
    else
        frame_refuse(job, index, problem);
    return placed->state == PLACE_REFUSED;
}

static bool place_in_listed_module(struct frame_job *job, size_t index,
                                   const struct listed_module *listed)
{
    job->placed[index].mapped_path = listed->name;
    struct frame_file *file = frame_find_file(
        job, index, (struct module_name){OWNER_FILE, listed->name, .build_id = listed->build_id});
    if (!file)
        return job->placed[index].state == PLACE_REFUSED;
    const struct layout *layout = module_layout(file->module);
    const struct section *text =
        listed->starts_at_text ? layout_find_section(layout, ".text") : NULL;
    uint64_t bias = listed->start - (text ? text->address : layout->load_base);
    if (bias % SMALLEST_PAGE_SIZE == 0) {
        job->placed[index].problem = NULL;
        const struct log_frame *frame = &job->frames[index];
        frame_place_at(job, index, file,
                       frame->listed_number ? layout->load_base + frame->offset
                                            : frame->address - bias);
    } else {
        frame_refuse(job, index, PROBLEM(PROBLEM_FRAME_MAPPING_MISFITS, .subject = file->path));
    }
    return true;
}

static const struct listed_module *module_at(const struct log_map *map, uint64_t address)
{
    for (size_t i = 0; i < map->modules.count; i++) {
        const struct listed_module *listed = &map->modules.items[i];
        if (address != 0 && address - listed->start < listed->end - listed->start)
            return listed;
    }
    return NULL;
}

static bool place_in_map(struct frame_job *job, size_t index, const struct log_map *map)
{
    if (map->mappings.all.count > 0) {
        if (job->open_map != map) {
            process_close(job->map_process);
            job->map_process = process_open_listed(&map->mappings);
            job->open_map = map;
        }
        if (place_in_process(job, index, job->map_process))
            return true;
    }
    const struct listed_module *listed = module_at(map, job->frames[index].address);
    return listed && place_in_listed_module(job, index, listed);
}

bool frame_place_by_listing(struct frame_job *job, size_t index)
{
    const struct log_frame *frame = &job->frames[index];
    const struct log_map *map = report_own_map(job->current->report);
    if (frame->listed_number != 0) {
        if (map && frame->listed_number <= map->modules.count)
            place_in_listed_module(job, index, &map->modules.items[frame->listed_number - 1]);
        if (job->placed[index].state == PLACE_PENDING)
            frame_refuse(job, index, PROBLEM(PROBLEM_FRAME_NOT_LISTED));
        return true;
    }
    const struct listed_module *listed =
        map && frame->file && !frame->build_id ? module_at(map, frame->address) : NULL;
    return listed && listed->build_id && place_in_listed_module(job, index, listed);
}

/* In a report with kernel symbols, bare kernel addresses only repeat those frames, and KASLR has
 * moved them. */
static bool is_left_to_kernel_symbols(const struct frame_job *job, const struct log_frame *frame)
{
    return job->current->has_kernel_symbols && !frame->file &&
           address_may_be_kernels(frame->address) &&
           (frame->address > INT64_MAX || job->current->has_kernel_release);
}

/* Returns the file that a frame must be in if no other is known to be there. */
static struct frame_file *candidate_for(struct frame_job *job, size_t index)
{
    struct placed_frame *placed = &job->placed[index];
    return placed->file ? placed->file : frame_find_main(job, index);
}

/* Says whether the user or the log has stated where the file was loaded. */
static bool find_stated_bias(const struct frame_job *job, const struct frame_file *file,
                             uint64_t *bias)
{
    const struct symbolizer *symbolizer = job->symbolizer;
    bool is_by_user = file->is_main && symbolizer->options->has_load_address;
    *bias = is_by_user ? symbolizer->options->load_address - symbolizer->load_base
                       : job->current->report->kernel_offset;
    return is_by_user || (module_layout(file->module)->has_fixed_address &&
                          (*bias == 0 || address_may_be_kernels(file->code_start)));
}

static bool place_by_symbol(struct frame_job *job, size_t index, struct frame_file *file)
{
    uint64_t address;
    if (!file || !frame_symbol_address(job, index, file, &address) ||
        (module_layout(file->module)->has_fixed_address && address != job->frames[index].address &&
         !address_may_be_kernels(address)))
        return false;
    frame_place_at(job, index, file, address);
    return true;
}

/* A process title that replaces a path usually has the program's name, so each word is tried. */
static void place_by_title(struct frame_job *job, size_t index)
{
    char *words = arena_copy_string(&job->arena, job->frames[index].title);
    for (char *word; (word = strsep(&words, " :"));) {
        struct module_name name = {OWNER_FILE, word, .is_from_report = true};
        struct module *module = ISALPHA(*word) || *word == '/' || *word == '.'
                                    ? module_set_find(job->symbolizer->modules, &name).module
                                    : NULL;
        if (module && place_by_symbol(job, index, frame_file_of(job, module)))
            return;
    }
}

void frame_place_by_address(struct frame_job *job, size_t index)
{
    const struct log_frame *frame = &job->frames[index];
    struct placed_frame *placed = &job->placed[index];
    const struct log_map *map = report_own_map(job->current->report);
    struct process *process = job->symbolizer->process;
    if (frame->address == 0 || frame->symbol_size != 0 || is_left_to_kernel_symbols(job, frame)) {
        placed->state = PLACE_REFUSED;
        return;
    }
    bool has_offset =
        frame->offset_kind != OFFSET_NONE || (frame->file && frame->has_symbol_offset);
    if (!has_offset && ((process && place_in_process(job, index, process)) ||
                        (map && place_in_map(job, index, map))))
        return;
    if (place_in_known_load(job, index))
        return;

    const struct placed_frame before = *placed;
    struct frame_file *file = candidate_for(job, index);
    uint64_t bias;
    if (!file && placed->state == PLACE_PENDING)
        *placed = before;
    if (file && frame_file_module(job, file) && find_stated_bias(job, file, &bias) &&
        try_load(job, index, file, bias))
        return;
    if (!place_by_symbol(job, index, file) && frame->title && !placed->file)
        place_by_title(job, index);
}

/* The addresses of a trace that may be in one file. */
struct sample {
    uint64_t addresses[SAMPLE_SIZE];
    size_t count;
    struct object *code;
};

static void take_sample(const struct frame_job *job, size_t index, struct sample *sample)
{
    const struct report *report = job->current->report;
    size_t end = MIN(index + SAMPLE_SPAN, report->first_frame + report->frame_count);
    for (size_t i = index;
         i < end && sample->count < SAMPLE_SIZE && (i == index || !job->frames[i].starts_trace);
         i++) {
        bool is_wanted = job->placed[i].state == PLACE_PENDING &&
                         job->placed[i].file == job->placed[index].file &&
                         job->frames[i].role != FRAME_STACK_WORD;
        for (size_t j = 0; j < sample->count && is_wanted; j++)
            is_wanted = sample->addresses[j] != job->frames[i].address;
        if (is_wanted)
            sample->addresses[sample->count++] = job->frames[i].address;
    }
}

struct fit {
    size_t in_code, in_calls;
};

static struct fit measure_fit(const struct sample *sample, uint64_t bias)
{
    size_t in_code = 0, after_calls = 0, in_calls = 0;
    for (size_t i = 0; i < sample->count; i++) {
        uint64_t address = sample->addresses[i] - bias;
        if (!machine_follows_code(&sample->code->layout, address + 1))
            continue;
        in_code++;
        after_calls += code_follows_call(sample->code, address) == CALL_PRESENT;
        in_calls += code_is_in_call(sample->code, address) == CALL_PRESENT;
    }
    return (struct fit){in_code, MAX(after_calls, in_calls)};
}

/* Tries the biases that files have without address randomisation, as under a debugger. A library
 * has only the first. */
static bool try_usual_biases(struct frame_job *job, size_t index, struct frame_file *file,
                             const struct sample *sample)
{
    static const uint64_t biases[] = {
        0,              /* as linked */
        0x555555554000, /* Linux on x86-64 */
        0x56555000,     /* Linux on i386 */
        0xaaaaaaaa0000, /* Linux on AArch64 */
        0x108000,       /* valgrind */
        0x4000000,      /* valgrind */
    };
    enum { UNNAMED_COUNT = 4 }; /* valgrind's frames always name their file. */
    bool is_program = layout_find_section(&sample->code->layout, ".interp") != NULL;
    size_t count = !is_program ? 1 : job->placed[index].file ? COUNT_OF(biases) : UNNAMED_COUNT;
    struct fit best = {0};
    uint64_t best_bias = 0;
    for (size_t i = 0; i < count; i++) {
        struct fit fit = measure_fit(sample, biases[i]);
        if (fit.in_code > 0 && (best.in_code == 0 || fit.in_calls > best.in_calls)) {
            best = fit;
            best_bias = biases[i];
        }
    }
    if (best.in_code > 0)
        frame_note_load(job, file, best_bias);
    return best.in_code > 0;
}

/* Tries the anchor, which is one of the sample's addresses, in each page of the file's code. All
 * addresses that then lie in the code must belong to calls, except for the crash site. Returns
 * false unless exactly one bias achieves that. */
static bool search_bias(const struct sample *sample, const struct frame_file *file, uint64_t anchor,
                        size_t needed, uint64_t *bias)
{
    size_t found = 0;
    for (uint64_t address = file->code_start + (anchor - file->code_start) % SMALLEST_PAGE_SIZE;
         address - file->code_start <= file->code_end - file->code_start;
         address += SMALLEST_PAGE_SIZE) {
        if (code_follows_call(sample->code, address) != CALL_PRESENT &&
            code_is_in_call(sample->code, address) != CALL_PRESENT)
            continue;
        struct fit fit = measure_fit(sample, anchor - address);
        if (fit.in_calls >= needed && fit.in_calls + 1 >= fit.in_code) {
            *bias = anchor - address;
            found++;
        }
    }
    return found == 1;
}

static size_t count_near(const struct sample *sample, uint64_t anchor, uint64_t distance)
{
    size_t count = 0;
    for (size_t i = 0; i < sample->count; i++)
        count += are_within(sample->addresses[i], anchor, distance);
    return count;
}

/* At most one address in eight follows a call by chance, so more pages take more calls. */
static void search_load(struct frame_job *job, struct frame_file *file, const struct sample *sample)
{
    uint64_t size = file->code_end - file->code_start, bias;
    size_t needed = FEWEST_CONFIRMING_CALLS;
    for (uint64_t pages = size / SMALLEST_PAGE_SIZE; pages > 1; pages /= 8)
        needed++;
    for (size_t i = sample->count; i-- > sample->count - MIN(sample->count, ANCHORS_TRIED);) {
        if (size / SMALLEST_PAGE_SIZE > LONGEST_SEARCH ||
            job->current->search_count == SEARCH_LIMIT ||
            count_near(sample, sample->addresses[i], size) < needed)
            continue;
        job->current->search_count++;
        if (search_bias(sample, file, sample->addresses[i], needed, &bias)) {
            frame_note_load(job, file, bias);
            return;
        }
    }
}

void frame_guess_load(struct frame_job *job, size_t index)
{
    const struct report *report = job->current->report;
    if (place_in_known_load(job, index) ||
        (report->map && report->map_is_old && job->frames[index].offset_kind == OFFSET_NONE &&
         place_in_map(job, index, report->map)))
        return;
    const struct placed_frame before = job->placed[index];
    struct frame_file *file =
        job->frames[index].role == FRAME_STACK_WORD ? NULL : candidate_for(job, index);
    job->placed[index] = before;
    if (!file || file->guessed_trace == job->trace_start + 1 || !frame_file_module(job, file) ||
        module_layout(file->module)->has_fixed_address)
        return;
    struct sample sample = {.code = frame_file_code(job, file, job->frames[index].file)};
    take_sample(job, index, &sample);
    file->guessed_trace = job->trace_start + 1;
    if (!try_usual_biases(job, index, file, &sample) && file->with_code &&
        !(file->is_main && job->symbolizer->options->has_load_address))
        search_load(job, file, &sample);
}

static enum problem_code reason_for_no_place(const struct symbolizer *symbolizer,
                                             const struct placed_frame *placed)
{
    if (placed->file && !placed->file->is_main)
        return PROBLEM_FRAME_NEEDS_LOAD_ADDRESS;
    if (symbolizer->process)
        return PROBLEM_NOT_MAPPED;
    if (!symbolizer->main)
        return PROBLEM_FRAME_NEEDS_FILE;
    return symbolizer->options->has_load_address ? PROBLEM_FRAME_OUTSIDE_LOADED
                                                 : PROBLEM_FRAME_OUTSIDE_MAIN;
}

void frame_place_or_refuse(struct frame_job *job, size_t index)
{
    const struct log_frame *frame = &job->frames[index];
    struct placed_frame *placed = &job->placed[index];
    struct symbolizer *symbolizer = job->symbolizer;
    if (place_in_known_load(job, index))
        return;
    /* The missing file may be the main program under another name. The verdict accepts that only if
     * calls or symbols confirm it. */
    if (frame->offset_kind != OFFSET_NONE && symbolizer->main && frame->file &&
        !strstr(frame->file, ".so")) {
        frame_place_at_offset(job, index, frame_file_of(job, symbolizer->main));
        return;
    }
    if (symbolizer->main_problem && !placed->file)
        frame_note_problem(job, index, symbolizer->main_problem);
    frame_refuse(job, index,
                 PROBLEM(reason_for_no_place(symbolizer, placed),
                         .subject = placed->file ? placed->file->path : NULL));
}
