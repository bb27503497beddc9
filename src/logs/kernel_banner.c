/* What the kernel says of itself: its release, in its banner and in the "CPU: ... Not tainted 6.1.0
 * #1" of a report, which may end in its build ID; and "Kernel Offset:". */
#include "logs/reports.h"
#include "logs/rule.h"
#include "logs/text.h"

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum { TAINT_CUE, VERSION_CUE };
enum { LONGEST_RELEASE = 64, BUILD_ID_DIGITS = 40 };

static bool is_taint_flag(char c)
{
    return is_letter(c) || c == ' ' || c == '-';
}

/* A release becomes part of a path, so it has no slash. */
static bool is_release_char(char c)
{
    return is_word_char(c) || c == '.' || c == '-' || c == '+' || c == '~';
}

static bool take_release(struct text *text, const char *sequel, struct text *release)
{
    *release = take_while(text, is_release_char);
    struct text version = *release;
    return !text_is_empty(take_while(&version, is_digit)) && take_literal(&version, ".") &&
           text_length(*release) <= LONGEST_RELEASE &&
           (text_is_empty(*text) || text_starts_with(*text, sequel));
}

static bool is_zero(char c)
{
    return c == '0';
}

/* A kernel that could not find its own ID prints zeros. */
static struct text final_build_id(struct text text)
{
    struct text digits = drop_while(&text, is_hex_digit), rest = digits;
    take_while(&rest, is_zero);
    bool is_id =
        text_length(digits) == BUILD_ID_DIGITS && text_ends_with(text, " ") && !text_is_empty(rest);
    return is_id ? digits : (struct text){0};
}

static bool read_banner(struct log_line *line)
{
    struct text rest = line->text, release;
    uint64_t offset;
    if (line_has_cue(line, TAINT_CUE) &&
        (take_through(&rest, "Not tainted ", NULL) || take_through(&rest, "Tainted: ", NULL))) {
        take_while(&rest, is_taint_flag);
        if (take_release(&rest, " ", &release))
            reports_set_kernel(line->reports, release, final_build_id(rest));
    } else if (line_has_cue(line, VERSION_CUE) && take_through(&rest, "Linux version ", NULL) &&
               take_release(&rest, " (", &release)) {
        reports_end(line->reports);
        reports_set_kernel(line->reports, release, (struct text){0});
        reports_begin_trace(line->reports);
    } else if (take_through(&rest, "Kernel Offset: ", NULL) && take_address(&rest, &offset)) {
        reports_set_kernel_offset(line->reports, offset);
        return true;
    }
    return false;
}

const struct log_rule kernel_banner_rule = {
    {[TAINT_CUE] = "aint", [VERSION_CUE] = "|xc| |vf||er|", "t: 0"}, .read = read_banner};
