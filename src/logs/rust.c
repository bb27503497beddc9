/* Rust's full backtrace: "   3:     0x55b31acf5c1f - <unknown>". */
#include "base/query.h"
#include "logs/format.h"
#include "logs/text.h"

#include <stdbool.h>
#include <stdint.h>

/* The address is padded to the width of a pointer, after one blank. */
enum { FIELD_32 = sizeof " 0x12345678" - 1, FIELD_64 = sizeof " 0x1234567812345678" - 1 };

static bool read_frame(struct log_line *line)
{
    struct text name = line->text;
    for (struct text head; take_through(&name, "-", &head);) {
        uint64_t address;
        if (!drop_literal(&head, " ") || !take_literal(&name, " "))
            continue;
        struct text field = head;
        if (!drop_address(&head, &address))
            continue;
        field.start = drop_while(&head, is_blank).start;
        if (!drop_literal(&head, ":") || text_is_empty(drop_while(&head, is_digit)) ||
            !(text_is_empty(head) || is_blank(head.end[-1])))
            continue;
        bool is_padded = text_length(field) == FIELD_32 || text_length(field) == FIELD_64;
        /* A number after the dash makes it a range. */
        if (text_starts_with(name, "<unknown>") ||
            (is_padded && !text_is_empty(name) && !is_digit(*name.start) &&
             (line->follows_own || text_contains(name, "::") || text_length(field) == FIELD_64)))
            return line_add_address(line, address, ROLE_RETURN);
        return false;
    }
    return false;
}

const struct log_format rust_format = {{" - "}, read_frame};
