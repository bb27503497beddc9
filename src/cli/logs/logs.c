#include "cli/logs/logs.h"

#include "base/checksum.h"
#include "base/image.h"
#include "cli/diag.h"
#include "cli/logs/interrupt.h"
#include "cli/wording.h"

#include <errno.h>
#include <fcntl.h>
#include <safe-ctype.h>
#include <string.h>
#include <sys/param.h>
#include <sys/stat.h>
#include <unistd.h>

/* A log that is also our output would grow as fast as we read it. */
static bool is_our_output(int descriptor)
{
    struct stat log, output;
    return descriptor != STDOUT_FILENO && fstat(descriptor, &log) == 0 && S_ISREG(log.st_mode) &&
           fstat(STDOUT_FILENO, &output) == 0 && is_same_file(&log, &output);
}

static const char *read_descriptor(int descriptor, const char *name, log_consumer *consume,
                                   void *context)
{
    struct log_reader reader;
    log_reader_open(&reader, descriptor);
    const char *failure = consume(context, &reader, name);
    log_reader_close(&reader);
    if (reader.error)
        return strerror(reader.error);
    return reader.is_damaged && !failure ? "it is compressed, and damaged or cut short" : failure;
}

static bool read_log(const char *path, log_consumer *consume, void *context)
{
    bool is_stdin = strcmp(path, "-") == 0;
    const char *name = is_stdin ? "the input" : path;
    int descriptor = is_stdin ? STDIN_FILENO : open(path, O_RDONLY | O_CLOEXEC);
    const char *failure;
    if (descriptor < 0)
        failure = strerror(errno);
    else if (is_our_output(descriptor))
        failure = "it is also the output file";
    else
        failure = read_descriptor(descriptor, name, consume, context);
    if (descriptor >= 0 && !is_stdin)
        close(descriptor);
    if (failure && !interrupt_has_come())
        diag_print("cannot read %s: %s", name, failure);
    return !failure;
}

/* Tells the symbolizer which files are the logs, so that it never opens a log that a log names. */
static void announce_logs(const struct options *options, struct symbolizer *symbolizer)
{
    struct stat log;
    if (fstat(STDIN_FILENO, &log) == 0 && S_ISREG(log.st_mode))
        symbolizer_add_log(symbolizer, &log);
    for (size_t i = 0; i < options->operand_count; i++)
        if (stat(options->operands[i], &log) == 0 && S_ISREG(log.st_mode))
            symbolizer_add_log(symbolizer, &log);
}

bool logs_read_all(const struct options *options, struct symbolizer *symbolizer,
                   log_consumer *consume, void *context)
{
    announce_logs(options, symbolizer);
    bool read_all = options->operand_count > 0 || read_log("-", consume, context);
    for (size_t i = 0; i < options->operand_count && !interrupt_has_come(); i++)
        read_all &= read_log(options->operands[i], consume, context);
    return read_all;
}

bool log_has_utf16(const char *text, size_t length)
{
    enum { SAMPLE = 12 };
    if (length >= 2 && (memcmp(text, "\xff\xfe", 2) == 0 || memcmp(text, "\xfe\xff", 2) == 0))
        return true;
    for (const char *at = text, *end = text + length;
         (at = memchr(at, 0, (size_t)(end - at))) && end - at >= SAMPLE; at++) {
        size_t i = 0;
        while (i < SAMPLE && !at[i] && (ISPRINT(at[i + 1]) || ISSPACE(at[i + 1])))
            i += 2;
        if (i == SAMPLE)
            return true;
    }
    return false;
}

bool messages_add(struct messages *messages, const char *text)
{
    enum { TEXT_LIMIT = 1 << 16 };
    if (table_size(&messages->by_hash) == TEXT_LIMIT)
        messages_free(messages);
    size_t count = table_size(&messages->by_hash);
    table_intern(&messages->by_hash, checksum_crc64(text, strlen(text)), &messages->arena,
                 sizeof(uint64_t));
    return table_size(&messages->by_hash) > count;
}

void messages_warn_of_file(struct messages *messages, const struct problem *doubt,
                           struct output *output)
{
    if (doubt->code != PROBLEM_NEWER_THAN_LOG && doubt->code != PROBLEM_TWO_BUILDS_FIT &&
        doubt->code != PROBLEM_LIST_TOO_LONG)
        return;
    struct arena arena = {0};
    const char *text = problem_text(doubt, &arena);
    if (messages_add(messages, text)) {
        output_flush(output);
        diag_print("warning: %s", text);
    }
    arena_free(&arena);
}

void messages_free(struct messages *messages)
{
    table_free(&messages->by_hash);
    arena_free(&messages->arena);
}
