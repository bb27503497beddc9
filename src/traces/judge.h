/* Judges the reports of a log by the five rules in docs/traces.md: reports in, and for each frame a
 * file and a position, or a problem. rules.h lists the function for each rule. */
#ifndef TRACES_JUDGE_H
#define TRACES_JUDGE_H

#include "base/log.h"
#include "base/report.h"
#include "modules/module_set.h"
#include "process/process.h"
#include "traces/reading.h"

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* What these point to must outlive the judge. */
struct judge_options {
    struct module_set *modules;
    struct process *process; /* that the user chose, or NULL */
    const struct log_sink *log;
    bool has_load_address; /* of the main file */
    uint64_t load_address;
};

struct judge;

struct judge *judge_create(struct judge_options options);

/* Accepts NULL. */
void judge_free(struct judge *judge);

/* Returns the readings of the unanswered frames, in order, and sets each frame's `outcome`. Text
 * that proves to be no frame has no reading. The readings last until the next call. A pass of the
 * module set must have begun, and this may begin others. */
const reading_vec *judge_reports(struct judge *judge, const struct report_batch *batch);

/* Returns the module of a reading's file in the current pass, or no module if the file has
 * changed. */
struct found_module judge_find_module(struct judge *judge, struct trace_file *file);

#endif
