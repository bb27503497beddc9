/* Turns a line of input into the location to look up and the address to print. */
#ifndef CLI_REQUEST_H
#define CLI_REQUEST_H

#include "base/layout.h"
#include "cli/options.h"
#include "cli/query.h"
#include "cli/symbol_warnings.h"
#include "symbolize/location.h"
#include "symbolize/module.h"

#include <stdbool.h>
#include <stdint.h>

struct request {
    struct line line; /* zero under --all */
    uint64_t address; /* as -a prints it */
    bool has_address;
};

/* How the options say that input is meant. */
struct translator {
    struct module *module;
    const struct layout *layout;
    const struct section *section; /* from -j, or NULL */
    bool return_addresses;
    bool has_load_address;
    uint64_t load_address, load_base;
    bool warned_of_binary;
    struct symbol_warnings symbol_warnings;
};

/* Exits if the options do not fit the file. */
void translator_init(struct translator *translator, const struct options *options,
                     struct module *module);
void translator_free(struct translator *translator);

struct location translate_line(struct translator *translator, struct line line,
                               struct request *request);

/* The same for a row that --all lists. The location is nowhere if -j leaves the row out. */
struct location translate_row(const struct translator *translator, struct place row,
                              struct request *request);

/* Looks up the query's first word as a symbol. */
bool translator_find_symbol(const struct translator *translator, struct query query,
                            struct module_symbol *symbol);

#endif
