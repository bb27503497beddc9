/* The conventions of each producer, which is a program that prints traces. A producer's own rule
 * sets it in its frames. For the frames of a general rule, it is inferred from the text around the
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

/* Returns the producer whose characteristic phrase is in the last few lines of the text, or
 * NULL. */
const struct producer *producer_recognise(struct text text);

/* True if the text mentions a crash, such as a signal or a fault. */
bool text_mentions_crash(struct text text);

/* Sets the entry's `signal` from its symbol and file name. */
void frame_recognise_signal(struct log_frame *frame);

/* True for Linux's exception entry points, after which the next entry is the interrupted
 * instruction. */
bool kernel_takes_exceptions(struct text symbol);

bool names_c_library(const char *path);

#endif
