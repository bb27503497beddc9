/* Fuzzes the rules for logs, which must find the same however a log is cut, and the judging of
 * what they find. */
#include "base/problem.h"
#include "base/query.h"
#include "base/report.h"
#include "fuzz.h"
#include "logs/producers.h"
#include "logs/profile.h"
#include "logs/scanner.h"
#include "symbolizer/symbolizer.h"

#include <sanitizer/lsan_interface.h>
#include <stdlib.h>
#include <string.h>

enum { LONGEST_LINE = 64 << 10 };

/* Adds up what a scan found, to compare two of them. */
static uint64_t check_reports(struct log_scanner *scanner, bool with_open)
{
    struct report_batch batch = log_scanner_take(scanner, with_open);
    uint64_t sum = batch.report_count;
    for (size_t i = 0; i < batch.frame_count; i++) {
        const struct log_frame *frame = &batch.frames[i];
        fuzz_touch(frame->file);
        fuzz_touch(frame->symbol);
        fuzz_touch(frame->title);
        fuzz_touch(frame->function);
        fuzz_require(!frame->has_symbol_offset || frame->symbol);
        fuzz_require((frame->owner != OWNER_UNNAMED && frame->owner != OWNER_KERNEL) ==
                     (frame->file != NULL));
        fuzz_require(!frame->build_id ||
                     !frame->build_id[strspn(frame->build_id, "0123456789abcdef")]);
        fuzz_require(!frame->kernel_release || !strchr(frame->kernel_release, '/'));
        sum += (frame->line.start + frame->line.number) *
               (frame->address ^ frame->offset ^ frame->role ^ frame->link << 4 ^
                (uint64_t)(frame->producer - producers) << 8);
    }
    log_scanner_release(scanner);
    return sum;
}

static uint64_t scan(const uint8_t *data, size_t size, bool by_lines)
{
    struct log_scanner *scanner = log_scanner_create(LONGEST_LINE);
    uint64_t sum = 0;
    for (size_t start = 0, end = 1; end <= size; end++) {
        if (end < size && !(by_lines && data[end - 1] == '\n'))
            continue;
        /* A block of its own lets the sanitizer see a read beyond either end. */
        char *text = memcpy(malloc(end - start), data + start, end - start);
        log_scanner_scan(scanner, text, end - start);
        free(text);
        sum += check_reports(scanner, end == size);
        start = end;
    }
    log_scanner_free(scanner);
    return sum;
}

static void read_as_profile(const uint8_t *data, size_t size)
{
    struct profile *profile = calloc(1, sizeof *profile);
    profile_read(profile, (const char *)data, size);
    profile_end_input(profile);
    uint64_t count = 0;
    for (size_t i = 0; i < profile->samples.stacks.count; i++)
        count += profile->samples.stacks.items[i].sample_count;
    fuzz_require(count == profile->sample_count);
    struct reports *reports = calloc(1, sizeof *reports);
    profile_make_frames(profile, reports);
    reports_free(reports);
    free(reports);
    profile_free(profile);
    free(profile);
}

/* The fuzzer itself is the file that the frames are judged against. Its code is real enough, and
 * costs nothing to make. */
static void judge(const uint8_t *data, size_t size)
{
    static struct symbolizer *symbolizer;
    static const struct symbolizer_options options = {
        .reads_logs = true, .file = "/proc/self/exe", .settings.reads_call_sites = true};
    struct error error;
    if (!symbolizer)
        symbolizer = symbolizer_open(&options, &error);
    struct log_scanner *scanner = log_scanner_create(LONGEST_LINE);
    log_scanner_scan(scanner, (const char *)data, size);
    struct report_batch batch = log_scanner_take(scanner, true);
    fuzz_require(symbolizer &&
                 symbolizer_run_reports(symbolizer, &batch,
                                        &(struct client){.receive = fuzz_touch_result}, &error));
    log_scanner_free(scanner);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    fuzz_require(scan(data, size, true) == scan(data, size, false));
    read_as_profile(data, size);
    /* The symbolizer stays open, in pages that the leak checker does not search. */
    __lsan_disable();
    judge(data, size);
    __lsan_enable();
    return 0;
}
