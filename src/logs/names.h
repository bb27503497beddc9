/* Reads the files, symbols and offsets in the text of a frame, whoever printed it. */
#ifndef LOGS_NAMES_H
#define LOGS_NAMES_H

#include "base/report.h"
#include "logs/reports.h"
#include "logs/text.h"

#include <stdbool.h>
#include <stdint.h>

/* "NAME+0x1c", also with blanks round the plus, without 0x, or as "FILE!SYMBOL+0x1c". */
struct named_offset {
    struct text whole;
    struct text name; /* empty for the likes of "<unknown> + 0x1c" */
    struct text file; /* before a symbol */
    enum { NAMES_FILE, NAMES_SYMBOL, NAMES_EITHER } kind;
    uint64_t offset;
    bool has_prefix;
};

/* Finds the first named offset, and advances the text past it. */
bool take_named_offset(struct text *text, struct named_offset *found);

/* True for a word that starts as a path does, or has the suffix of a library or a program. */
bool is_file_name(struct text word);

/* Return the first or the last word that passes is_file_name, or an empty text. */
struct text first_file_name(struct text text);
struct text last_file_name(struct text text);

/* Takes the function that follows an address or a number, as in " in main ()" or " - a::b(int)". */
struct text take_function(struct text *text);

/* True if the text has a location such as "main.c:12", so that its frame is already symbolized. */
bool has_source_line(struct text text);

/* Fills in what the text says of a frame. The text starts after the frame's address, if that came
 * first, or else with its name. A file that is already set is kept unless the text names one. */
void read_frame_names(struct text text, struct log_frame *frame, struct frame_text *names);

#endif
