/* The rest of rule 1: places frames by load address. It tries a stated one, then one derived from
 * another frame, and last searches for the only one at which the trace's entries follow calls. */
#include "base/arena.h"
#include "base/c_string.h"
#include "base/compiler.h"
#include "base/layout.h"
#include "base/problem.h"
#include "base/query.h"
#include "base/report.h"
#include "machine/machine.h"
#include "modules/code.h"
#include "modules/module.h"
#include "modules/module_set.h"
#include "modules/query_address.h"
#include "traces/files.h"
#include "traces/job.h"
#include "traces/place.h"
#include "traces/rules.h"
#include "traces/sites.h"

#include <safe-ctype.h>
#include <stdbool.h>
#include <stdint.h>
#include <string.h>
#include <sys/param.h>

enum {
    WINDOW = 256,      /* Traces of this many frames are placed together, */
    LOADS_TRIED = 256, /* by this many of the latest load addresses. */
    SAMPLE_SIZE = 32,
    SAMPLE_SPAN = 256, /* in frames */
    ANCHORS_TRIED = 8,
    SEARCH_BUDGET = 1 << 21, /* in pages of code, for each report */
};

/* A file and its load bias in the report's process. */
struct known_load {
    const struct build *build;
    uint64_t bias;
    const struct known_load *earlier;
    size_t number;
};

struct loader {
    struct job *job;
    const struct known_load *latest;
    size_t trace_start; /* of the current frame */
    uint64_t pages_searched;
    bool has_kernel_symbols, has_kernel_release;
};

static const struct known_load *next_load(const struct loader *loader,
                                          const struct known_load *load)
{
    return loader->latest->number - load->number < LOADS_TRIED ? load->earlier : NULL;
}

static void note_load(struct loader *loader, const struct build *build, uint64_t bias)
{
    for (const struct known_load *load = loader->latest; load; load = next_load(loader, load))
        if (load->build->file == build->file && load->bias == bias)
            return;
    struct known_load load = {build, bias, loader->latest,
                              loader->latest ? loader->latest->number + 1 : 0};
    loader->latest = arena_copy(&loader->job->arena, &load, 1, sizeof load);
}

/* The latest load is tried first, so the likeliest site's is noted last. */
static void note_loads_of(struct loader *loader, size_t index)
{
    const struct site *first = loader->job->judged[index].sites;
    for (const struct site *end = NULL, *site; end != first; end = site) {
        for (site = first; site->next != end;)
            site = site->next;
        if (site->has_bias && !site->problem)
            note_load(loader, site->build, site->bias);
    }
}

/* Places the frame if, with this bias, it lies in the file's code. */
static bool try_bias(struct job *job, size_t index, const struct build *build, uint64_t bias)
{
    const struct log_frame *frame = &job->frames[index];
    struct module *module = trace_file_module(&job->files, build->file);
    if (!module)
        return false;
    const struct layout *layout = module_layout(module);
    bool is_return = frame_may_be_return(frame);
    uint64_t address =
        (is_return ? strip_return_address(module, frame->address, bias) : frame->address) - bias;
    if (!machine_follows_code(layout, address) && !machine_follows_code(layout, address + 1))
        return false;
    /* Link-time addresses could be those of any position-independent file, or of a kernel that
     * KASLR has moved a little, so the frame's symbol must confirm this one. */
    uint64_t by_symbol;
    if (bias == 0 && (!build->file->has_fixed_address || frame->owner == OWNER_KERNEL) &&
        frame->symbol && !frame->file &&
        !(count_fitting_symbols(job, index, build->file, &by_symbol) == 1 && by_symbol == address))
        return false;
    struct site *site = site_add(job, index, build, address);
    if (site) {
        site->bias = bias;
        site->has_bias = true;
    }
    return site != NULL;
}

static bool may_mean(const struct judged_frame *judged, const struct trace_file *file)
{
    /* Once a load has placed the frame, only the other builds of that name are left to try. */
    for (const struct site *site = judged->sites; site; site = site->next)
        if (site->build->file == file || strcmp(site->build->file->stem, file->stem) != 0)
            return false;
    for (const struct build *build = judged->builds; build; build = build->next)
        if (build->file == file)
            return true;
    return !judged->builds;
}

static bool place_in_known_load(struct loader *loader, size_t index)
{
    struct job *job = loader->job;
    const struct judged_frame *judged = &job->judged[index];
    uint64_t address = job->frames[index].address;
    for (const struct known_load *load = loader->latest; load; load = next_load(loader, load)) {
        const struct trace_file *file = load->build->file;
        /* The top bits may hold a pointer authentication code. */
        uint64_t low_bits = file->machine->strip_return_address ? (1 << 30) - 1 : UINT64_MAX;
        bool may_hold = ((address - load->bias - file->code_start) & low_bits) <=
                        file->code_end - file->code_start + 1;
        if (may_hold && may_mean(judged, file) && try_bias(job, index, load->build, load->bias) &&
            load->build == &file->alone[load->build->matches_build_id])
            break;
    }
    return judged->sites != NULL;
}

/* Returns the builds of the file that the frame names, or else those of the program. */
static const struct build *candidates_for(struct job *job, size_t index)
{
    return job->judged[index].builds ? job->judged[index].builds : find_program(job, index);
}

/* Load addresses that the user or the log has stated */

static bool place_at_stated_bias(struct job *job, size_t index, const struct build *build)
{
    const struct trace_file *file = build->file;
    if (file->is_main && job->options.has_load_address)
        return try_bias(job, index, build, job->options.load_address - file->load_base);
    uint64_t slide = job->report->kernel_offset;
    return file->has_fixed_address && (slide == 0 || address_may_be_kernels(file->code_start)) &&
           try_bias(job, index, build, slide);
}

static bool place_by_symbol(struct job *job, size_t index, const struct build *build)
{
    uint64_t address;
    if (count_fitting_symbols(job, index, build->file, &address) != 1 ||
        (build->file->has_fixed_address && address != job->frames[index].address &&
         !address_may_be_kernels(address)))
        return false;
    struct site *site = site_add(job, index, build, address);
    if (site && site->fit == FIT_UNKNOWN)
        site->fit = FIT_LOOSE;
    return site != NULL;
}

/* A process title that replaces a path usually has the program's name, so each word is tried. */
static void place_by_title(struct job *job, size_t index)
{
    char *words = arena_copy_string(&job->arena, job->frames[index].title);
    for (char *word; !job->judged[index].sites && (word = strsep(&words, " :"));) {
        if (!ISALPHA(*word) && *word != '/' && *word != '.')
            continue;
        struct module_name name = {OWNER_FILE, word,
                                   .build_id = stated_id(job, word, &job->frames[index])};
        for (const struct build *build = trace_files_find(&job->files, name).first; build;
             build = build->next)
            place_by_symbol(job, index, build);
    }
}

/* In a report with kernel symbols, bare kernel addresses only repeat those frames, and KASLR has
 * moved them. */
static bool is_left_to_kernel_symbols(const struct loader *loader, const struct log_frame *frame)
{
    return loader->has_kernel_symbols && !frame->file && address_may_be_kernels(frame->address) &&
           (frame->address > INT64_MAX || loader->has_kernel_release);
}

static void place_by_facts(struct loader *loader, size_t index)
{
    struct job *job = loader->job;
    const struct log_frame *frame = &job->frames[index];
    struct judged_frame *judged = &job->judged[index];
    if (frame->symbol_size != 0 || is_left_to_kernel_symbols(loader, frame))
        judged->is_refused = true;
    if (judged->is_refused || frame->address == 0 || place_in_known_load(loader, index))
        return;
    for (const struct build *build = candidates_for(job, index); build; build = build->next)
        if (!place_at_stated_bias(job, index, build))
            place_by_symbol(job, index, build);
    if (!frame_is_placed(judged) && frame->title && !judged->builds)
        place_by_title(job, index);
}

/* Guessing a load address from calls */

/* The addresses of a trace that may be in one file. */
struct sample {
    uint64_t addresses[SAMPLE_SIZE];
    size_t count;
    struct module *code;
};

/* Of a profile's entries, any number are sampled program counters, which follow no call. */
static bool should_follow_call(const struct log_frame *frame)
{
    return frame->role != FRAME_STACK_WORD &&
           !(frame->producer->is_profiler && frame->role != FRAME_RETURN);
}

static void take_sample(const struct job *job, size_t index, struct sample *sample)
{
    size_t end = MIN(index + SAMPLE_SPAN, report_frames(job->report).end);
    for (size_t i = index; i < end && sample->count < SAMPLE_SIZE &&
                           (i == index || job->frames[i].link != FRAME_STARTS_TRACE);
         i++) {
        bool is_wanted =
            !frame_is_placed(&job->judged[i]) &&
            strings_are_equal(job->judged[i].builds ? job->frames[i].file : NULL,
                              job->judged[index].builds ? job->frames[index].file : NULL) &&
            (i == index || should_follow_call(&job->frames[i]));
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
        if (!machine_follows_code(module_layout(sample->code), address + 1))
            continue;
        in_code++;
        after_calls += code_follows_call(sample->code, address) == CALL_PRESENT;
        in_calls += code_is_in_call(sample->code, address) == CALL_PRESENT;
    }
    return (struct fit){in_code, MAX(after_calls, in_calls)};
}

/* Tries the biases that a file has without address randomisation, as under a debugger. */
static bool try_usual_biases(const struct sample *sample, const struct trace_file *file,
                             const struct producer *producer, uint64_t *bias)
{
    const uint64_t biases[] = {0, file->machine->usual_bias, producer->biases[0],
                               producer->biases[1]};
    struct fit best = {0};
    for (size_t i = 0; i < (file->is_program ? COUNT_OF(biases) : 1); i++) {
        struct fit fit = measure_fit(sample, biases[i]);
        if (fit.in_code > 0 && (best.in_code == 0 || fit.in_calls > best.in_calls)) {
            best = fit;
            *bias = biases[i];
        }
    }
    return best.in_code > 0;
}

/* Tries the anchor, which is one of the sample's addresses, in each page of the file's code. All
 * addresses that then lie in the code must belong to calls, except for the crash site. Returns
 * false unless exactly one bias achieves that. */
static bool search_pages(const struct sample *sample, const struct trace_file *file,
                         uint64_t anchor, size_t needed, uint64_t *bias)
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
        count += addresses_are_within(sample->addresses[i], anchor, distance);
    return count;
}

/* At most one address in eight follows a call by chance, so a larger file needs more matching
 * calls. */
static bool search_bias(struct loader *loader, const struct sample *sample,
                        const struct trace_file *file, uint64_t *bias)
{
    uint64_t size = file->code_end - file->code_start, pages = size / SMALLEST_PAGE_SIZE + 1;
    size_t needed = FEWEST_CONFIRMING_CALLS;
    for (uint64_t rest = pages - 1; rest > 1; rest /= 8)
        needed++;
    for (size_t i = sample->count; i-- > sample->count - MIN(sample->count, ANCHORS_TRIED);) {
        if (count_near(sample, sample->addresses[i], size) < needed)
            continue;
        loader->pages_searched += pages;
        if (loader->pages_searched > SEARCH_BUDGET)
            return false;
        if (search_pages(sample, file, sample->addresses[i], needed, bias))
            return true;
    }
    return false;
}

static void guess_bias(struct loader *loader, size_t index, const struct build *build)
{
    struct job *job = loader->job;
    const struct log_frame *frame = &job->frames[index];
    struct trace_file *file = build->file;
    if (file->has_fixed_address || file->guessed_trace == loader->trace_start + 1)
        return;
    file->guessed_trace = loader->trace_start + 1;
    struct sample sample = {.code = trace_file_code(&job->files, file, frame->file)};
    take_sample(job, index, &sample);
    bool may_search = file->with_code && !(file->is_main && job->options.has_load_address);
    uint64_t bias;
    if (sample.code && (try_usual_biases(&sample, file, frame->producer, &bias) ||
                        (may_search && search_bias(loader, &sample, file, &bias))))
        note_load(loader, build, bias);
}

static void place_by_guess(struct loader *loader, size_t index)
{
    struct job *job = loader->job;
    const struct log_frame *frame = &job->frames[index];
    const struct report *report = job->report;
    if (frame->address == 0 || place_in_known_load(loader, index) ||
        (report->map && report->map_is_old && frame->offset_kind == OFFSET_NONE &&
         place_in_map(job, index, report->map)) ||
        frame->role == FRAME_STACK_WORD)
        return;
    for (const struct build *build = candidates_for(job, index); build; build = build->next)
        guess_bias(loader, index, build);
}

/* Giving up */

static struct problem explain_no_place(struct loader *loader, size_t index)
{
    struct job *job = loader->job;
    const struct build *named = job->judged[index].builds;
    const struct trace_file *file = named ? named->file : trace_files_main(&job->files);
    const struct problem *main_problem = module_set_main(job->files.modules).problem;
    const struct log_map *map = report_own_map(job->report);
    enum problem_code code = PROBLEM_FRAME_OUTSIDE_MAIN;
    if (!named && main_problem)
        return *main_problem;
    if (map && map->is_cut)
        return (struct problem){PROBLEM_LIST_TOO_LONG, .limit = LISTED_ENTRY_LIMIT};
    if (!named && job->options.process)
        code = PROBLEM_NOT_MAPPED;
    else if (!file)
        code = PROBLEM_FRAME_NEEDS_FILE;
    else if (job->frames[index].address > INT64_MAX && !job->options.has_load_address && named)
        code = PROBLEM_FRAME_NEEDS_KALLSYMS;
    else if (file->is_main && job->options.has_load_address)
        code = PROBLEM_FRAME_OUTSIDE_LOADED;
    else if (loader->pages_searched > SEARCH_BUDGET)
        code = PROBLEM_SEARCH_TOO_LONG;
    else if (file->has_sought_code && !file->with_code && !file->has_fixed_address &&
             file->machine->follows_call)
        code = PROBLEM_FRAME_NEEDS_CODE;
    else if (!file->is_main)
        code = PROBLEM_FRAME_NEEDS_LOAD_ADDRESS;
    return (struct problem){code, .subject = file ? file->path : NULL};
}

static void place_or_refuse(struct loader *loader, size_t index)
{
    struct job *job = loader->job;
    const struct log_frame *frame = &job->frames[index];
    struct trace_file *main_file = trace_files_main(&job->files);
    if (frame->address != 0 && place_in_known_load(loader, index))
        return;
    /* The missing file may be the main program under another name, if rule 2 confirms that. */
    if (frame->address != 0 && frame->offset_kind != OFFSET_NONE && main_file && frame->file &&
        !strstr(frame->file, ".so")) {
        place_at_offset(job, index, main_file->alone);
    } else if (!job->judged[index].problem &&
               (frame->address != 0 || frame->offset_kind != OFFSET_NONE)) {
        struct problem problem = explain_no_place(loader, index);
        refuse_frame(job, index, &problem);
    }
}

static void place_window(struct loader *loader, struct frame_range window)
{
    static void (*const rounds[])(struct loader *, size_t) = {place_by_facts, place_by_guess,
                                                              place_or_refuse};
    struct job *job = loader->job;
    for (size_t i = window.first; i < window.end; i++)
        note_loads_of(loader, i);
    for (size_t round = 0; round < COUNT_OF(rounds); round++) {
        for (size_t i = window.first; i < window.end; i++) {
            if (job->frames[i].link == FRAME_STARTS_TRACE)
                loader->trace_start = i;
            if (frame_is_placed(&job->judged[i]))
                continue;
            rounds[round](loader, i);
            note_loads_of(loader, i);
        }
    }
}

void place_by_loads(struct job *job)
{
    struct loader loader = {.job = job};
    struct frame_range all = report_frames(job->report), window = {all.first, all.first},
                       trace = {0};
    bool has_unplaced = false;
    for (size_t i = all.first; i < all.end; i++) {
        has_unplaced |= !frame_is_placed(&job->judged[i]);
        loader.has_kernel_symbols |= job->frames[i].symbol_size != 0;
        loader.has_kernel_release |= job->frames[i].kernel_release != NULL;
    }
    while (has_unplaced && next_part(job, FRAME_STARTS_TRACE, &trace)) {
        window.end = trace.end;
        if (window.end - window.first >= WINDOW || window.end == all.end) {
            place_window(&loader, window);
            window.first = window.end;
        }
    }
}
