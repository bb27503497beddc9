/* The interface for rules, which find frames in a line. A general rule reads a shape that any
 * producer may print. A rule for one producer is needed only if its format takes special knowledge.
 * To add a rule, define a log_rule in a file of its own, and add its name to LOG_RULES. */
#ifndef LOGS_RULE_H
#define LOGS_RULE_H

#include "base/report.h"
#include "logs/cues.h"
#include "logs/reports.h"
#include "logs/text.h"

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* A line is "watched" if the rules that set `watches` are tried on it even without a cue. */
enum {
    MOST_CUES = 13,
    LINES_WATCHED = 10, /* after an entry of a stack */
    LINES_WANTED = 4,   /* after any other frame, or when a rule sets `wants_next` */
};

/* An address after punctuation, after "at" or "by", or after the Z that ends a time. */
#define CUE_ADDRESS "|" CUE_NO_LETTER "tyz| 0x"
/* The word "pc", also as the end of "epc" or "tpc". */
#define CUE_PC "|" CUE_NO_LETTER "et|pc" CUE_NO_LETTER
#define CUE_ENCLOSED_ADDRESS "|[<\"'`;>|0x"
#define CUE_BACKTRACE "ktra"
#define CUE_STACK "tack"
#define CUE_NAMED_OFFSET CUE_LETTER "+" CUE_HEX "|" CUE_HEX " |"
#define CUE_BASE_OR_OFFSET "|as||se||et||:=|"
/* The end of a page-aligned address, before "+SIZE" or a closing parenthesis. */
#define CUE_PAGE "000|+)|"
/* Each of these cues matches several words, and is chosen to be rare in other text. */
#define CUE_BRACKETS "|[{||<f{||" CUE_HEX "{|"             /* "[<ffff", "[ffff", "{{{" */
#define CUE_DUMP_OR_FRAMES "|oum||dme||eps|:"              /* "Code:", "dump:", "frames:" */
#define CUE_SUFFIX ".|de" CUE_DIGIT "||lx+||l" CUE_HEX "|" /* ".dll", ".exe", ".so.6+1a" */
#define CUE_TAINT_OR_TOOL "|ai||iz||ne||tr|"               /* "Tainted", "Sanitizer" */
#define CUE_NUMBERED_WORD "|ra|d " CUE_DIGIT               /* "shard 1", "Thread 1" */
#define CUE_WASM_OR_KEY "|wmgl||ae|s|m\"|"        /* "wasm", and the end of a key of JSON */
#define CUE_IP_REGISTER "|ren|ip|:= |"            /* "RIP:", "eip=", "NIP " */
#define CUE_VERSION_OR_FRAME "|xc| |vf||er|"      /* "Linux version", "Problematic frame" */
#define CUE_SIGNAL_OR_VARIABLE "|<b||sl||ie||g:|" /* "<signal", "variable:", "Executable:" */

struct log_line {
    /* The text has no colours, quoting marks or trailing blanks. It may be one of several lines
     * that a logger has packed into one line of the log. */
    struct text text;
    struct reports *reports;
    void *state; /* the rule's own, which is zero at first */

    cue_set cues;
    const cue_set *rule_cues; /* the bit of each of the rule's cues */
    bool has_numbers;
    number_vec numbers; /* Use line_numbers, which fills this in on demand. */
    bool wants_next;    /* If a rule sets it, the next LINES_WANTED lines are watched. */
};

struct log_rule {
    /* The rule is tried on a line that holds one of these. The rarer they are in other text, the
     * faster a log passes. */
    const char *cues[MOST_CUES];
    /* Returns true to claim the line, which later rules then do not see. It must take time linear
     * in the line. */
    bool (*read)(struct log_line *line);
    bool watches;    /* The rule is also tried on watched lines. */
    bool reads_json; /* It sees whole lines as they were saved, before any other rule. */
    size_t state_size;
    void (*free_state)(void *state); /* or NULL */
};

/* Where two rules could read a line, the stricter comes first. */
/* clang-format off */
#define LOG_RULES(X) \
    X(json) X(markup) X(kernel_banner) X(kernel) X(code) X(user_fault) X(sanitizer) X(android) \
    X(wasm) X(apple) X(fields) X(glibc) X(valgrind) X(esp_idf) X(perf) X(crash) X(tracer) \
    X(announcement) X(map) X(registers) X(trace) X(build_id)
/* clang-format on */

#define DECLARE_LOG_RULE(name) extern const struct log_rule name##_rule;
LOG_RULES(DECLARE_LOG_RULE)

/* `index` is a position in the current rule's `cues`. */
static inline bool line_has_cue(const struct log_line *line, size_t index)
{
    return line->cues & line->rule_cues[index];
}

/* Returns the line's hexadecimal numbers, at most LINE_FRAME_LIMIT of them. */
static inline const number_vec *line_numbers(struct log_line *line)
{
    if (!line->has_numbers)
        text_list_numbers(line->text, LINE_FRAME_LIMIT, &line->numbers);
    line->has_numbers = true;
    return &line->numbers;
}

/* Returns how many lines back the line with this number is. 0 means no line, and gives
 * UINT64_MAX. */
static inline uint64_t lines_since(const struct log_line *line, uint64_t number)
{
    return number == 0 ? UINT64_MAX : line->reports->line.number - number;
}

#endif
