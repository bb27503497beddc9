/* A binary, its debug files and its symbols: the input of every source. */
#ifndef SOURCE_DEBUG_INFO_H
#define SOURCE_DEBUG_INFO_H

#include "base/answer.h"
#include "base/settings.h"
#include "changes/stamps.h"
#include "debug_files/debug_files.h"
#include "format/object.h"
#include "search/file_search.h"
#include "symbols/symbols.h"

#include <stdbool.h>
#include <stdint.h>

struct scratch_pool;

/* State shared by all the resolvers that one thread uses. */
struct resolver_context {
    struct search_options search;
    struct scratch_pool *scratch; /* the workers' buffers, which grow to fit the largest unit */
};

struct debug_info {
    struct object *object; /* the binary */
    const struct settings *settings;
    const struct resolver_context *context;
    struct stamps *stamps; /* Every file kept open for the binary must be added here. */

    struct debug_file separate, supplement;
    struct object *answers_object; /* the saved index, or NULL */
    struct object *dwarf_object;   /* the file that has .debug_info, or NULL */
    struct object *pdb_object;     /* or NULL */
    struct symbols *symbols;

    /* Sources other than the DWARF one set these as they are opened. */
    enum reason_kind no_line_reason;  /* for a position that the source has no line for */
    enum reason_kind unusable_reason; /* why the source could not be opened */
    bool has_lines;                   /* in DWARF, or in what another source reads */

    bool is_kernel_module;
    bool reads_call_sites; /* Call sites are wanted, and only DWARF can give them. */
    bool needs_libbfd;     /* The binary may have debug information that only libbfd reads. */
    /* The inflated size of the debug information that sources have loaded, without .dwo files. */
    uint64_t size;
    uint64_t copied_size; /* how much of that is not read in place */
};

/* Searches for the debug files. The arguments must outlive `info`. */
void debug_info_open(struct debug_info *info, struct object *object,
                     const struct resolver_context *context, struct stamps *stamps);
void debug_info_close(struct debug_info *info);

/* True if damage has been found in the binary, its debug file or its dwz file. */
bool debug_info_is_damaged(const struct debug_info *info);

#endif
