/* Turns a line of input into the location to look up and the address to print. */
#ifndef CLI_REQUEST_H
#define CLI_REQUEST_H

#include "base/arena.h"
#include "base/layout.h"
#include "cli/files.h"
#include "cli/options.h"
#include "cli/query.h"
#include "cli/symbol_warnings.h"
#include "symbolize/address_space.h"
#include "symbolize/location.h"
#include "symbolize/module.h"

#include <stdbool.h>
#include <stdint.h>

struct request {
    struct line line; /* zero under --all */
    uint64_t address; /* as -a prints it */
    bool has_address;
    struct module *module;                    /* NULL if there is none to ask */
    const struct module_location *in_process; /* NULL unless it is an address of a process */
};

/* How the options say that input is meant. */
struct translator {
    const struct files *files;
    struct module *module;         /* the main one, or NULL */
    const struct layout *layout;   /* its layout, or an empty one */
    const struct section *section; /* from -j, or NULL */
    bool return_addresses, file_offsets;
    bool has_load_address;
    uint64_t load_address, load_base;
    bool warned_of_binary;
    struct symbol_warnings symbol_warnings;
    struct arena arena; /* what requests point to */
};

/* Exits if the options do not fit the file. */
void translator_init(struct translator *translator, const struct options *options,
                     const struct files *files);
void translator_free(struct translator *translator);

/* Finds an address of the process, or else of the main module. It does not step back from a return
 * address. */
struct module_location translator_locate(const struct translator *translator, uint64_t address,
                                         bool is_return_address);

/* The request lasts until translator_forget_requests. */
struct location translate_line(struct translator *translator, struct line line,
                               struct request *request);

void translator_forget_requests(struct translator *translator);

/* Translates a row that --all lists. The location is nowhere if -j leaves the row out. */
struct location translate_row(const struct translator *translator, struct place row,
                              struct request *request);

/* Looks up the query's first word as a symbol. */
bool translator_find_symbol(const struct translator *translator, struct query query,
                            struct module_symbol *symbol);

#endif
