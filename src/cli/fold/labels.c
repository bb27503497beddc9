#include "cli/fold/labels.h"

#include "base/function_names.h"
#include "cli/printer.h"
#include "logs/text.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

/* A semicolon would end the frame, and flame graph tools do not all escape quotes. */
static void put_text(struct labels *labels, struct text text)
{
    for (const char *at = text.start; at < text.end; at++)
        if (*at != '"' && *at != '\'')
            VEC_PUSH(&labels->text) = *at == ';' ? ':' : (unsigned char)*at < ' ' ? '?' : *at;
}

static void end_label(struct labels *labels, const char *suffix)
{
    bytes_put_string(&labels->text, suffix);
    VEC_PUSH(&labels->items) =
        name_list_intern(&labels->distinct, (const char *)labels->text.items, labels->text.count);
    labels->text.count = 0;
}

static const char *suffix_for(const struct perf_line *line, bool is_inlined)
{
    return is_inlined ? "_[i]" : line->is_in_kernel && line->place != PERF_NOWHERE ? "_[k]" : "";
}

static struct text without_parameters(struct text name)
{
    return (struct text){
        name.start, name.start + name_length_without_parameters(name.start, text_length(name))};
}

void labels_add_command(struct labels *labels, const char *command)
{
    if (!*command)
        return;
    put_text(labels, text_of(command));
    for (size_t i = 0; i < labels->text.count; i++)
        if (labels->text.items[i] == ' ')
            labels->text.items[i] = '_';
    end_label(labels, "");
}

/* A frame without a name is labelled with its file's name, in brackets. */
static void put_perfs_name(struct labels *labels, struct text name, const struct perf_line *line)
{
    struct text file = line->file;
    if (line->place == PERF_JIT && text_contains(name, ";") && text_contains(name, "/"))
        take_literal(&name, "L"); /* the signature of a Java class */
    if (!text_is_empty(name)) {
        put_text(labels, without_parameters(name));
        return;
    }
    put_text(labels, text_of("["));
    put_text(labels,
             line->place > PERF_NOWHERE ? drop_while(&file, is_in_base_name) : text_of("unknown"));
    put_text(labels, text_of("]"));
}

static void put_location(struct labels *labels, const struct result *result,
                         const struct frame *frame)
{
    char number[sizeof ":4294967295"];
    snprintf(number, sizeof number, ":%" PRIu32, frame->line);
    put_text(labels, text_of(":"));
    put_text(labels, text_of(format_file(&labels->options->format, result, frame->file)));
    put_text(labels, text_of(frame->line ? number : ":?"));
}

void labels_add_answer(struct labels *labels, const struct result *result,
                       const struct perf_line *line)
{
    const struct frames *frames = &result->answer.frames;
    for (size_t i = frames->count; i-- > 0;) {
        const struct frame *frame = &frames->items[i];
        bool is_inlined = i + 1 < frames->count;
        if (name_or_null(frame->function))
            put_text(labels, without_parameters(text_of(frame->function)));
        else
            put_perfs_name(labels, is_inlined ? text_of("[unknown]") : line->symbol, line);
        if (labels->options->folds_lines && frame->file)
            put_location(labels, result, frame);
        end_label(labels, suffix_for(line, is_inlined));
    }
}

/* A JIT compiler's map may list inlined methods, as "outer->inner". */
void labels_add_line(struct labels *labels, const struct perf_line *line, bool is_inlined)
{
    struct text rest = line->symbol, name;
    for (; line->place == PERF_JIT && take_through(&rest, "->", &name); is_inlined = true) {
        put_perfs_name(labels, name, line);
        end_label(labels, suffix_for(line, is_inlined));
        if (labels->options->outermost)
            return;
    }
    put_perfs_name(labels, rest, line);
    end_label(labels, suffix_for(line, is_inlined));
}

void labels_free(struct labels *labels)
{
    name_list_free(&labels->distinct);
    VEC_FREE(&labels->items);
    VEC_FREE(&labels->text);
}
