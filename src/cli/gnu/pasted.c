#include "cli/gnu/pasted.h"

#include "base/arena.h"
#include "base/c_string.h"
#include "base/memory.h"
#include "base/problem.h"
#include "base/report.h"
#include "cli/diag.h"
#include "cli/gnu/syntax.h"
#include "cli/wording.h"
#include "logs/scanner.h"

#include <libiberty.h>
#include <stdlib.h>
#include <string.h>

/* Returns what follows "[" in "symbol+0x10/0x20 [module]", or NULL. */
static const char *module_after(struct gnu_query query)
{
    const char *rest = query.word + query.word_length;
    if (*rest != '+')
        return NULL;
    rest += strcspn(rest, WHITESPACE);
    rest += strspn(rest, WHITESPACE);
    size_t length = *rest == '[' ? strcspn(rest, "] ") : 0;
    return length > 1 && rest[length] && !starts_with(rest, "[0x") ? rest + 1 : NULL;
}

/* A module's file may have dashes for the underscores of its name. */
static bool is_file_of_module(const char *path, const char *name)
{
    const char *file = path ? lbasename(path) : "";
    for (; *name != ']' && *name != ' '; name++, file++)
        if (*file != *name && !(*file == '-' && *name == '_'))
            return false;
    return !*file || *file == '.';
}

bool pasted_frames_want(struct pasted_frames *frames, struct line *line)
{
    if (!strpbrk(line->text, SIGNS_OF_WORDS))
        return false;
    struct gnu_query query = gnu_query_parse(line);
    /* GNU parses a log's leading date as an address, but a kernel has no such address. */
    if (query.kind == QUERY_ADDRESS)
        return strchr("-:.,/", query.word[strspn(query.word, "0123456789")]) &&
               strchr(line->text, '+') && symbolizer_main_is_kernel(frames->plain);
    if (query.kind != QUERY_SYMBOL)
        return false;
    const char *module = module_after(query);
    const struct layout *layout = symbolizer_main_layout(frames->plain);
    if (module && !is_file_of_module(symbolizer_main_path(frames->plain), module) &&
        (!layout || layout->is_relocatable || symbolizer_main_is_kernel(frames->plain)))
        return true;
    char *name = xstrndup(query.word, query.word_length);
    bool is_known = !ends_with(name, ":") && !strchr("?[#", *name) &&
                    symbolizer_has_symbol(frames->plain, name);
    free(name);
    return !is_known;
}

struct pasted_frame {
    const struct client *client;
    struct line line;
    struct report_batch batch;
    size_t answered_frame; /* from 1, or 0 */
};

static void receive(void *context, size_t frame, const struct result *result)
{
    struct pasted_frame *pasted = context;
    if (pasted->batch.frames[frame].problem &&
        pasted->batch.frames[frame].problem->code != PROBLEM_FRAME_IN_VDSO)
        return;
    if (pasted->answered_frame == frame + 1 && result->frame_doubt) {
        struct arena arena = {0};
        diag_print("warning: '%.100s': %s; --annotate shows each reading", pasted->line.text,
                   problem_text(result->frame_doubt, &arena));
        arena_free(&arena);
    }
    if (pasted->answered_frame != 0)
        return;
    pasted->answered_frame = frame + 1;
    pasted->client->receive(pasted->client->context, 0, result);
}

bool pasted_frames_read(struct pasted_frames *frames, struct line line)
{
    if (!frames->scanner)
        frames->scanner = log_scanner_create(LINE_LIMIT);
    char *text = concat("    ", line.text, "\n\f\n", NULL);
    log_scanner_scan(frames->scanner, text, strlen(text));
    free(text);
    frames->batch = log_scanner_take(frames->scanner, true);
    bool has_frame = frames->batch.frame_count > 1; /* The form feed counts as a frame. */
    if (!has_frame)
        log_scanner_release(frames->scanner);
    return has_frame;
}

bool pasted_frames_answer(struct pasted_frames *frames, struct line line,
                          const struct client *client)
{
    struct error error;
    struct pasted_frame pasted = {client, line, .batch = frames->batch};
    if (!frames->for_logs) {
        frames->options = *frames->plain_options;
        frames->options.reads_logs = frames->options.settings.reads_call_sites = true;
        frames->for_logs = symbolizer_open(&frames->options, &error);
    }
    if (frames->for_logs)
        symbolizer_run_reports(frames->for_logs, &pasted.batch,
                               &(struct client){.receive = receive, .context = &pasted}, &error);
    log_scanner_release(frames->scanner);
    return pasted.answered_frame != 0;
}

void pasted_frames_free(struct pasted_frames *frames)
{
    if (frames->scanner)
        log_scanner_free(frames->scanner);
    if (frames->for_logs)
        symbolizer_close(frames->for_logs);
}
