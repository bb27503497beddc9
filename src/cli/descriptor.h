/* Reading from whatever a caller made our input: a file, a pipe that may not block, or nothing. */
#ifndef CLI_DESCRIPTOR_H
#define CLI_DESCRIPTOR_H

#include <stdbool.h>
#include <stddef.h>
#include <sys/types.h>

/* True if a read would not block. */
bool descriptor_is_readable(int descriptor);

/* As read, but it always waits for input, and takes a closed descriptor for an empty file. */
ssize_t descriptor_read(int descriptor, void *buffer, size_t size);

#endif
