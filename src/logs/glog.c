/* glog's and abseil's "    @     0x7f419d72e16e  NAME", and "PC: @ ..." for the fault itself. */
#include "base/query.h"
#include "logs/format.h"
#include "logs/text.h"

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* Tells an entry from prose such as "buffer @ 0x1000", even where a logger squeezed its blanks. */
static bool is_entry(const struct log_line *line, struct text before, size_t padding,
                     struct text after)
{
    if (padding > 1 && text_ends_with(before, "    "))
        return true;
    return text_may_be_prefix(before) &&
           (padding > 1 || line->follows_own || text_ends_with(before, "    ") ||
            text_starts_with(after, " (unknown)"));
}

/* `before` and `rest` are the line on either side of an "@ ". */
static bool read_entry(struct log_line *line, struct text before, struct text rest)
{
    uint64_t address;
    size_t padding = 1 + text_length(take_while(&rest, is_blank));
    if (!take_address(&rest, &address) || !(text_is_empty(rest) || is_blank(*rest.start)))
        return false;

    if (text_ends_with(before, "PC: ")) {
        line_remember_fault(line, address);
        return line_add_address(line, address, ROLE_EXACT);
    }
    if (!is_entry(line, before, padding, rest))
        return false;
    if (!line_repeats_fault(line, address))
        return line_add_address(line, address, ROLE_RETURN);
    line_forget_fault(line);
    return line_add_address(line, address, ROLE_EXACT);
}

static bool read_frame(struct log_line *line)
{
    for (struct text rest = line->text, head; take_through(&rest, "@ ", &head);)
        if (read_entry(line, (struct text){line->text.start, head.end}, rest))
            return true;
    return false;
}

const struct log_format glog_format = {{"@  ", "@ 0"}, read_frame};
