/* Messages that do not end an operation. The program decides where they go. */
#ifndef BASE_LOG_H
#define BASE_LOG_H

#include "base/compiler.h"

#include <inttypes.h>
#include <stdbool.h>

enum message_kind {
    MESSAGE_WARNING,
    MESSAGE_DETAIL,   /* a step that was taken, such as a file that was tried */
    MESSAGE_PROGRESS, /* replaces the last such message; an empty one ends the series */
};

/* Zero is a sink that drops everything. */
struct log_sink {
    /* Any thread may call it. The message can hold any bytes, as names come from files. */
    void (*write)(void *context, enum message_kind kind, const char *message);
    void *context;
    bool wants_details;
};

void log_message(const struct log_sink *sink, enum message_kind kind, const char *format, ...)
    PRINTF_LIKE(3);

#define log_warning(sink, ...) log_message((sink), MESSAGE_WARNING, __VA_ARGS__)
#define log_detail(sink, ...) log_message((sink), MESSAGE_DETAIL, __VA_ARGS__)
#define log_progress(sink, ...) log_message((sink), MESSAGE_PROGRESS, __VA_ARGS__)

#endif
