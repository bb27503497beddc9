/* A record is a set of named fields, in lines of text or in an object of JSON. It may describe a
 * frame, or a file that was loaded. One table of names serves all producers. */
#ifndef LOGS_RECORD_H
#define LOGS_RECORD_H

#include "base/bytes.h"
#include "base/report.h"
#include "logs/reports.h"
#include "logs/text.h"

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum field {
    FIELD_ADDRESS, /* at run time */
    FIELD_OFFSET,  /* from the file's first page */
    FIELD_BASE,
    FIELD_END,
    FIELD_SIZE,
    FIELD_INDEX, /* of the frame's file in the report's list */
    FIELD_SYMBOL_OFFSET,
    FIELD_LINK_TIME,
    FIELD_SOURCE_LINE, /* The frame is already symbolized. */
    /* The rest are text. */
    FIELD_MODULE,
    FIELD_ID,
    FIELD_SYMBOL,
    FIELD_FORMAT,
    FIELD_MODE,
    FIELD_IS_INLINE,
    FIELD_TRUST,
    FIELD_PROGRAM, /* the program's path, for later frames that have only its base name */
    FIELD_COUNT,
};

/* What a field's name says beside its meaning. */
enum field_trait {
    TRAIT_HEXADECIMAL = 1 << 0, /* even without 0x */
    TRAIT_JSON_ONLY = 1 << 1,
    TRAIT_VAGUE = 1 << 2,    /* The name is also common outside frames and binaries. */
    TRAIT_PC_FIRST = 1 << 3, /* The producer's stacks start with a program counter, */
    TRAIT_PC_LAST = 1 << 4,  /* or end with one. */
    TRAIT_STEPS_BACK = 1 << 5,
};

struct field_name {
    const char *letters; /* in lower case */
    enum field field;
    unsigned traits;
};

/* Case and punctuation in the key make no difference. Returns NULL for an unknown one. */
const struct field_name *field_named(struct text key);

/* Set `texts`, and zero the rest. */
struct record {
    byte_vec *texts;
    const struct field_name *names[FIELD_COUNT]; /* NULL for a field that it lacks */
    uint64_t values[FIELD_COUNT];                /* a number, or a position in `texts` */
    unsigned traits;                             /* of all its fields */
};

static inline bool record_has(const struct record *record, enum field field)
{
    return record->names[field] != NULL;
}

/* Both setters keep an existing value that was set under a more specific name. record_set_text
 * ignores a value that is invalid for the field, and returns false. */
bool record_set_text(struct record *record, const struct field_name *name, struct text value);
void record_set_number(struct record *record, const struct field_name *name, uint64_t value);

/* It is empty if the record lacks the field. */
struct text record_text(const struct record *record, enum field field);

/* Adds the record's frame, if it has one. `frame` and `text` supply what follows from the record's
 * position in its stack, such as the role and number. */
bool record_add_frame(const struct record *record, struct reports *reports, struct log_frame frame,
                      struct frame_text text);

/* Adds the record's file to the map. */
void record_list_module(const struct record *record, struct reports *reports);

#endif
