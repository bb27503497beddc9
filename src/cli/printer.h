/* Prints answers, as GNU's text or as JSON Lines. */
#ifndef CLI_PRINTER_H
#define CLI_PRINTER_H

#include "base/answer.h"
#include "base/layout.h"
#include "cli/options.h"
#include "cli/output.h"
#include "cli/request.h"
#include "cli/source_lines.h"
#include "symbolize/module.h"

#include <stdint.h>

struct printer {
    struct format format;
    unsigned address_digits;
    struct source_cache sources;
    struct output output;
};

/* The layout gives the width of addresses. */
void printer_init(struct printer *printer, struct format format, const struct layout *layout);
void printer_free(struct printer *printer);

void printer_print(struct printer *printer, const struct request *request,
                   const struct frames *frames);

/* The parts of that, for other front ends. The frames are from `module`. */

/* What stands around each frame's text. */
struct frame_margins {
    const char *before_first, *before_caller, *after;
    const char *before_context;
};

void printer_text_frames(struct printer *printer, struct module *module,
                         const struct frames *frames, const struct frame_margins *margins);

/* Writes the elements of a JSON array, without its brackets. */
void printer_json_frames(struct printer *printer, struct module *module,
                         const struct frames *frames);

/* Writes the members "module" and "module_address". Either may be NULL. */
void printer_json_module(struct printer *printer, const char *path, const uint64_t *address);

/* Returns a frame's file as the format has it, or NULL. */
const char *format_file(const struct format *format, const struct frames *frames, const char *file);

#endif
