/* The process that fills the cache in the background. It is this program, under another name. */
#ifndef CLI_CACHE_WRITER_H
#define CLI_CACHE_WRITER_H

#include "base/error.h"

#include <stdbool.h>

/* A writer_starter, whose context is the `struct options`. */
bool cache_writer_start(const void *context, const char *binary, struct error *error);

/* True if this process was started as one. */
bool cache_writer_is_us(void);

/* Leaves the processors and the disk to any other work. Call it before a thread starts. */
void cache_writer_step_back(void);

#endif
