/* Turns a query into a request, which is a module and a position in it. */
#ifndef SYMBOLIZER_REQUEST_H
#define SYMBOLIZER_REQUEST_H

#include "base/arena.h"
#include "base/layout.h"
#include "base/problem.h"
#include "base/query.h"
#include "modules/module.h"
#include "modules/module_set.h"
#include "modules/query_address.h"
#include "process/process.h"
#include "symbolizer/client.h"
#include "symbolizer/kernel_addresses.h"

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* Few requests have any of these, so they are kept apart to keep a request small. */
struct request_notes {
    const struct problem *problem;
    bool is_new_problem;
    const struct mapped_address *mapped;
    const struct symbol_doubt *doubt;
    const char *name; /* of the function, in case no file has an answer; or NULL */
};

struct request {
    struct module *module;       /* or NULL */
    struct request_notes *notes; /* or NULL */
    uint64_t address;            /* See `struct result`. */
    uint64_t offset;             /* These two are as in an indexed_position. */
    uint32_t section;
    uint32_t ticket; /* its index in its module's look-ahead */
    bool has_address;
    bool is_by_address; /* Later sections may hold the address too. */
    bool is_frame, is_variable;
    bool has_no_room; /* for its module, in this pass */
};

/* Only for a request that has a section. */
static inline struct section_offset request_position(const struct request *request)
{
    return (struct section_offset){&request->module->object->layout.sections[request->section],
                                   request->offset};
}

/* The context in which queries are resolved. */
struct locator {
    const struct symbolizer_options *options;
    struct module_set *modules;
    struct process *process; /* or NULL */
    struct kernel_addresses kernel;
    struct module *main; /* or NULL */
    uint32_t section;    /* that the options name, or NO_SECTION */
    uint64_t load_base;  /* of the main file if addresses count from it, or else 0 */
    bool takes_any_base; /* The main file was chosen by a PDB's ID. */
    size_t query_count;  /* of the run */
    struct arena arena;  /* for notes, until their requests are answered */
};

/* Makes the module the main one, and checks that the options fit it. */
bool locator_set_main(struct locator *locator, struct module *module, struct error *error);

/* Allows the modules that were found so far to be closed, and finds the main module again. */
void locator_begin_pass(struct locator *locator);

void request_make(struct locator *locator, const struct query *query, struct request *request);

/* The request for a row of the main file. */
void request_for_row(struct locator *locator, uint32_t section, uint64_t offset,
                     struct request *request);

/* Returns the request's notes, which are made on first need. */
struct request_notes *request_notes(struct locator *locator, struct request *request);

/* Stores a search's module or problem in the request. The problem is not copied. */
void request_set_module(struct locator *locator, struct request *request,
                        struct found_module found);

/* As symbolizer_explain_miss. */
struct problem locator_explain_miss(const struct locator *locator, uint64_t address);

#endif
