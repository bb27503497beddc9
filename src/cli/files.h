/* The files that the options name or lead to. */
#ifndef CLI_FILES_H
#define CLI_FILES_H

#include "cli/options.h"
#include "symbolize/address_space.h"
#include "symbolize/module.h"
#include "symbolize/module_cache.h"

#include <stdbool.h>

struct files {
    struct module_cache *cache;
    struct module *main;         /* from -e or --build-id, or NULL */
    struct address_space *space; /* from --maps, --pid or --core, or NULL */
};

/* Says why on failure. Close the files in either case. */
bool files_open(struct files *files, const struct options *options);
void files_close(struct files *files);

/* Ends the program if the main module's answers can no longer be trusted. */
void files_check(const struct files *files);

#endif
