/* What the files of the symbolizer share: its state, and the way from a query to a request, which
 * is a module and a position in it. */
#ifndef SYMBOLIZER_REQUEST_H
#define SYMBOLIZER_REQUEST_H

#include "base/answer.h"
#include "base/arena.h"
#include "base/layout.h"
#include "base/problem.h"
#include "base/query.h"
#include "base/vec.h"
#include "format/object.h"
#include "process/process.h"
#include "symbolizer/module.h"
#include "symbolizer/module_set.h"
#include "symbolizer/query_address.h"
#include "symbolizer/symbolizer.h"

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* These are rare, so they are kept apart to keep a request small. */
struct request_notes {
    const struct problem *problem;
    bool is_new_problem;
    const struct mapped_address *mapped;
    const struct symbol_doubt *doubt;
};

#define NO_SECTION UINT32_MAX

/* It names its section by index, which stays right if the module has to leave the cache. */
struct request {
    struct module *module;       /* or NULL */
    struct request_notes *notes; /* or NULL */
    uint64_t address;            /* See `struct result`. */
    uint64_t offset;             /* with NO_SECTION, the address that no section holds */
    uint32_t section;
    uint32_t ticket;
    bool has_address;
    bool is_by_address; /* Later sections may hold it too. */
    bool is_frame, is_variable;
};

struct symbolizer {
    const struct symbolizer_options *options;
    struct module_set *modules;
    struct module *main;     /* or NULL */
    struct process *process; /* or NULL */
    uint32_t section;        /* that the options name, or NO_SECTION */
    uint64_t load_base;      /* of the main file if there is a load address, or else 0 */

    /* What one frame says about later ones. */
    bool follows_trampoline;
    struct htab *other_builds; /* paths whose latest named frame did not fit, or NULL */

    size_t query_count; /* of the run */
    VEC(struct request) requests;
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

/* request.c. A function that finds the request's module sets it, and one that finds nothing notes
 * why and returns nowhere. */

/* Locates a query that is not a frame. */
struct query_address locate_query(struct symbolizer *symbolizer, const struct query *query,
                                  struct request *request);

/* The request for a row of the main file. */
void request_for_row(struct symbolizer *symbolizer, uint32_t section, uint64_t offset,
                     struct request *request);

/* Notes a copy of the problem, and returns nowhere. */
struct query_address request_refuse(struct symbolizer *symbolizer, struct request *request,
                                    const struct problem *problem);

#define REFUSE(symbolizer, request, ...) request_refuse(symbolizer, request, PROBLEM(__VA_ARGS__))

/* Finds the file that the query names. Returns false, having noted why, if there is none. */
bool request_find_owner(struct symbolizer *symbolizer, const struct query *query,
                        struct request *request);

/* Finds an address of the process, or else of the main file, which there must then be. It does not
 * step back from a return address. */
struct query_address locate_run_time(struct symbolizer *symbolizer, uint64_t address,
                                     bool is_return, struct request *request);

/* frames.c */

/* Locates a frame of a log, or refuses it. */
struct query_address locate_frame(struct symbolizer *symbolizer, const struct query *frame,
                                  struct request *request);

/* Returns why the answer to a frame must not be shown, in the arena, or NULL. */
const struct problem *check_frame_answer(const struct request *request, const struct answer *answer,
                                         struct arena *arena);

/* result.c */

/* Sets the symbolizer's result. */
void request_answer(struct symbolizer *symbolizer, const struct request *request);

#endif
