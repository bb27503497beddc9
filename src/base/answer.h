/* What is known about an address: its frames, and the reason for anything that they lack. Its
 * strings last until their module is closed. */
#ifndef BASE_ANSWER_H
#define BASE_ANSWER_H

#include "base/layout.h"
#include "base/problem.h"

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>
#include <time.h>

enum { CALLER_LIMIT = 1024 };

/* What is unknown is NULL or 0. */
struct frame {
    const char *function;
    const char *file;
    uint32_t line, column, discriminator;
    bool inlined;
};

/* More about a frame's function than GNU prints. What is unknown is NULL or 0. */
struct function_details {
    const char *source_name; /* without its scope or its parameters */
    const char *file;        /* of its declaration */
    uint32_t line;
    bool has_start;
    uint64_t start; /* of its code, as an offset in the answer's section */
};

/* The MD5 of a source file, as the compiler saw it. All zeros means unknown. */
struct source_checksum {
    uint8_t bytes[16];
};

static inline bool source_checksum_is_known(struct source_checksum checksum)
{
    return memcmp(&checksum, &(struct source_checksum){0}, sizeof checksum) != 0;
}

typedef void checksum_visitor(void *context, const char *file, struct source_checksum checksum);

/* Lines of a source file, without their endings. */
struct source_excerpt {
    const char *const *lines;
    size_t count;
    uint32_t first_number;
    const struct problem *problem; /* why the file was found but is not shown, or NULL */
};

/* The binary that an answer is from. */
struct binary_summary {
    const char *path;
    struct conventions conventions;
    struct timespec modified;
    bool is_from_report; /* Only a log, saved maps or a core named it. */
};

/* Whether a call returns to an address. */
enum call_evidence { CALL_UNKNOWN, CALL_ABSENT, CALL_PRESENT };

enum frame_selection { FRAMES_INNERMOST, FRAMES_ALL, FRAMES_OUTERMOST };

/* The innermost frame comes first. */
struct frames {
    enum frame_selection selection;
    const char *comp_dir; /* the compilation directory, or NULL */
    size_t count;         /* 0 if nothing was found */
    struct frame items[1 + CALLER_LIMIT];
    /* Parallel to `items`, but set only if the settings have `gives_function_details`. */
    struct function_details details[1 + CALLER_LIMIT];
};

enum reason_kind {
    REASON_NONE,
    REASON_NO_SECTION,        /* No allocated section holds the address. */
    REASON_STRIPPED,          /* The file has no full symbol table, and names no debug file. */
    REASON_NO_DEBUG_INFO,     /* The file has symbols and nothing more. */
    REASON_STRIPPED_MODULE,   /* A kernel module has symbols and nothing more. */
    REASON_NO_DWARF,          /* libbfd reads this format, and found no line. */
    REASON_DEBUG_FILE_ABSENT, /* Its DWARF is in a file that was not found. */
    REASON_DWZ_FILE_ABSENT,   /* A frame's name is in a file that was not found. */
    REASON_DWO_FILE_ABSENT,   /* The inlined calls are in a file that was not found. */
    REASON_DAMAGED,
    REASON_NO_VARIABLE,    /* The address is in data that belongs to no variable. */
    REASON_NO_DECLARATION, /* A symbol names the variable, and the DWARF does not describe it. */
    REASON_LINE_ZERO,      /* A line table covers the address, and gives it no line. */
    REASON_NO_LINE_TABLE,  /* The file has DWARF, but none for this address. */
    REASON_NOT_IN_GO_TABLE,
    REASON_GO_TABLE_UNKNOWN,
    REASON_DSYM_ABSENT,
    REASON_OBJECT_FILE_ABSENT, /* A Mach-O debug map names a file that is gone or changed. */
    REASON_NO_DWARF_IN_WASM,
    REASON_PDB_ABSENT,
    REASON_PDB_UNREADABLE,
    REASON_NOT_IN_PDB,
    REASON_KIND_COUNT,
};

struct reason {
    enum reason_kind kind;
    /* The file that is needed, as far as the binary identifies it. Either may be NULL. */
    const char *file_name, *build_id;
    bool found_other_build; /* A candidate was found, but is from another build. */
    int error_number;       /* why the file, which is there, could not be opened; or 0 */
};

/* For an address in a variable: its offset in the answer's section, and its size or 0. */
struct variable_extent {
    bool is_variable;
    uint64_t offset, size;
};

struct answer {
    struct section_offset position;
    struct reason reason;
    struct variable_extent variable;
    struct frames frames;
};

static inline bool frames_have_line(const struct frames *frames)
{
    return frames->count > 0 && frames->items[0].line != 0;
}

/* Replaces all the frames with this one. */
static inline void frames_start(struct frames *frames, struct frame innermost)
{
    frames->comp_dir = NULL;
    frames->items[0] = innermost;
    frames->count = 1;
}

/* Adds the caller of the last frame, if the selection wants it. Returns false to end the walk. */
static inline bool frames_add_caller(struct frames *frames, struct frame caller)
{
    frames->items[frames->count - 1].inlined = true;
    if (frames->selection == FRAMES_INNERMOST || frames->count > CALLER_LIMIT)
        return false;
    if (frames->selection == FRAMES_ALL)
        frames->count++;
    frames->items[frames->count - 1] = caller;
    return true;
}

#endif
