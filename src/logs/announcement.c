/* Lines that say what the next frame is. */
#include "base/compiler.h"
#include "base/report.h"
#include "logs/reports.h"
#include "logs/rule.h"
#include "logs/text.h"

#include <stdbool.h>
#include <stddef.h>

static const struct {
    const char *words;
    enum frame_role role;
} announcements[] = {
    {"<signal handler called>", FRAME_EXACT},      /* gdb */
    {"--- trap ", FRAME_EXACT},                    /* FreeBSD */
    {"Problematic frame:", FRAME_EXACT},           /* the JVM */
    {"Last Breaking-Event-Address:", FRAME_EXACT}, /* Linux on s390 */
    {"EIP:", FRAME_EXACT},                         /* Redis */
    {"belongs to the variable:", FRAME_VARIABLE},  /* KASAN */
};

static bool read_announcement(struct log_line *line)
{
    for (size_t i = 0; i < COUNT_OF(announcements) && text_ends_with_one_of(line->text, ">-:");
         i++) {
        if (text_contains(line->text, announcements[i].words)) {
            reports_announce(line->reports, announcements[i].role);
            line->wants_next = true;
            return true;
        }
    }
    return false;
}

/* FreeBSD's line goes on with "rip = ", and s390's is watched as it follows a stack. */
const struct log_rule announcement_rule = {
    {CUE_SIGNAL_OR_VARIABLE, CUE_IP_REGISTER, CUE_VERSION_OR_FRAME},
    read_announcement,
    .watches = true};
