/* The kernel's note of a fault in a process, which ends "in FILE[OFFSET,START+SIZE]". On x86 and
 * PowerPC the address comes first, as in "segfault at 0 ip IP sp SP" or "traps: ... ip:IP sp:SP".
 */
#include "base/report.h"
#include "logs/reports.h"
#include "logs/rule.h"
#include "logs/text.h"

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

static bool take_ip(struct text *text, struct text *before, uint64_t *ip)
{
    for (struct text rest = *text; take_through(&rest, "ip", before);) {
        if ((take_literal(&rest, " ") || take_literal(&rest, ":")) && take_hex(&rest, ip) &&
            (text_starts_with(rest, " sp") || text_starts_with(rest, " lr "))) {
            *text = rest;
            return true;
        }
    }
    *ip = 0;
    return false;
}

/* Older kernels give no offset. */
static bool take_mapping(struct text *text, struct log_frame *frame)
{
    if (!take_hex(text, &frame->mapping_start))
        return false;
    bool has_offset = take_literal(text, ",");
    frame->offset_kind = has_offset ? OFFSET_IN_FILE : OFFSET_NONE;
    frame->offset = has_offset ? frame->mapping_start : 0;
    return (!has_offset || take_hex(text, &frame->mapping_start)) && take_literal(text, "+") &&
           take_hex(text, &frame->mapping_size) && take_literal(text, "]") &&
           frame->mapping_size > 0;
}

/* On MIPS the line starts with the register. */
static void read_register(struct text text, struct log_frame *frame)
{
    bool is_link = take_through(&text, "ra  = ", NULL);
    if ((is_link || take_through(&text, "epc = ", NULL)) && take_hex(&text, &frame->address) &&
        is_link)
        frame->role = FRAME_LINK;
}

static bool read_fault(struct log_line *line)
{
    struct text rest = line->text, before, head;
    struct log_frame frame = {.role = FRAME_EXACT};
    if (!take_ip(&rest, &before, &frame.address))
        read_register(rest, &frame);
    else if (text_ends_with(before, "trap int3 ")) /* A breakpoint traps once it has run. */
        frame.role = FRAME_AFTER_TRAP;
    if (!take_through(&rest, " in ", NULL))
        return false;
    for (struct text file = rest; take_through(&rest, "[", &head);) {
        file.end = head.end;
        if (!take_mapping(&rest, &frame))
            continue;
        while (frame.address == 0 && take_through(&file, " in ", NULL))
            continue;
        drop_literal(&file, " (deleted)");
        /* Without an address or an offset nothing is shown, but the mapping can place the registers
         * that follow. */
        if (frame.address == 0 && frame.offset_kind == OFFSET_NONE)
            frame.certainty = FRAME_SILENT;
        return !text_is_empty(file) &&
               reports_add_frame(line->reports, frame, (struct frame_text){.file = file});
    }
    return false;
}

const struct log_rule user_fault_rule = {{CUE_PAGE}, .read = read_fault};
