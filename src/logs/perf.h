/* The entries of perf script's call chains: "1139 main+0x10 (PATH)". A profile has millions of
 * them, and few distinct ones. So each distinct entry becomes one frame, which the judge sees apart
 * from its chains, and every line only refers to its entry by a number. */
#ifndef LOGS_PERF_H
#define LOGS_PERF_H

#include "base/arena.h"
#include "base/checksum.h"
#include "base/hash.h"
#include "base/report.h"
#include "base/vec.h"
#include "logs/reports.h"
#include "logs/text.h"

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* What perf has put in brackets at the end of the line. */
enum perf_place {
    PERF_NOT_PRINTED,
    PERF_NOWHERE, /* "[unknown]" */
    PERF_FILE,
    PERF_JIT,
    PERF_MEMORY, /* the vDSO, or other code that has no file */
    PERF_KERNEL,
    PERF_MODULE,
};

/* An entry is a distinct line together with one of these roles. Its number is the line's index
 * times PERF_ROLE_COUNT, plus the role. */
enum perf_role { PERF_CALLER = 1, PERF_EXACT, PERF_WITHOUT_CHAIN, PERF_ROLE_COUNT };

/* A distinct line of a chain, from its address on. */
struct perf_line {
    uint64_t key, value;
    uint8_t roles, framed; /* bit sets of the roles seen, and of those made into frames */
    bool is_inlined;       /* marked "(inlined)"; the next line may have the same address */
    bool is_in_kernel, takes_exceptions, has_symbol_offset, has_file_offset;
    enum perf_place place;
    uint64_t symbol_offset, file_offset;
    struct text symbol, file; /* The symbol is empty if perf knows none. */
};

/* A zeroed struct is the start of a log. */
struct perf_chains {
    VEC(struct perf_line) lines;
    struct hash_index index;
    struct table files;
    struct arena arena;
    bool has_inlined;

    /* The latest entry of the current chain. */
    struct perf_link {
        uint32_t entry;
        enum perf_role role; /* 0 at the start of a chain */
        uint64_t value;
        bool is_inlined, is_in_kernel, takes_exceptions;
    } above;
};

/* Frees all lines, which invalidates entry numbers. The current chain can continue. */
void perf_chains_forget(struct perf_chains *chains);

static inline void perf_begin_chain(struct perf_chains *chains)
{
    chains->above.role = 0;
}

/* The text of an entry from its address on, and the CRC that identifies it. */
struct perf_text {
    struct text text;
    uint64_t key;
};

static inline struct perf_text perf_text_of(struct text text)
{
    take_blanks(&text);
    drop_blanks(&text);
    return (struct perf_text){text, checksum_crc64(text.start, text_length(text))};
}

/* Returns the number of the chain's next entry, or 0 if the text is not an entry. */
uint32_t perf_read_entry(struct perf_chains *chains, struct perf_text text, bool is_without_chain);

/* A line of text, and if it starts with a tab, what would be its entry. */
struct split_line {
    struct text text;
    struct perf_text entry;
};

typedef VEC(struct split_line) split_line_vec;

/* Buffers that are reused. A zeroed splitter is ready. */
struct perf_splitter {
    split_line_vec parts[PARTS_AHEAD];
};

typedef void split_line_reader(void *context, const struct split_line *line);

/* All workers split the text into lines and take their CRCs, while the caller reads them in order.
 * What `chains` knows of each is prefetched. */
void perf_split_lines(struct perf_splitter *splitter, const struct perf_chains *chains,
                      struct text text, split_line_reader *read, void *context);
void perf_splitter_free(struct perf_splitter *splitter);

/* Returns true if the text is the source line that "-F +srcline" puts under the latest entry. */
bool perf_read_source_line(struct perf_chains *chains, struct text text);

static inline struct perf_line *perf_line_of(const struct perf_chains *chains, uint32_t entry)
{
    return &chains->lines.items[entry / PERF_ROLE_COUNT];
}

/* Adds the entry's frame, unless it was already added or no file can answer it, as for JIT code. */
void perf_add_frame(struct perf_chains *chains, struct reports *reports, uint32_t entry,
                    enum frame_certainty certainty);

/* The state of perf_rule, which the scanner also feeds directly. */
struct perf_state {
    struct perf_chains chains;
    struct perf_splitter splitter;
    uint64_t last_line;    /* of a chain */
    bool is_single_spaced; /* Then a blank line ends a chain. */
};

/* Reads a line of a chain exactly as perf prints it, with no prefix. Returns false for any other
 * line. */
bool perf_read_plain_line(struct perf_state *state, struct reports *reports,
                          const struct split_line *line);

#endif
