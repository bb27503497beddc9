/* What a log says about a crash: its frames, and the facts that help to place them. Nothing here
 * has been checked against any file.
 *
 * A stack is a list of frames, from the innermost on. A trace is one stack, or several that are
 * surely from one process. A report is a run of traces that lie close together in the log. */
#ifndef BASE_REPORT_H
#define BASE_REPORT_H

#include "base/build_ids.h"
#include "base/code_dump.h"
#include "base/mappings.h"
#include "base/problem.h"
#include "base/query.h"
#include "base/sort.h"
#include "base/vec.h"

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <time.h>

/* What the text says of an address. */
enum frame_role {
    FRAME_EXACT,       /* a program counter, which a stack may repeat */
    FRAME_EXACT_ENTRY, /* an entry of a stack that is known to be a program counter */
    FRAME_RETURN,      /* a stack entry: a return address, or else the crash site */
    FRAME_STALE,       /* a stack entry that the unwinder marks unreliable, as with Linux's "?" */
    FRAME_EITHER,      /* a return address or a program counter, perhaps in no stack */
    FRAME_LINK,        /* a link register, which may hold anything */
    FRAME_STACK_WORD,  /* a word of a raw stack, most likely not a return address */
    FRAME_AFTER_TRAP,  /* just after an instruction that traps once it has run */
    FRAME_WARNING,     /* Linux's WARN, which traps on some machines and calls on others */
    FRAME_VARIABLE,
};

/* Confidence that the text is a frame at all. */
enum frame_certainty {
    FRAME_CERTAIN,  /* It gets an answer, or the reason why it has none. */
    FRAME_LIKELY,   /* It is a frame if it leads to code. */
    FRAME_POSSIBLE, /* It is a frame if the addresses of its stack also follow calls. */
    FRAME_SILENT,   /* It gets no answer, and only shows where its file was loaded. */
};

/* What a frame's `offset` counts from. */
enum frame_offset {
    OFFSET_NONE,
    OFFSET_LINKED,     /* It is an address as the file was linked. */
    OFFSET_FROM_START, /* the first page that a loader maps */
    OFFSET_IN_FILE,
    OFFSET_KIND_COUNT,
};

/* How a frame follows the one before it. Each implies those before it. */
enum frame_link { FRAME_FOLLOWS, FRAME_FOLLOWS_GAP, FRAME_STARTS_STACK, FRAME_STARTS_TRACE };

/* Whether an entry's text suggests a signal trampoline, through which a handler returns. */
enum frame_signal {
    SIGNAL_RULED_OUT,
    SIGNAL_IN_C_LIBRARY, /* It is in the C library, and no symbol rules a trampoline out. */
    SIGNAL_UNNAMED,      /* It has only an address. */
    SIGNAL_NAMED,
};

/* The conventions of a program that prints traces. logs/producers.c has the table. */
struct producer {
    bool steps_back;    /* It has already moved return addresses back into their calls. */
    bool starts_at_pc;  /* The innermost entry of each stack is exact. */
    uint8_t shift;      /* bytes that it subtracts from every entry, even the crash site */
    bool has_own_names; /* It makes up names, so an unknown one does not imply another build. */
    /* The symbol that it prints contains the address, and is never just the nearest. */
    bool symbol_holds_address;
    /* A profiler, such as perf: each distinct entry is passed once, without its stacks, and it
     * keeps its own copies of the binaries. */
    bool is_profiler;
    bool names_programs_as_modules;
    bool omits_modules; /* A kernel function printed without a module may still be in one. */
    enum {
        CALLS_ALL,  /* Each entry but the crash site belongs to a call. */
        CALLS_MOST, /* It also lists stale entries, or the code is patched at run time. */
        CALLS_NONE,
    } calls;
    /* A second meaning to try for its offsets, or OFFSET_NONE for the default one. */
    enum frame_offset other_offset;
    uint64_t biases[2]; /* load biases that it uses if it is its own loader, as Valgrind is */
};

/* A line of a log. Its text is `start` bytes into the log, and its line ending follows the text. */
struct log_position {
    uint64_t start, number;
    uint32_t length, ending_length;
};

/* What is not known is NULL or 0. */
struct log_frame {
    struct log_position line;
    const struct producer *producer; /* never NULL */
    const struct problem *problem;   /* set if the text alone shows that there is no answer */
    enum query_owner owner;
    enum frame_role role;
    enum frame_certainty certainty;
    enum frame_offset offset_kind;
    enum frame_link link;
    enum frame_signal signal;

    const char *file;
    const char *build_id; /* in lower-case hexadecimal */
    const char *kernel_release;
    const char *machine; /* matches the `name` of a `struct machine` */
    /* The text before the frame, if a process title may replace the file's name. */
    const char *title;
    const char *symbol;
    const struct code_dump *code; /* if the problem is PROBLEM_CODE_DUMP */
    const char *function;         /* the function at the address, which may be inlined */

    uint64_t address; /* at run time, or as linked if nothing else explains it */
    uint64_t offset;
    uint64_t symbol_offset, symbol_size;
    uint64_t mapping_start, mapping_size; /* of the mapping that holds the frame */
    uint32_t listed_number;               /* its file's index in the map's modules, from 1 */
    uint32_t link_time;                   /* the time stamp in its file's PE header */
    uint32_t entry; /* a profile's entry number, or 0; all lines with that entry share the answer */
    bool has_symbol_offset;
    bool
        name_is_file_or_symbol; /* Its one name may be a file or a symbol, and is stored as both. */
    bool is_named_by_table;     /* The log has only its address, and kallsyms gave the rest. */
    bool is_under_fault;        /* It starts a stack, below text that reports a crash. */

    /* traces/judge.c sets these. A frame that is already answered serves only as evidence for the
     * others, and only while its file has the same stamp. */
    enum { FRAME_UNANSWERED, FRAME_GOT_NO_LINES, FRAME_GOT_LINES } outcome;
    uint64_t file_stamp;
};

/* A file that a log lists, with its addresses or its build ID. */
struct listed_module {
    const char *name, *build_id;
    uint64_t start, end;
    bool starts_at_text; /* `start` is where its text begins, not its first page. */
    bool is_partial;     /* The log does not say where it ends, or which file it is. */
};

/* The mappings and modules that a log lists for a process. */
struct log_map {
    struct mappings mappings;
    VEC(struct listed_module) modules;
    keyed_vec modules_by_start; /* their indexes */
    struct mapping_names names;
    bool is_sorted;
    bool is_cut; /* It has more entries than the limit. */
};

enum { LISTED_ENTRY_LIMIT = 1 << 16 }; /* of a map's mappings, and of its modules */

struct report {
    size_t first_frame, frame_count;
    const struct log_map *map; /* or NULL */
    bool map_is_old;           /* The map is from an earlier report, so perhaps another process. */
    bool has_own_ids;          /* Build IDs are stated just above or below it. */
    uint64_t kernel_offset;    /* how far KASLR moved the kernel */
};

/* A line of a profile that has an entry. */
struct entry_use {
    struct log_position line;
    uint32_t entry;
};

/* Reports of one log in their order, and all their frames. */
struct report_batch {
    const struct report *reports;
    size_t report_count;
    struct log_frame *frames;
    size_t frame_count;
    const struct build_ids *build_ids;
    /* The entries' frames are in this batch or an earlier one. */
    const struct entry_use *uses;
    size_t use_count;
    bool ends_entries; /* Entry numbers are reused after this batch. */

    /* The front end sets these. */
    unsigned log_number;
    struct timespec written; /* when the log was last written, or 0 if it is no file */
};

/* Returns the map that the report itself gave, or NULL. */
static inline const struct log_map *report_own_map(const struct report *report)
{
    return report->map_is_old ? NULL : report->map;
}

static inline bool frame_is_in_kernel(const struct log_frame *frame)
{
    return frame->owner == OWNER_KERNEL || frame->owner == OWNER_KERNEL_MODULE;
}

static inline bool frame_may_be_return(const struct log_frame *frame)
{
    return frame->role != FRAME_EXACT && frame->role != FRAME_EXACT_ENTRY &&
           frame->role != FRAME_VARIABLE;
}

/* True if the frame cannot be located in its file without a load address. */
static inline bool frame_needs_load_address(const struct log_frame *frame)
{
    return frame->address != 0 && frame->offset_kind == OFFSET_NONE && frame->mapping_size == 0 &&
           !(frame->file && frame->has_symbol_offset);
}

/* True for the upper half of a 64-bit or a 32-bit address space. */
static inline bool address_may_be_kernels(uint64_t address)
{
    return address > INT64_MAX || (address > INT32_MAX && address <= UINT32_MAX);
}

/* True if the two differ by at most `distance`, in either direction. */
static inline bool addresses_are_within(uint64_t a, uint64_t b, uint64_t distance)
{
    return a - b + distance <= 2 * distance;
}

#endif
