/* What a log says about a crash: its frames, and the facts that help to place them. Nothing here
 * has been checked against any file.
 *
 * A stack is a list of frames, from the innermost on. A trace is one stack, or several that are
 * surely from one process. A report is a run of traces that lie close together in the log. */
#ifndef BASE_REPORT_H
#define BASE_REPORT_H

#include "base/c_string.h"
#include "base/mappings.h"
#include "base/query.h"
#include "base/vec.h"

#include <libiberty.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* What the text suggests about an address. The code at the address can overrule it. */
enum frame_role {
    FRAME_EXACT,      /* a program counter */
    FRAME_RETURN,     /* an entry of a stack, so a return address or else the crash site */
    FRAME_ADJUSTED,   /* the same, from a producer that has stepped back into the calls */
    FRAME_EITHER,     /* a return address if a call ends there, and else exact */
    FRAME_LINK,       /* a link register, which may hold anything */
    FRAME_STACK_WORD, /* a word of a raw stack, which most likely holds something else */
    FRAME_AFTER_TRAP, /* just after an instruction that traps once it has run */
    FRAME_WARNING,    /* Linux's WARN, which traps on some machines and calls on others */
    FRAME_VARIABLE,
};

/* How sure it is that the text is a frame at all. */
enum frame_certainty {
    FRAME_CERTAIN,  /* It gets an answer, or the reason why it has none. */
    FRAME_LIKELY,   /* It is a frame if it leads to code. */
    FRAME_POSSIBLE, /* It is a frame if the addresses of its stack also follow calls. */
    FRAME_SILENT,   /* It only says where its file was loaded. */
};

/* What a frame's `offset` is. */
enum frame_offset {
    OFFSET_NONE,
    OFFSET_LINKED,     /* an address as the file was linked */
    OFFSET_FROM_START, /* from the first page that a loader maps, or failing that as linked */
    OFFSET_IN_FILE,
};

/* A line of a log. Its text is `start` bytes into the log, and its line ending follows the text. */
struct log_position {
    uint64_t start, number;
    uint32_t length, ending_length;
};

/* What is not known is NULL or 0. */
struct log_frame {
    struct log_position line;
    enum query_owner owner;
    enum frame_role role;
    enum frame_certainty certainty;
    enum frame_offset offset_kind;

    const char *file;
    const char *build_id; /* in lower-case hexadecimal */
    const char *kernel_release;
    const char *title; /* the text before the frame, if a process title may stand for its file */
    const char *symbol;

    uint64_t address; /* at run time, or as linked if nothing else explains it */
    uint64_t offset;
    uint64_t symbol_offset, symbol_size;
    uint64_t mapping_start, mapping_size; /* of the mapping that holds the frame */
    uint32_t listed_number;               /* of its file among its map's modules, from 1 */
    bool has_symbol_offset;
    bool is_inside_symbol; /* It lies somewhere in its symbol, if the file has that. */
    bool has_one_name;     /* Its one name may be a file or a symbol, and is stored as both. */

    bool starts_trace, starts_stack;
    bool follows_gap; /* Frames before it in its stack are left out. */
    bool is_numbered;
    bool may_be_stale; /* Its unwinder also lists what only looks like a return address. */
    /* People also type lines of this form to ask about any address, and nothing shows that this one
     * comes from a real trace. */
    bool may_be_made_up;

    /* The symbolizer sets these. If it is given an answered frame again, it makes no second result,
     * and only uses the frame to judge the others. */
    bool is_answered, was_refused;
};

/* A file that a log lists, with its addresses or its build ID. Without a name it is the program. */
struct listed_module {
    const char *name, *build_id;
    uint64_t start, end;
    bool starts_at_text; /* `start` is where its text begins, not its first page. */
};

/* A process's own account of what it had loaded. */
struct log_map {
    struct mappings mappings;
    VEC(struct listed_module) modules;
    struct mapping_names names;
};

struct report {
    size_t first_frame, frame_count;
    const struct log_map *map; /* or NULL */
    bool map_is_old;           /* An earlier report had it, so it may be another process's. */
    uint64_t kernel_offset;    /* how far KASLR moved the kernel */
};

/* Reports in their order, and all their frames. */
struct report_batch {
    const struct report *reports;
    size_t report_count;
    struct log_frame *frames;
    size_t frame_count;
};

static inline bool frame_is_in_kernel(const struct log_frame *frame)
{
    return frame->owner == OWNER_KERNEL || frame->owner == OWNER_KERNEL_MODULE;
}

static inline bool frame_is_stack_entry(const struct log_frame *frame)
{
    return frame->role == FRAME_RETURN || frame->role == FRAME_ADJUSTED;
}

/* True if it takes a load address to find the frame in its file. */
static inline bool frame_needs_load_address(const struct log_frame *frame)
{
    return frame->address != 0 && frame->offset_kind == OFFSET_NONE && frame->mapping_size == 0 &&
           !(frame->file && frame->has_symbol_offset);
}

static inline bool names_c_library(const char *path)
{
    const char *name = lbasename(path);
    return starts_with(name, "libc.so") || starts_with(name, "libc-") ||
           starts_with(name, "libpthread");
}

/* True for the upper half of a 64-bit or a 32-bit address space. */
static inline bool address_may_be_kernels(uint64_t address)
{
    return address > INT64_MAX || (address > INT32_MAX && address <= UINT32_MAX);
}

#endif
