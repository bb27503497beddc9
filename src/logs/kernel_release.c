/* The kernel's release, in its banner and in the "CPU: ... Not tainted 6.1.0 #1" of a report. */
#include "logs/format.h"
#include "logs/text.h"

#include <stdbool.h>

enum { LONGEST_RELEASE = 64 };

static bool is_taint_flag(char c)
{
    return (c >= 'A' && c <= 'Z') || c == ' ' || c == '-';
}

/* A release becomes part of a path, so it has no slash. */
static bool is_release_char(char c)
{
    return is_word_char(c) || c == '.' || c == '-' || c == '+' || c == '~';
}

static void read_release_before(struct log_line *line, struct text rest, const char *sequel)
{
    struct text release = take_while(&rest, is_release_char);
    struct text version = release;
    if (!text_is_empty(take_while(&version, is_digit)) && take_literal(&version, ".") &&
        text_length(release) <= LONGEST_RELEASE &&
        (text_is_empty(rest) || text_starts_with(rest, sequel)))
        line->kernel_release = line_copy(line, release);
}

static bool read_release(struct log_line *line)
{
    struct text rest = line->text;
    if (take_through(&rest, "Not tainted ", NULL) || take_through(&rest, "Tainted: ", NULL)) {
        take_while(&rest, is_taint_flag);
        read_release_before(line, rest, " ");
    } else if (take_through(&rest, "Linux version ", NULL)) {
        read_release_before(line, rest, " (");
    }
    return false;
}

const struct log_format kernel_release_format = {{"tai", "x v"}, read_release};
