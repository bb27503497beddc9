/* --annotate: copies logs through, and adds the source lines under their frames. */
#ifndef CLI_ANNOTATE_H
#define CLI_ANNOTATE_H

#include "cli/files.h"
#include "cli/options.h"

#include <stdbool.h>

/* Returns false, having said why, if a log could not be read. */
bool annotate_run(const struct options *options, const struct files *files);

#endif
