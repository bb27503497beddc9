/* --write-index: saves all that the main module can answer. */
#ifndef CLI_INDEX_COMMAND_H
#define CLI_INDEX_COMMAND_H

#include "cli/files.h"
#include "cli/options.h"

#include <stdbool.h>

/* Returns false, having said why, if no index was written. */
bool index_command_run(const struct options *options, const struct files *files);

#endif
