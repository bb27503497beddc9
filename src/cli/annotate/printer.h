/* Prints an annotated log: its own bytes with the answers between its lines, or else a JSON object
 * for each line that has frames. */
#ifndef CLI_ANNOTATE_PRINTER_H
#define CLI_ANNOTATE_PRINTER_H

#include "base/arena.h"
#include "base/report.h"
#include "base/vec.h"
#include "cli/options.h"
#include "cli/printer.h"
#include "symbolizer/symbolizer.h"

/* The range in `entry_printer`'s output that has the answer for a profile's entry. */
struct kept_answer {
    size_t start, end;
};

struct log_printer {
    bool is_coloured;
    const char *ending; /* of the current line, with the end of any colour */
    const char *copied; /* how far the piece has been printed */
    size_t ahead;       /* how many bytes after that were printed before their line had ended */

    /* The addresses of the open JSON object, to print after its frames. Empty if none is open. */
    VEC(struct printed_address) addresses;
    struct arena arena; /* for their strings */

    struct log_printer *entry_printer; /* prints into memory; NULL until an entry has an answer */
    VEC(struct kept_answer) kept;      /* by entry */
    uint32_t open_entry;               /* whose answer may still grow, or 0 */

    struct printer printer;
};

void log_printer_init(struct log_printer *printer, struct symbolizer *symbolizer,
                      struct format_options format);
void log_printer_free(struct log_printer *printer);

void log_printer_begin_piece(struct log_printer *printer, const char *start);

/* Why an answer has no frames, or why they are in doubt. Both are NULL if there is nothing to say.
 */
struct remark {
    const char *code, *text;
    bool is_stale;         /* The unwinder marked the frame unreliable. */
    bool goes_with_frames; /* Print the text even if the answer has frames. */
};

/* Adds an answer for the next frame of the piece, whose line starts at `text`. */
void log_printer_add(struct log_printer *printer, const char *text, const struct log_position *line,
                     const struct result *result, struct remark remark);

/* As log_printer_add for a profile's entry, but only stores the answer. log_printer_repeat prints
 * it under each line that uses the entry. */
void log_printer_keep(struct log_printer *printer, const char *text, const struct log_frame *frame,
                      const struct result *result, struct remark remark);
void log_printer_repeat(struct log_printer *printer, const char *text, const struct entry_use *use);
void log_printer_forget_entries(struct log_printer *printer);

/* Prints the rest of the piece, and flushes the output. */
void log_printer_end_piece(struct log_printer *printer, const char *end);

/* Prints the new part of an unfinished line, such as a prompt. All earlier lines must have been
 * printed. */
void log_printer_show_unfinished(struct log_printer *printer, const char *text, size_t length);

#endif
