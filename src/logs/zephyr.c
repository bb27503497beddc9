/* The pc and lr in Zephyr's report of a fault on ARM. */
#include "base/query.h"
#include "logs/format.h"
#include "logs/text.h"

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* From here up, lr holds EXC_RETURN or FNC_RETURN, which are codes. */
#define FIRST_RETURN_CODE UINT64_C(0xfefffffe)
#define THUMB_BIT UINT64_C(1)

static bool find_register(struct text text, const char *label, uint64_t *value)
{
    if (!take_through(&text, label, NULL))
        return false;
    take_while(&text, is_blank);
    return take_address(&text, value);
}

static bool read_frame(struct log_line *line)
{
    uint64_t value;
    if (find_register(line->text, "r14/lr:", &value))
        return value < FIRST_RETURN_CODE && line_add_address(line, value & ~THUMB_BIT, ROLE_RETURN);
    return (find_register(line->text, "(r15/pc):", &value) ||
            find_register(line->text, "Faulting instruction address =", &value)) &&
           line_add_address(line, value, ROLE_EXACT);
}

const struct log_format zephyr_format = {{"/lr", "/pc", "s ="}, read_frame};
