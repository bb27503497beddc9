#include "cli/llvm_text.h"

#include "cli/llvm_query.h"
#include "cli/options.h"

#include <stddef.h>
#include <stdint.h>

static void print_name(struct output *output, const char *name)
{
    output_name(output, name ? name : "??");
}

static void print_number(struct output *output, const char *before, uint64_t number)
{
    output_string(output, before);
    output_decimal(output, number);
}

static void print_location(struct output *output, enum llvm_style style,
                           const struct llvm_frame *frame)
{
    print_name(output, frame->file);
    print_number(output, ":", frame->line);
    if (style == STYLE_LLVM)
        print_number(output, ":", frame->column);
    if (frame->is_approximate)
        output_string(output, " (approximate)");
    if (style == STYLE_GNU && frame->discriminator != 0) {
        print_number(output, " (discriminator ", frame->discriminator);
        output_string(output, ")");
    }
    output_string(output, "\n");
}

static void print_frames(struct output *output, const struct llvm_options *options,
                         const struct llvm_answer *answer)
{
    const struct format *format = &options->common.format;
    for (size_t i = 0; i < answer->frames.count; i++) {
        const struct llvm_frame *frame = &answer->frames.items[i];
        if (format->functions) {
            if (format->pretty && i > 0)
                output_string(output, " (inlined by) ");
            print_name(output, frame->function);
            output_string(output, format->pretty ? " at " : "\n");
        }
        print_location(output, options->style, frame);
    }
}

static void print_data(struct output *output, const struct llvm_data *data)
{
    print_name(output, data->name);
    print_number(output, "\n", data->start);
    print_number(output, " ", data->size);
    output_string(output, "\n");
    print_name(output, data->file);
    if (data->file)
        print_number(output, ":", data->line);
    else
        output_string(output, ":?");
    output_string(output, "\n");
}

void llvm_text_print(struct output *output, const struct llvm_options *options,
                     const struct llvm_request *request, const struct llvm_answer *answer)
{
    if (!request->query.is_valid) {
        output_name(output, request->line.text);
        output_string(output, "\n");
        return;
    }
    if (options->common.format.addresses) {
        output_short_hex(output, request->query.address);
        output_string(output, options->common.format.pretty ? ": " : "\n");
    }
    if (request->query.command == LLVM_CODE)
        print_frames(output, options, answer);
    else if (request->query.command == LLVM_DATA)
        print_data(output, &answer->data);
    else
        output_string(output, "??\n"); /* Local variables are not read. */
    if (options->style == STYLE_LLVM)
        output_string(output, "\n");
}
