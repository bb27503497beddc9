/* What each program that prints traces does in its own way. A rule for one producer gives its
 * frames their row of the table. The frames of a general rule get theirs from the text around their
 * stack. */
#ifndef LOGS_PRODUCERS_H
#define LOGS_PRODUCERS_H

#include "base/report.h"
#include "logs/text.h"

#include <stdbool.h>

enum producer_name {
    PRODUCER_UNKNOWN, /* It lists return addresses, as glibc, glog and Rust do. */
    PRODUCER_ANDROID,
    PRODUCER_ANDROID_10,
    PRODUCER_BACKWARD_CPP,
    PRODUCER_BREAKPAD,
    PRODUCER_CRASH,
    PRODUCER_DART,
    PRODUCER_ESP_IDF,
    PRODUCER_GFORTRAN,
    PRODUCER_JVM,
    PRODUCER_KERNEL,
    PRODUCER_OP_TEE,
    PRODUCER_PERF,
    PRODUCER_SANITIZER,
    PRODUCER_SCRIPT,
    PRODUCER_SEASTAR,
    PRODUCER_STACK_WALKER,
    PRODUCER_TRACER,
    PRODUCER_VALGRIND,
    PRODUCER_WASM,
    PRODUCER_WINDBG,
    PRODUCER_WINE,
    PRODUCER_COUNT,
};

extern const struct producer producers[PRODUCER_COUNT];

/* Returns the producer whose mark is in the last few lines of the text, or NULL. */
const struct producer *producer_recognise(struct text text);

/* True if the text tells of a crash. */
bool text_speaks_of_fault(struct text text);

/* Sets the entry's `signal` by its names. */
void frame_recognise_signal(struct log_frame *frame);

/* True if the entry after this function of Linux is the interrupted instruction. */
bool kernel_takes_exceptions(struct text symbol);

bool names_c_library(const char *path);

#endif
