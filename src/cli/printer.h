/* Prints frames, as GNU's text or as JSON, for the front ends that have GNU's options. */
#ifndef CLI_PRINTER_H
#define CLI_PRINTER_H

#include "cli/json.h"
#include "cli/options.h"
#include "cli/output.h"
#include "symbolizer/symbolizer.h"

#include <stddef.h>
#include <stdint.h>

struct printer {
    struct format_options format;
    unsigned address_digits;
    struct symbolizer *symbolizer;
    struct json json;
    struct output output;
};

/* The printer cannot move after this. The mask gives the width of addresses. */
void printer_init(struct printer *printer, struct symbolizer *symbolizer,
                  struct format_options format, uint64_t address_mask);

/* Makes a printer like `model` whose output is a draft. */
void printer_init_draft(struct printer *printer, const struct printer *model, char *buffer,
                        size_t capacity);

void printer_address(struct printer *printer, uint64_t address);

/* The strings printed around each frame's text. */
struct frame_margins {
    const char *before_first, *before_caller, *after;
    const char *before_context;
};

/* If `margins` is NULL, the text is GNU's. */
void printer_text_frames(struct printer *printer, const struct result *result,
                         const struct frame_margins *margins);

/* Adds an element to the open JSON array for each frame. */
void printer_json_frames(struct printer *printer, const struct result *result);

/* Adds a member to the open JSON object, which is null if there is no address. */
void printer_json_address(struct printer *printer, const char *key, const uint64_t *address);

/* Returns a frame's file, shortened as -s or --relativenames asks. NULL stays NULL. */
const char *format_file(const struct format_options *format, const struct result *result,
                        const char *file);

static inline const char *name_or_null(const char *name)
{
    return name && *name ? name : NULL;
}

#endif
