/* What the files that judge a log's frames share. Each frame is first placed in a file, where the
 * evidence about it is read. A verdict then decides from whole traces which frames are shown, and
 * where each is looked up. */
#ifndef SYMBOLIZER_FRAMES_H
#define SYMBOLIZER_FRAMES_H

#include "base/answer.h"
#include "base/arena.h"
#include "base/hash.h"
#include "base/problem.h"
#include "base/report.h"
#include "base/vec.h"
#include "format/object.h"
#include "modules/module.h"
#include "modules/module_set.h"
#include "process/process.h"
#include "symbolizer/request.h"

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* It takes this many confirmed calls to accept a file that the log does not name. */
enum { FEWEST_CONFIRMING_CALLS = 3 };

/* A file that frames lead to. It outlasts its module, which may have to make room for another. */
struct frame_file {
    uint64_t stamp;
    struct module *module; /* Ask frame_file_module. */
    uint64_t pass;         /* in which `module` is valid */
    const char *path, *build_id;
    bool is_main, is_from_report, warns_by_trap;
    uint64_t code_start, code_end;

    bool has_sought_code;
    struct frame_file *with_code; /* this file or a copy that can find calls, or NULL */

    /* One more than the first frame of the latest trace for which its load address was guessed. */
    size_t guessed_trace;
    const struct report *weighed_report; /* the latest one that the next member is known for */
    bool has_addresses_as_offsets;
    size_t latest_group; /* one more than the group's index; only verdicts.c uses it */
};

/* A section's index and an offset in it, or NO_SECTION and an address, as in a request. */
struct frame_position {
    uint64_t offset;
    uint32_t section;
};

struct placed_frame {
    enum { PLACE_PENDING, PLACE_FOUND, PLACE_REFUSED } state;
    struct frame_file *file;       /* or NULL; for a pending frame, the file that it names */
    const struct problem *problem; /* With PLACE_FOUND, `file` stands in for a missing file. */
    const char *mapped_path;       /* or NULL */

    struct frame_position exact, call; /* the address itself, and stepped back */
    bool is_by_address, is_variable, is_in_code;
    bool has_bias;
    uint64_t bias; /* It may be a little off if the frame disproves its file. */

    /* The evidence. */
    enum call_evidence follows_call, is_in_call;
    bool is_trampoline, starts_function, is_inside_function;
    bool symbol_fits, build_id_fits, disproves_file;

    /* The verdict. */
    size_t group;
    bool seems_trampoline, is_in_adjusted_stack, repeats_fault, is_shown, steps_back;
};

/* Where a report's process had a file. */
struct file_load {
    struct frame_file *file;
    uint64_t bias;
    struct file_load *next;
};

struct report_work {
    const struct report *report;
    bool needs_loads, has_kernel_symbols, has_kernel_release;
    struct file_load *loads;
    size_t load_count;
    unsigned search_count; /* of searches for a load address */
};

struct frame_job {
    struct symbolizer *symbolizer;
    struct log_frame *frames;
    struct placed_frame *placed; /* parallel to the frames */
    struct report_work *reports;
    struct report_work *current;
    size_t trace_start; /* of the current frame */

    struct table files; /* by stamp */
    struct frame_file *latest_file;
    const struct log_map *open_map;
    struct process *map_process;
    struct arena arena;
    VEC(uint32_t) shown; /* the frames that get results */
};

/* Returns the map that the report itself gave, or NULL. */
static inline const struct log_map *report_own_map(const struct report *report)
{
    return report->map_is_old ? NULL : report->map;
}

/* True if the two differ by at most `distance`, in either direction. */
static inline bool are_within(uint64_t a, uint64_t b, uint64_t distance)
{
    return a - b + distance <= 2 * distance;
}

/* frames.c. A function that needs a module may find no room for it. Then the frame's state is
 * restored, and the step is repeated in a later pass. */

struct frame_file *frame_file_of(struct frame_job *job, struct module *module);

/* Returns NULL if there is no room, or if the file has changed. */
struct module *frame_file_module(struct frame_job *job, struct frame_file *file);

/* Returns NULL, and gives the frame a problem unless it has one, if there is no such file. */
struct frame_file *frame_find_file(struct frame_job *job, size_t index, struct module_name name);

/* Returns the main file, or else the file that has the frame's build ID or the one that its report
 * gives for the program. It fails as frame_find_file does. */
struct frame_file *frame_find_main(struct frame_job *job, size_t index);

void frame_note_problem(struct frame_job *job, size_t index, const struct problem *problem);
void frame_refuse(struct frame_job *job, size_t index, const struct problem *problem);

/* frame_places.c */

/* Places a frame by its own file, offset or symbol, as far as it has those. */
void frame_place_by_name(struct frame_job *job, size_t index);

/* Places the frame at a link-time address, and checks its symbol against that address. */
void frame_place_at(struct frame_job *job, size_t index, struct frame_file *file, uint64_t address);

/* Finds the address that the frame's symbol gives it in a file. Returns false unless the symbol is
 * there, and fits the frame's run-time address if it has one. */
bool frame_symbol_address(struct frame_job *job, size_t index, struct frame_file *file,
                          uint64_t *address);

/* Places the frame at its offset in a file that it does not name. */
void frame_place_at_offset(struct frame_job *job, size_t index, struct frame_file *file);

/* The first says whether a call returns to the address. The second says whether one returns a few
 * bytes later, as it does if an unwinder has stepped back. */
enum call_evidence code_follows_call(struct object *object, uint64_t address);
enum call_evidence code_is_in_call(struct object *object, uint64_t address);

/* Returns the object in which to look for the file's calls: its own, or for a debug-only file a
 * copy with code if there is one. The file's module must be open. */
struct object *frame_file_code(struct frame_job *job, struct frame_file *file,
                               const char *named_path);

/* frame_loads.c */

/* Records where the current report's process had the file, for the report's other frames. */
void frame_note_load(struct frame_job *job, struct frame_file *file, uint64_t bias);

/* Places a frame by its report's list of modules. Returns false unless the frame refers to the list
 * by number, or the list gives its file a build ID, which is better evidence than a name. */
bool frame_place_by_listing(struct frame_job *job, size_t index);

/* The rounds after frame_place_by_name, in order. Each gets the frames that are still pending. */
void frame_place_by_address(struct frame_job *job, size_t index);
void frame_guess_load(struct frame_job *job, size_t index);
void frame_place_or_refuse(struct frame_job *job, size_t index);

/* verdicts.c */

void frames_judge(struct frame_job *job, size_t report_count);

#endif
