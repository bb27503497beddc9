/* What --annotate and --fold share: opening their inputs, and warning of doubts about a file. */
#ifndef CLI_LOGS_LOGS_H
#define CLI_LOGS_LOGS_H

#include "base/arena.h"
#include "base/hash.h"
#include "base/problem.h"
#include "cli/logs/reader.h"
#include "cli/options.h"
#include "cli/output.h"
#include "symbolizer/symbolizer.h"

#include <stdbool.h>

/* Returns why it refuses the log, or NULL. */
typedef const char *log_consumer(void *context, struct log_reader *reader, const char *name);

/* Calls `consume` for each operand, or else for standard input. Returns false, having said why, if
 * one could not be read to its end. */
bool logs_read_all(const struct options *options, struct symbolizer *symbolizer,
                   log_consumer *consume, void *context);

#define LOOKS_LIKE_UTF16 "looks like UTF-16; convert it with: iconv -f UTF-16 -t UTF-8"

/* True if the text starts with a byte-order mark, or has a stretch in which every other byte is
 * zero. */
bool log_has_utf16(const char *text, size_t length);

/* The set of messages already printed. Zero is an empty set. */
struct messages {
    struct table by_hash;
    struct arena arena;
};

/* Returns true the first time that it sees a text. */
bool messages_add(struct messages *messages, const char *text);

/* Warns once, if the doubt about a frame is about its whole file. It flushes the output first. */
void messages_warn_of_file(struct messages *messages, const struct problem *doubt,
                           struct output *output);
void messages_free(struct messages *messages);

#endif
