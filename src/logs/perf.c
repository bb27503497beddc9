#include "logs/perf.h"

#include "base/checksum.h"
#include "base/compiler.h"
#include "base/query.h"
#include "base/threads.h"
#include "logs/producers.h"
#include "logs/rule.h"

#include <string.h>
#include <sys/param.h>

enum {
    /* perf 6.1 prints file offsets, and later releases print addresses. This tells them apart: no
     * code lies this far into a file, and loaders choose no lower address. */
    LEAST_RUN_TIME_ADDRESS = 1 << 30,
    FIRST_ENTRY_LIMIT = 64,
};

/* Lines */

static enum perf_place place_in_brackets(struct text name)
{
    static const char *const memories[] = {"[vdso",  "[vsyscall]", "[heap]",    "[stack",   "[anon",
                                           "[guest", "[sigpage]",  "[vectors]", "[uprobes]"};
    for (size_t i = 0; i < COUNT_OF(memories); i++)
        if (text_starts_with(name, memories[i]))
            return PERF_MEMORY;
    if (text_equals(name, "[unknown]"))
        return PERF_NOWHERE;
    return text_starts_with(name, "[kernel.") ? PERF_KERNEL : PERF_MODULE;
}

static enum perf_place place_of(struct text file)
{
    if (text_starts_with(file, "["))
        return place_in_brackets(file);
    if (!text_starts_with(file, "/") || text_starts_with(file, "//anon") ||
        text_starts_with(file, "/memfd:"))
        return PERF_MEMORY;
    struct text name = drop_while(&file, is_in_base_name);
    if (text_starts_with(name, "perf-") && text_ends_with(name, ".map"))
        return PERF_JIT;
    return text_ends_with(name, ".ko") || text_contains(name, ".ko.") ? PERF_MODULE : PERF_FILE;
}

/* A symbol can have brackets too, but not before a path. */
static struct text drop_file(struct text *text)
{
    static const char *const starts[] = {" (/", " ([", " (bpf_"};
    struct text rest = *text;
    if (!drop_literal(&rest, ")"))
        return (struct text){0};
    for (size_t i = 0; i < COUNT_OF(starts); i++) {
        const char *start = text_find(rest, starts[i]);
        if (start) {
            text->end = start;
            return (struct text){start + strlen(" ("), rest.end};
        }
    }
    return (struct text){0};
}

static bool drop_offset(struct text *text, uint64_t *offset)
{
    struct text rest = *text;
    if (!drop_address(&rest, offset) || !drop_literal(&rest, "+"))
        return false;
    *text = rest;
    return true;
}

static void parse_line(struct perf_line *line, struct text rest)
{
    take_hex(&rest, &line->value);
    line->is_inlined = drop_literal(&rest, " (inlined)");
    line->file = drop_file(&rest);
    line->has_file_offset = drop_offset(&line->file, &line->file_offset);
    drop_literal(&line->file, " (deleted)");
    line->place = text_is_empty(line->file) ? PERF_NOT_PRINTED : place_of(line->file);
    take_blanks(&rest);
    line->has_symbol_offset = drop_offset(&rest, &line->symbol_offset);
    line->symbol = text_equals(rest, "[unknown]") ? (struct text){0} : rest;
    line->has_symbol_offset &= !text_is_empty(line->symbol);
    if (line->place == PERF_NOT_PRINTED && line->value > INT64_MAX && !text_is_empty(line->symbol))
        line->place = PERF_KERNEL;
    line->is_in_kernel = line->place >= PERF_KERNEL || line->value > INT64_MAX ||
                         (line->place == PERF_FILE && text_contains(line->file, "/vmlinux"));
    line->takes_exceptions = line->is_in_kernel && kernel_takes_exceptions(line->symbol);
}

struct sought_line {
    const struct perf_chains *chains;
    uint64_t key;
};

static bool is_sought_line(const void *context, uint32_t number)
{
    const struct sought_line *sought = context;
    return sought->chains->lines.items[number - 1].key == sought->key;
}

/* Returns NULL if the text is no entry. */
static struct perf_line *intern_line(struct perf_chains *chains, struct perf_text text)
{
    uint32_t known = hash_index_guess(&chains->index, (uint32_t)text.key);
    if (known != 0 && chains->lines.items[known - 1].key == text.key)
        return &chains->lines.items[known - 1];
    struct text rest = text.text;
    if (!take_hex(&rest, &(uint64_t){0}) || !(text_is_empty(rest) || take_blanks(&rest)) ||
        chains->lines.count >= UINT32_MAX / PERF_ROLE_COUNT)
        return NULL;
    uint32_t number = hash_index_intern_hashed(&chains->index, (uint32_t)text.key, is_sought_line,
                                               &(struct sought_line){chains, text.key},
                                               (uint32_t)chains->lines.count + 1);
    if (number > chains->lines.count) {
        size_t length = text_length(text.text);
        const char *copy = arena_copy_text(&chains->arena, text.text.start, length);
        VEC_PUSH(&chains->lines) = (struct perf_line){.key = text.key};
        parse_line(&VEC_LAST(&chains->lines), (struct text){copy, copy + length});
    }
    return &chains->lines.items[number - 1];
}

void perf_chains_forget(struct perf_chains *chains)
{
    VEC_FREE(&chains->lines);
    hash_index_free(&chains->index);
    table_free(&chains->files);
    arena_free(&chains->arena);
    chains->above.entry = 0;
}

struct split_job {
    struct perf_splitter *splitter;
    const struct perf_chains *chains;
    struct text text;
    split_line_reader *read;
    void *context;
};

static void split_part(void *context, size_t part, size_t worker)
{
    (void)worker;
    const struct split_job *job = context;
    split_line_vec lines = job->splitter->parts[part % PARTS_AHEAD];
    lines.count = 0;
    for (struct text rest = text_part(job->text, part); !text_is_empty(rest);) {
        struct text line = take_line(&rest);
        VEC_PUSH(&lines) = (struct split_line){
            line, text_starts_with(line, "\t") ? perf_text_of(line) : (struct perf_text){.key = 0}};
    }
    job->splitter->parts[part % PARTS_AHEAD] = lines;
}

static void read_part(void *context, size_t part, size_t worker)
{
    (void)worker;
    const size_t ahead = 8;
    const struct split_job job = *(const struct split_job *)context;
    const struct hash_index *index = &job.chains->index;
    const split_line_vec lines = job.splitter->parts[part % PARTS_AHEAD];
    for (size_t i = 0; i < lines.count; i++) {
        const struct split_line *line = &lines.items[i];
        uint32_t coming = i + 2 * ahead < lines.count
                              ? hash_index_guess(index, (uint32_t)line[ahead].entry.key)
                              : 0;
        if (coming != 0) {
            __builtin_prefetch(&job.chains->lines.items[coming - 1]);
            __builtin_prefetch(&index->slots[line[2 * ahead].entry.key & (index->capacity - 1)]);
        }
        job.read(job.context, line);
    }
}

void perf_split_lines(struct perf_splitter *splitter, const struct perf_chains *chains,
                      struct text text, split_line_reader *read, void *context)
{
    parallel_in_order(howmany(text_length(text), PART_SIZE), PARTS_AHEAD, split_part, read_part,
                      &(struct split_job){splitter, chains, text, read, context});
}

void perf_splitter_free(struct perf_splitter *splitter)
{
    for (size_t i = 0; i < PARTS_AHEAD; i++)
        VEC_FREE(&splitter->parts[i]);
}

/* Chains */

/* A chain's first entry is an exact PC, as is the first in user space and one after an exception
 * handler. An inlined entry passes its role to the next at the same address. */
static enum perf_role role_below(const struct perf_link *above, const struct perf_line *line)
{
    if (above->role && above->is_inlined && above->value == line->value)
        return above->role;
    return !above->role || above->takes_exceptions || (above->is_in_kernel && !line->is_in_kernel)
               ? PERF_EXACT
               : PERF_CALLER;
}

uint32_t perf_read_entry(struct perf_chains *chains, struct perf_text text, bool is_without_chain)
{
    struct perf_line *line = intern_line(chains, text);
    if (!line)
        return 0;
    enum perf_role role = is_without_chain ? PERF_WITHOUT_CHAIN : role_below(&chains->above, line);
    uint32_t entry = (uint32_t)(line - chains->lines.items) * PERF_ROLE_COUNT + role;
    line->roles |= 1 << role;
    chains->has_inlined |= line->is_inlined;
    chains->above = (struct perf_link){
        entry, role, line->value, line->is_inlined, line->is_in_kernel, line->takes_exceptions};
    return entry;
}

bool perf_read_source_line(struct perf_chains *chains, struct text text)
{
    drop_blanks(&text);
    bool is_inlined = drop_literal(&text, " (inlined)");
    struct text rest = text;
    bool has_number = !text_is_empty(drop_while(&rest, is_digit)) && drop_literal(&rest, ":");
    take_blanks(&text);
    take_while(&text, is_visible);
    if (!has_number && !(text_is_empty(text) && text_ends_with(rest, "]")))
        return false;
    chains->above.is_inlined |= is_inlined;
    chains->has_inlined |= is_inlined;
    if (chains->above.entry && is_inlined)
        perf_line_of(chains, chains->above.entry)->is_inlined = true;
    return true;
}

/* Frames */

/* The path of a module that a distribution installed has the kernel's release. */
static struct text read_module_name(struct text file, struct reports *reports)
{
    struct text rest = file, name = drop_while(&file, is_in_base_name), release;
    if (!reports->kernel_release && take_through(&rest, "/lib/modules/", NULL) &&
        take_through(&rest, "/", &release) && !text_is_empty(release))
        reports_set_kernel(reports, release, (struct text){0});
    take_literal(&name, "[");
    drop_literal(&name, "]");
    take_through(&(struct text){name.start, name.end}, ".ko", &name);
    return name;
}

static void add_frame(const struct perf_chains *chains, struct reports *reports, uint32_t entry,
                      enum frame_certainty certainty)
{
    const struct perf_line *line = perf_line_of(chains, entry);
    enum perf_role role = entry % PERF_ROLE_COUNT;
    struct log_frame frame = {
        .producer = &producers[PRODUCER_PERF],
        .role = role == PERF_CALLER ? FRAME_RETURN : FRAME_EXACT,
        .certainty = certainty,
        .entry = entry,
        .address = line->value,
    };
    struct frame_text text = {.shares_trace = true};
    if (line->place == PERF_KERNEL) {
        frame.owner = OWNER_KERNEL;
    } else if (line->place == PERF_MODULE) {
        frame.owner = OWNER_KERNEL_MODULE;
        text.file = read_module_name(line->file, reports);
    } else if (line->place == PERF_FILE) {
        text.file = line->file;
    }
    bool is_offset = line->value < LEAST_RUN_TIME_ADDRESS && role != PERF_WITHOUT_CHAIN &&
                     line->place != PERF_MODULE;
    if (line->has_file_offset ? !line->is_in_kernel : is_offset) {
        frame.offset_kind = OFFSET_IN_FILE;
        frame.offset = line->has_file_offset ? line->file_offset : line->value;
        frame.address = line->value == frame.offset ? 0 : line->value;
    }
    /* perf prints an inlined function's name with the offset in the enclosing function. */
    if (!line->is_inlined && text_length(line->symbol) <= LONGEST_NAME) {
        text.symbol = line->symbol;
        frame.has_symbol_offset = line->has_symbol_offset;
        frame.symbol_offset = line->symbol_offset;
    }
    reports_note_break(reports);
    reports_add_frame(reports, frame, text);
}

/* A file's first entries. A later report has only the file's new entries, so these are added again
 * as silent frames, to establish the load address and check the build. */
struct first_entries {
    uint64_t key;
    uint64_t report_number; /* of the latest that has them */
    uint32_t count, entries[FIRST_ENTRY_LIMIT];
};

static void repeat_first_entries(struct perf_chains *chains, struct reports *reports,
                                 uint32_t entry)
{
    struct text file = perf_line_of(chains, entry)->file;
    struct first_entries *first_entries =
        table_intern(&chains->files, checksum_crc64(file.start, text_length(file)), &chains->arena,
                     sizeof *first_entries);
    for (size_t i = 0;
         first_entries->report_number != reports->report_number && i < first_entries->count; i++)
        add_frame(chains, reports, first_entries->entries[i], FRAME_SILENT);
    first_entries->report_number = reports->report_number;
    if (first_entries->count < FIRST_ENTRY_LIMIT)
        first_entries->entries[first_entries->count++] = entry;
}

void perf_add_frame(struct perf_chains *chains, struct reports *reports, uint32_t entry,
                    enum frame_certainty certainty)
{
    struct perf_line *line = perf_line_of(chains, entry);
    uint8_t bit = 1 << entry % PERF_ROLE_COUNT;
    if (line->framed & bit || line->place == PERF_JIT || line->place == PERF_MEMORY ||
        (line->is_inlined && line->value < LEAST_RUN_TIME_ADDRESS) ||
        (line->place == PERF_NOWHERE && !line->is_in_kernel))
        return;
    line->framed |= bit;
    add_frame(chains, reports, entry, certainty);
    repeat_first_entries(chains, reports, entry);
}

/* The rule, for chains in a log */

static bool read_in_log(struct perf_state *state, struct reports *reports, struct perf_text text,
                        bool is_without_chain)
{
    uint64_t number = reports->line.number, distance = number - state->last_line;
    if (reports->entry_count == 0 && state->chains.lines.count > 0)
        perf_chains_forget(&state->chains);
    if (state->last_line == 0 || reports->last_text_line > state->last_line ||
        distance > (state->is_single_spaced ? 1 : 2))
        perf_begin_chain(&state->chains);
    uint32_t entry = perf_read_entry(&state->chains, text, is_without_chain);
    if (entry == 0)
        return false;
    state->is_single_spaced |= state->last_line != 0 && distance == 1;
    state->last_line = is_without_chain ? 0 : number;
    const struct perf_line *line = perf_line_of(&state->chains, entry);
    if (line->place != PERF_NOT_PRINTED && !line->is_inlined)
        perf_add_frame(&state->chains, reports, entry, FRAME_LIKELY);
    reports_add_use(reports, line->framed ? entry : 0, state->chains.lines.count);
    return true;
}

bool perf_read_plain_line(struct perf_state *state, struct reports *reports,
                          const struct split_line *line)
{
    return line->entry.text.start &&
           (text_ends_with(line->text, ")") || text_ends_with(line->text, ")\r")) &&
           read_in_log(state, reports, line->entry, false);
}

static bool is_invisible(char c)
{
    return !is_visible(c);
}

/* Advances the text to the entry's address, which is the message's first word or follows the
 * event. */
static bool take_to_entry(struct text *text, struct text *before)
{
    enum { LONGEST_PREFIX = 256 };
    for (struct text rest = *text;
         !text_is_empty(rest) && rest.start - text->start < LONGEST_PREFIX;
         take_while(&rest, is_visible)) {
        take_while(&rest, is_invisible);
        *before = (struct text){text->start, rest.start};
        struct text after = rest;
        if (text_may_be_prefix(*before) && take_hex(&after, &(uint64_t){0}) &&
            take_literal(&after, " ") && !text_starts_with_one_of(after, " 0123456789") &&
            !text_contains(after, ": ")) {
            *text = rest;
            return true;
        }
    }
    return false;
}

/* Without a chain, the sample's own line has a run-time address, after the likes of "cycles:u:". */
static bool ends_in_event(struct text text)
{
    drop_blanks(&text);
    return drop_literal(&text, ":") && !text_is_empty(drop_while(&text, is_letter));
}

static bool names_place(struct text text)
{
    return text_ends_with(text, ")") && (text_contains(text, " (/") || text_contains(text, " ([") ||
                                         text_ends_with(text, " (inlined)"));
}

static bool read_line(struct log_line *line)
{
    struct perf_state *state = line->state;
    struct text rest = line->text, before;
    bool is_next = lines_since(line, state->last_line) == 1;
    if ((is_next || names_place(rest)) && take_to_entry(&rest, &before) &&
        (names_place(rest) || text_contains(rest, "+0x")))
        return line->wants_next = read_in_log(state, line->reports, perf_text_of(rest),
                                              !is_next && ends_in_event(before));
    if (!is_next || !perf_read_source_line(&state->chains, line->text))
        return false;
    state->last_line = line->reports->line.number;
    return line->wants_next = true;
}

static void free_state(void *state)
{
    perf_chains_forget(&((struct perf_state *)state)->chains);
    perf_splitter_free(&((struct perf_state *)state)->splitter);
}

#define CUE_MODULE " (|/[|" /* " (/usr/bin/ls)", " ([kernel.kallsyms])" */

const struct log_rule perf_rule = {{CUE_MODULE},
                                   read_line,
                                   .watches = true,
                                   .state_size = sizeof(struct perf_state),
                                   .free_state = free_state};
