/* Android's "#01 pc 0001a2b4  PATH (offset 0x1000) (f+252) (BuildId: HEX)". The unwinder has
 * already stepped back, and the address is the library's own even inside an APK. */
#include "base/query.h"
#include "logs/format.h"
#include "logs/text.h"

#include <stdbool.h>
#include <stddef.h>

static bool take_label(struct text *text)
{
    while (take_through(text, "#", NULL))
        if (!text_is_empty(take_while(text, is_digit)) &&
            !text_is_empty(take_while(text, is_blank)) && take_literal(text, "pc "))
            return true;
    return false;
}

static bool read_frame(struct log_line *line)
{
    struct text rest = line->text;
    struct query frame = {.form = FORM_FILE_ADDRESS, .role = ROLE_EXACT};
    if (!take_label(&rest) ||
        !(take_address(&rest, &frame.value) || take_hex(&rest, &frame.value)) ||
        text_is_empty(take_while(&rest, is_blank)))
        return false;

    struct frame_names names = {.file = rest};
    take_through(&rest, " (", &names.file);
    if (take_through(&rest, "BuildId: ", NULL))
        names.build_id = take_while(&rest, is_hex_digit);
    /* "[vdso]" and "<anonymous:...>" are not files. */
    if (text_starts_with(names.file, "[") || text_starts_with(names.file, "<"))
        return false;
    if (take_through(&names.file, "!", NULL)) {
        take_literal(&names.file, "/");
        frame.owner = OWNER_ARCHIVE_MEMBER;
    }
    return !text_is_empty(names.file) && line_add_frame(line, frame, names);
}

const struct log_format android_format = {{"pc "}, read_frame};
