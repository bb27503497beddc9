/* Buffered standard output. A write that fails ends the program with status 1. */
#ifndef CLI_OUTPUT_H
#define CLI_OUTPUT_H

#include "base/memory.h"
#include "cli/keep_alive.h"

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

enum { PIPE_SIZE = 1 << 20 }; /* for a pipe with bulk data */

struct output {
    char *buffer;
    size_t used, capacity;
    bool is_terminal, has_grown_pipe;
    /* A draft only fills its buffer and never writes it out. If it overflows, it is useless. */
    bool is_draft, has_overflowed;
    bool grows;                    /* It keeps all its text, in a buffer for the owner to free. */
    struct keep_alive *keep_alive; /* which may have written the first bytes already; or NULL */
};

/* There is one buffer, so only one output can be in use. */
void output_init(struct output *output);

/* Returns a draft for text that will go to `output`. Any thread may make and use one. */
static inline struct output output_draft(const struct output *output, char *buffer, size_t capacity)
{
    return (struct output){buffer, .capacity = capacity, .is_terminal = output->is_terminal,
                           .is_draft = true};
}

static inline struct output output_in_memory(const struct output *output)
{
    return (struct output){memory_resize(NULL, 1, 1), .capacity = 1,
                           .is_terminal = output->is_terminal, .grows = true};
}

/* Enlarges a pipe, in which each large write would otherwise wait for the reader. */
void output_expect_much(struct output *output);

void output_flush(struct output *output);

/* The slow path of output_bytes. */
void output_overflow(struct output *output, const char *bytes, size_t size);

static inline void output_bytes(struct output *output, const char *bytes, size_t size)
{
    if (size > output->capacity - output->used) {
        output_overflow(output, bytes, size);
        return;
    }
    memcpy(output->buffer + output->used, bytes, size);
    output->used += size;
}

/* As output_bytes, but a large block is written directly, without a copy. */
void output_block(struct output *output, const char *bytes, size_t size);

static inline void output_string(struct output *output, const char *text)
{
    output_bytes(output, text, strlen(text));
}

/* Writes a name from a file. Clients count lines, so a newline is written as \n. On a terminal,
 * the bytes of other control characters but tabs are written as \xNN. */
void output_name(struct output *output, const char *name);

static inline void output_name_or_unknown(struct output *output, const char *name)
{
    output_name(output, name ? name : "??");
}

void output_decimal(struct output *output, uint64_t number);

/* Writes the low `digits` digits, at most 16, in lower case. */
void output_hex(struct output *output, uint64_t number, unsigned digits);

/* Writes 0x and as few digits as will do. */
void output_short_hex(struct output *output, uint64_t number);

#endif
