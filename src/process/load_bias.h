/* Works out what a loader added to a file's addresses, from where its parts were mapped. */
#ifndef PROCESS_LOAD_BIAS_H
#define PROCESS_LOAD_BIAS_H

#include "base/layout.h"
#include "base/mappings.h"

#include <stdbool.h>
#include <stdint.h>

/* Finds the bias of the load that `mapping`, one of the list, is part of. The list need not be
 * complete, but it must have the code. Returns false if no bias fits, as for another build or a
 * file mapped as plain data, or if two fit equally well. */
bool load_bias_find(const struct layout *layout, const struct mappings *mappings,
                    const struct mapping *mapping, uint64_t *bias);

#endif
