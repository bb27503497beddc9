/* Reads what a process had mapped from its ELF core, of any machine, plain or compressed. */
#ifndef PROCESS_CORE_H
#define PROCESS_CORE_H

#include "base/log.h"
#include "base/mappings.h"
#include "base/problem.h"
#include "process/memory.h"

#include <stdbool.h>

/* Fills an empty list, reading only headers and notes. The caller closes `memory`, even after a
 * failure. */
bool core_open(const char *path, struct memory_file *memory, struct mappings *mappings,
               struct mapping_names *names, const struct log_sink *log, struct error *error);

#endif
