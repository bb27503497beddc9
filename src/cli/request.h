/* Turns a line of input into the target to look up and the address to print. */
#ifndef CLI_REQUEST_H
#define CLI_REQUEST_H

#include "cli/options.h"
#include "cli/query.h"

struct request {
    struct line line; /* zero under --all */
    uint64_t address; /* as -a prints it */
    bool has_address;
};

/* How the options say that input is meant. */
struct translator {
    const struct object *object;
    struct symbols *symbols;
    const struct section *section; /* from -j, or NULL */
    bool return_addresses;
    bool has_load_address;
    uint64_t load_address, load_base;
    bool warned_of_binary;
};

/* Exits if the options do not fit the file. The caller sets `symbols`. */
void translator_init(struct translator *translator, const struct options *options,
                     const struct object *object);

struct target translate_line(struct translator *translator, struct line line,
                             struct request *request);

/* The same for a row that --all lists. The target is nothing if -j leaves the row out. */
struct target translate_row(const struct translator *translator, uint64_t dwarf_address,
                            struct request *request);

/* Looks up the query's first word as a symbol. */
const struct symbol *translator_find_symbol(const struct translator *translator,
                                            struct query query);

#endif
