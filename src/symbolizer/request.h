/* What the files of the symbolizer share: its state, and the way from a query to a request, which
 * is a module and a position in it. */
#ifndef SYMBOLIZER_REQUEST_H
#define SYMBOLIZER_REQUEST_H

#include "base/answer.h"
#include "base/arena.h"
#include "base/layout.h"
#include "base/problem.h"
#include "base/query.h"
#include "base/report.h"
#include "base/vec.h"
#include "demangle/cache.h"
#include "format/object.h"
#include "locate/file_search.h"
#include "locate/guard.h"
#include "locate/source_files.h"
#include "modules/module.h"
#include "modules/module_set.h"
#include "modules/query_address.h"
#include "process/process.h"
#include "symbolizer/symbolizer.h"

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* Few requests have any of these, so they are kept apart to keep a request small. */
struct request_notes {
    const struct problem *problem;
    bool is_new_problem;
    const struct mapped_address *mapped;
    const struct symbol_doubt *doubt;
};

#define NO_SECTION UINT32_MAX

/* A request names its section by index, which stays right if the module changes over from a damaged
 * cache entry to the binary. */
struct request {
    struct module *module;       /* or NULL */
    struct request_notes *notes; /* or NULL */
    uint64_t address;            /* See `struct result`. */
    uint64_t offset;             /* with NO_SECTION, the address that no section holds */
    uint32_t section;
    uint32_t ticket; /* its index in its module's look-ahead */
    bool has_address;
    bool is_by_address; /* Later sections may hold the address too. */
    bool is_frame, is_variable;
    bool must_wait; /* Its module has no room in this pass. */
};

struct held_result;

/* Only passes.c changes it. */
struct passes {
    uint64_t number;                /* of the current one */
    VEC(struct held_result *) held; /* parallel to the requests; NULL until one is answered */
    struct arena next_up;           /* for results that are handed over in this pass */
    struct arena early;             /* for results behind a request that must wait */
    uint64_t check_count;
};

struct symbolizer {
    const struct symbolizer_options *options;
    struct search_options search;
    struct file_guard *guard; /* or NULL */
    struct module_set *modules;
    struct module *main;                /* or NULL */
    const struct problem *main_problem; /* why there is none, although the user chose one */
    struct process *process;            /* or NULL */
    struct source_finder *sources;      /* NULL unless the settings ask for checksums */
    uint32_t section;                   /* that the options name, or NO_SECTION */
    uint64_t load_base;                 /* of the main file if there is a load address, or else 0 */

    size_t query_count; /* of the run */
    bool may_ask_again;
    uint64_t last_run_end; /* by clock_nanoseconds */
    struct passes passes;
    VEC(struct request) requests;
    VEC(struct placed_frame) placed;      /* Only frames.c uses it. */
    VEC(struct section_offset) positions; /* of one module's requests */
    struct arena arena;                   /* for notes, until the batch is answered */
    struct result result;
    struct answer earlier; /* for an answer that skips line 0 */
};

/* Only for a request that has a section. */
static inline struct section_offset request_position(const struct request *request)
{
    return (struct section_offset){&request->module->object->layout.sections[request->section],
                                   request->offset};
}

/* request.c */

void request_make(struct symbolizer *symbolizer, const struct query *query,
                  struct request *request);

/* Tells each module all that it is about to be asked, and gives the requests their tickets. */
void requests_look_ahead(struct symbolizer *symbolizer, struct request *requests, size_t count);

/* The request for a row of the main file. */
void request_for_row(struct symbolizer *symbolizer, uint32_t section, uint64_t offset,
                     struct request *request);

/* Gives the request a copy of the problem, and returns ADDRESS_NOWHERE. */
struct query_address request_refuse(struct symbolizer *symbolizer, struct request *request,
                                    const struct problem *problem);

#define REFUSE(symbolizer, request, ...) request_refuse(symbolizer, request, PROBLEM(__VA_ARGS__))

/* frames.c */

/* As symbolizer_run_reports, in a pass that has begun. */
bool frames_run(struct symbolizer *symbolizer, const struct report_batch *batch,
                const struct client *client, struct error *error);

/* Returns why the answer to a frame must not be shown, in the arena, or NULL. */
const struct problem *check_frame_answer(const struct request *request, const struct answer *answer,
                                         struct arena *arena);

/* result.c */

/* Puts the request's result into `symbolizer->result`. */
void request_answer(struct symbolizer *symbolizer, const struct request *request);

/* Fills in the members of a result that need no look-up. */
void result_start(struct result *result, const struct request *request);

/* Returns false if a name is one that only the main worker can demangle. */
bool result_demangle(struct result *result, struct demangle_cache *cache, size_t worker);

/* drafts.c */

/* Answers all the requests, which are for the main file, on all processors. `first` is the client's
 * index for the first of them. Returns false, having done nothing, if that would gain no time. */
bool drafts_run(struct symbolizer *symbolizer, size_t first, const struct client *client);

/* passes.c */

/* Allows the modules that were found so far to be closed, and finds the main module again. */
void passes_begin(struct symbolizer *symbolizer);

/* `make` may be called again for the same index in a later pass. */
struct request_maker {
    void (*make)(void *context, size_t index, struct request *request);
    void *context;
};

/* As symbolizer_run, for requests that can be for any file, in a pass that has begun. */
bool passes_run(struct symbolizer *symbolizer, size_t count, struct request_maker maker,
                const struct client *client, struct error *error);
void passes_free(struct passes *passes);

/* symbolizer.c */

/* Makes the module the main one, and checks that the options fit it. */
bool symbolizer_set_main(struct symbolizer *symbolizer, struct module *module, struct error *error);

#endif
