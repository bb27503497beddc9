/* Reading and skipping debugging information entries. It is all inline: this is the hot loop. */
#ifndef DWARF_DIE_H
#define DWARF_DIE_H

#include "base/compiler.h"
#include "base/cursor.h"
#include "dwarf/abbrev.h"
#include "dwarf/form.h"

#include <dwarf.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <sys/param.h>

struct die {
    uint32_t present; /* a bit for each field */
    struct value values[FIELD_COUNT];
};

struct die_reader {
    struct cursor cursor; /* over one unit */
    struct abbrev_table table;
    struct encoding encoding;
    uint64_t unit_offset;
};

ALWAYS_INLINE bool die_has(const struct die *die, enum field field)
{
    return die->present >> field & 1;
}

/* Returns the field's raw number, or 0 if it is absent. */
ALWAYS_INLINE uint64_t die_number(const struct die *die, enum field field)
{
    return die_has(die, field) ? die->values[field].number : 0;
}

/* Each sibling jump depends on the bytes at the last one's target, so without prefetching a scan
 * waits on memory. `fetched` is the offset that prefetching has reached, and starts at 0. */
ALWAYS_INLINE void die_prefetch(const struct die_reader *reader, uint64_t *fetched)
{
    enum { CACHE_LINE = 64, DISTANCE = 2048 };
    const struct cursor *cursor = &reader->cursor;
    uint64_t offset = cursor_offset(cursor);
    if (__builtin_expect(offset + DISTANCE / 2 < *fetched, 1))
        return;
    uint64_t end = offset + MIN(cursor_left(cursor), DISTANCE);
    for (*fetched = MAX(*fetched, offset); *fetched < end; *fetched += CACHE_LINE)
        __builtin_prefetch(cursor->start + *fetched);
}

/* Starts a DIE. Returns NULL at the end of a list of children, and on failure. */
ALWAYS_INLINE const struct abbrev *die_begin(struct die_reader *reader)
{
    uint64_t code = cursor_uleb(&reader->cursor);
    const struct abbrev *abbrev = code ? abbrev_find(&reader->table, code) : NULL;
    if (code && !abbrev)
        cursor_fail(&reader->cursor);
    return abbrev;
}

ALWAYS_INLINE struct value die_run_step(struct die_reader *reader, const struct abbrev_step *step)
{
    struct cursor *cursor = &reader->cursor;
    cursor_skip(cursor, step->gap);
    if (step->size > 0 && step->size <= 8)
        return (struct value){cursor_uint(cursor, (unsigned)step->size), step->form};
    if (step->size == 0)
        return (struct value){step->implicit_value, step->form};
    if (step->form == DW_FORM_exprloc) {
        cursor_skip(cursor, cursor_uleb(cursor));
        return (struct value){0, step->form};
    }
    if (step->form == DW_FORM_string) { /* Short names are common enough to repay this copy. */
        uint64_t offset = cursor_offset(cursor);
        cursor_string(cursor);
        return (struct value){offset, step->form};
    }
    /* Passing a copy, whose address may escape, lets the reader's own cursor stay in registers. */
    struct cursor copy = *cursor;
    struct value value = form_read(&copy, step->form, reader->encoding);
    cursor->at = copy.at;
    cursor->failed = copy.failed;
    return value;
}

/* Reads the attributes of the DIE just begun. */
ALWAYS_INLINE void die_read(struct die_reader *reader, const struct abbrev *abbrev, struct die *die)
{
    const struct abbrev_step *step = &reader->table.steps[abbrev->first_step];
    uint32_t present = 0;
    for (unsigned left = abbrev->step_count; left > 0; left--, step++) {
        die->values[step->field] = die_run_step(reader, step);
        present |= 1U << step->field;
    }
    cursor_skip(&reader->cursor, abbrev->last_gap);
    die->present = reader->cursor.failed ? 0 : present;
}

/* Skips the attributes of the DIE just begun. */
ALWAYS_INLINE void die_skip(struct die_reader *reader, const struct abbrev *abbrev)
{
    if (abbrev->size != ABBREV_VARIES) {
        cursor_skip(&reader->cursor, abbrev->size);
        return;
    }
    const struct abbrev_step *step = &reader->table.steps[abbrev->first_step];
    for (unsigned left = abbrev->step_count; left > 0; left--, step++)
        die_run_step(reader, step);
    cursor_skip(&reader->cursor, abbrev->last_gap);
}

/* Jumps to a sibling. A link that does not lead forward within the unit is ignored. */
ALWAYS_INLINE bool die_jump(struct die_reader *reader, uint64_t offset_in_unit)
{
    uint64_t distance = reader->unit_offset + offset_in_unit - cursor_offset(&reader->cursor);
    return distance - 1 < cursor_left(&reader->cursor) && cursor_skip(&reader->cursor, distance);
}

/* After die_read: skips the DIE's children by DW_AT_sibling. Returns false if it cannot. */
ALWAYS_INLINE bool die_jump_over_children(struct die_reader *reader, const struct die *die)
{
    return die_has(die, FIELD_SIBLING) && die->values[FIELD_SIBLING].form != DW_FORM_ref_addr &&
           die_jump(reader, die->values[FIELD_SIBLING].number);
}

/* Skips the DIE just begun, and its children too if it has a usable DW_AT_sibling. Returns true if
 * the children were skipped. */
ALWAYS_INLINE bool die_skip_with_children(struct die_reader *reader, const struct abbrev *abbrev)
{
    if (abbrev->sibling_at != ABBREV_VARIES) {
        cursor_skip(&reader->cursor, abbrev->sibling_at);
        uint32_t sibling = cursor_u32(&reader->cursor);
        if (die_jump(reader, sibling) || reader->cursor.failed)
            return true;
        reader->cursor.at -= abbrev->sibling_at + sizeof sibling;
    }
    struct die die;
    die_read(reader, abbrev, &die);
    return die_jump_over_children(reader, &die);
}

#endif
