/* The kernel's note of a fault in a process: "segfault at 0 ip IP sp SP error 4 in
 * FILE[OFFSET,START+SIZE]", or "traps: ... ip:IP sp:SP error:0 in ...". */
#include "base/query.h"
#include "logs/format.h"
#include "logs/text.h"

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

static bool take_ip(struct text *text, struct text *before, uint64_t *ip)
{
    while (take_through(text, "ip", before))
        if ((take_literal(text, " ") || take_literal(text, ":")) && take_hex(text, ip) &&
            (text_starts_with(*text, " sp") || text_starts_with(*text, " lr ")))
            return true;
    return false;
}

/* Older kernels give no offset. */
static bool take_mapping(struct text *text, struct query *frame)
{
    if (!take_hex(text, &frame->mapping_start))
        return false;
    frame->has_file_offset = take_literal(text, ",");
    frame->file_offset = frame->has_file_offset ? frame->mapping_start : 0;
    return (!frame->has_file_offset || take_hex(text, &frame->mapping_start)) &&
           take_literal(text, "+") && take_hex(text, &frame->mapping_size) &&
           take_literal(text, "]");
}

static bool read_fault(struct log_line *line)
{
    struct text rest = line->text, before, head;
    struct query frame = {.form = FORM_MAPPED};
    if (!take_ip(&rest, &before, &frame.value) || !take_through(&rest, " in ", NULL))
        return false;
    /* A breakpoint traps once it has run. */
    frame.role = text_ends_with(before, "trap int3 ") ? ROLE_RETURN : ROLE_EXACT;
    for (struct text file = rest; take_through(&rest, "[", &head);) {
        file.end = head.end;
        drop_literal(&file, " (deleted)");
        if (take_mapping(&rest, &frame))
            return !text_is_empty(file) &&
                   line_add_frame(line, frame, (struct frame_names){.file = file});
    }
    return false;
}

const struct log_format user_fault_format = {{"ip ", "ip:"}, read_fault};
