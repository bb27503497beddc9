/* A file that holds a process's memory: a core, or /proc/PID/mem. It is read on demand. */
#ifndef PROCESS_MEMORY_H
#define PROCESS_MEMORY_H

#include "base/arena.h"
#include "base/layout.h"
#include "base/mappings.h"
#include "base/vec.h"

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

struct memory_file {
    int descriptor;               /* -1 if there is none */
    bool is_core;                 /* If not, offsets are addresses. */
    VEC(struct segment) segments; /* of a core, in ascending order */
};

void memory_file_close(struct memory_file *file);

/* Returns how many bytes there were at that offset. */
size_t memory_file_read(const struct memory_file *file, uint64_t offset, void *buffer, size_t size);

/* Returns the core's segment that holds the address, or NULL. */
const struct segment *memory_file_segment(const struct memory_file *file, uint64_t address);

/* Finds the build ID of a mapped file in its loaded headers, in hexadecimal, or returns NULL. */
const char *memory_file_build_id(const struct memory_file *file, const struct mappings *mappings,
                                 const struct mapping *mapping, struct arena *arena);

#endif
