/* What a recogniser is given, and how it reports. To add a format, define a log_format in a file
 * of its own, and add its name to LOG_FORMATS. */
#ifndef LOGS_FORMAT_H
#define LOGS_FORMAT_H

#include "base/arena.h"
#include "base/query.h"
#include "base/vec.h"
#include "logs/text.h"

#include <stdbool.h>
#include <stdint.h>

enum { CUE_LENGTH = 3, MOST_CUES = 3 };

/* What a format keeps from one line for later ones. Zero at first. */
struct format_memory {
    uint64_t value;
    uint64_t line_number;
};

typedef VEC(struct query) query_vec;

struct log_line {
    struct text text; /* without colour codes or trailing blanks */
    uint64_t number;  /* from 1 */
    bool follows_own; /* This format claimed the line before. */
    struct format_memory *memory;

    struct arena *arena;
    query_vec frames;
    const char *kernel_release;
    enum query_role announced_role; /* of a kernel frame, if `announced_line` is its line */
    uint64_t announced_line;
};

struct log_format {
    /* The format is tried on a line that holds one of these, in any case, and on the line after
     * one that it claimed. The rarer they are in other text, the faster a log passes. */
    char cues[MOST_CUES][CUE_LENGTH + 1];
    /* Returns true to claim the line, which later formats then do not see. It must take time
     * linear in the line. */
    bool (*read)(struct log_line *line);
};

/* Where two could read a line, the stricter comes first. */
/* clang-format off */
#define LOG_FORMATS(X) \
    X(kernel_release) X(kernel) X(kernel_heading) X(user_fault) X(android) X(glibc) X(sanitizer) \
    X(glog) X(rust) X(esp_idf) X(zephyr) X(seastar)
/* clang-format on */

#define DECLARE_LOG_FORMAT(name) extern const struct log_format name##_format;
LOG_FORMATS(DECLARE_LOG_FORMAT)

/* The strings of a frame, still in the line. An empty one is absent. */
struct frame_names {
    struct text file, symbol, build_id;
};

/* Adds a frame, unless the line has too many, or a name is overlong or holds a control byte. */
bool line_add_frame(struct log_line *line, struct query frame, struct frame_names names);

/* Adds a frame that is only a run-time address. Zero ends many stacks, and is no frame. */
bool line_add_address(struct log_line *line, uint64_t address, enum query_role role);

char *line_copy(struct log_line *line, struct text text);

/* Some reports state the faulting address, then list it among the return addresses. These keep it,
 * under any key but 0, and recognise it for about the length of one report. */
void line_remember_fault(struct log_line *line, uint64_t key);
bool line_repeats_fault(const struct log_line *line, uint64_t key);
void line_forget_fault(struct log_line *line);

#endif
