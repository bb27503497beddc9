/* The general rules for what a process had loaded: its memory map, a list of its files with their
 * addresses, and their build IDs. */
#include "base/layout.h"
#include "base/mappings.h"
#include "base/report.h"
#include "base/vec.h"
#include "logs/cues.h"
#include "logs/names.h"
#include "logs/reports.h"
#include "logs/rule.h"
#include "logs/text.h"

#include <limits.h>
#include <stdbool.h>
#include <stdint.h>
#include <string.h>
#include <sys/param.h>

enum { FEWEST_ID_DIGITS = 16 };

struct map_state {
    char copy[2 * PATH_MAX];
};

static char *copy_of(struct log_line *line, struct text text)
{
    struct map_state *state = line->state;
    size_t length = MIN(text_length(text), sizeof state->copy - 1);
    state->copy[length] = '\0';
    return length > 0 ? memcpy(state->copy, text.start, length) : state->copy;
}

static void add_mapping(struct log_line *line, struct mapping mapping, char *name)
{
    struct log_map *map = reports_extend_map(line->reports);
    map->is_cut |= map->mappings.all.count == LISTED_ENTRY_LIMIT;
    if (map->mappings.all.count == LISTED_ENTRY_LIMIT)
        return;
    maps_name_mapping(&mapping, name, &map->names);
    VEC_PUSH(&map->mappings.all) = mapping;
}

static bool read_mapping(struct log_line *line)
{
    struct mapping mapping;
    char *name = text_contains(line->text, "p ")
                     ? maps_parse_fields(copy_of(line, line->text), &mapping)
                     : NULL;
    if (name)
        add_mapping(line, mapping, name);
    return name != NULL;
}

/* gdb's "info proc mappings" has the start, end, size, offset and perhaps the permissions. */
static bool read_gdb_mapping(struct log_line *line, const struct number *fields)
{
    struct mapping mapping = {fields[0].value, fields[1].value, .offset = fields[3].value};
    struct text rest = {fields[3].text.end, line->text.end};
    if (fields[2].value != mapping.end - mapping.start || !fields[3].has_prefix)
        return false;
    take_blanks(&rest);
    if (text_length(rest) >= strlen("r-xp") && text_starts_with_one_of(rest, "r-")) {
        mapping.is_writable = rest.start[1] == 'w';
        mapping.content = rest.start[2] == 'x' ? CONTENT_CODE : CONTENT_DATA;
        take_while(&rest, is_visible);
        take_blanks(&rest);
    }
    add_mapping(line, mapping, copy_of(line, rest));
    return true;
}

static void add_module(struct log_line *line, struct listed_module module, struct text name,
                       struct text build_id)
{
    reports_list_module(line->reports, module, name, build_id);

    /* Some lists have a line for each of a file's mappings. */
    struct log_map *map = line->reports->map;
    struct listed_module *last = &VEC_LAST(&map->modules);
    if (map->modules.count > 1 && last[-1].name == last->name && last[-1].end != 0 && last->name &&
        last[-1].end <= last->start && !last->starts_at_text) {
        last[-1].end = last->end;
        map->modules.count--;
    }
}

/* Finds "build-id 12ab", "BuildID[sha1]=12ab" and the like, and sets the text before it. */
static struct text find_build_id(struct text text, struct text *before)
{
    for (struct text rest = text; take_through_any_case(&rest, "build", before);) {
        before->start = text.start;
        rest.start += text_starts_with_one_of(rest, "-_ ");
        if (!take_any_case(&rest, "id"))
            continue;
        if (take_literal(&rest, "[") && !take_through(&rest, "]", NULL))
            break;
        take_while(&rest, is_punctuation);
        take_literal(&rest, "0x");
        struct text digits = take_while(&rest, is_word_char), word = digits;
        take_while(&word, is_hex_digit);
        if (text_is_empty(word) && text_length(digits) >= FEWEST_ID_DIGITS &&
            text_length(digits) <= BUILD_ID_DIGIT_LIMIT && text_length(digits) % 2 == 0)
            return build_id_without_padding(digits);
    }
    return (struct text){0};
}

static bool is_uuid_char(char c)
{
    return is_hex_digit(c) || c == '-';
}

/* Drops a UUID with its dashes. */
static struct text drop_uuid(struct text *text)
{
    enum { UUID_LENGTH = 36, FIRST_DASH = 8 };
    struct text rest = *text, uuid = drop_while(&rest, is_uuid_char);
    if (text_length(uuid) != UUID_LENGTH || uuid.start[FIRST_DASH] != '-')
        return (struct text){0};
    *text = rest;
    return uuid;
}

static bool is_page(const struct number *number)
{
    return number->value != 0 && number->value % SMALLEST_PAGE_SIZE == 0;
}

/* Two numbers are a range, or in a table perhaps a base and a size. The file's name comes before or
 * after them, or "[UUID]@" identifies it. gdb's "info sharedlibrary" gives the range of .text. */
static bool read_range(struct log_line *line, const struct number *range)
{
    struct text before = {line->text.start, range[0].text.start},
                between = {range[0].text.end, range[1].text.start},
                rest = {range[1].text.end, line->text.end};
    take_blanks(&between);
    drop_blanks(&between);
    take_blanks(&rest);
    struct listed_module module = {.start = range[0].value,
                                   .end = range[1].value,
                                   .starts_at_text = text_starts_with(rest, "Yes ") ||
                                                     text_starts_with(rest, "No ")};
    bool is_table = text_is_empty(between) && !module.starts_at_text;
    if (!(text_is_empty(between) || text_equals(between, "-") || text_equals(between, "->") ||
          text_equals(between, ":") || text_equals(between, "..")) ||
        !(module.starts_at_text || is_page(&range[0])) || (is_table && !is_page(&range[1])) ||
        text_starts_with(rest, "+"))
        return false;
    if (is_table && module.end <= module.start)
        module.end += module.start;
    struct text id =
        drop_literal(&before, "]@") ? drop_uuid(&before) : find_build_id(rest, &between);
    struct text name = last_file_name(rest);
    if (text_is_empty(name))
        name = last_file_name(before);
    if (module.start >= module.end ||
        (text_is_empty(name) && text_is_empty(id) && !drop_any_case(&before, " image [")))
        return false;
    add_module(line, module, name, id);
    return true;
}

/* "FILE @ BASE", "FILE (BASE), size: 4096", and "Loading ... at BASE ... FILE". */
static bool read_base(struct log_line *line, const struct number *base)
{
    struct text before = {line->text.start, base->text.start},
                rest = {base->text.end, line->text.end}, name = {0};
    struct listed_module module = {.start = base->value};
    uint64_t size;
    drop_blanks(&before);
    if (drop_literal(&before, "@") || (text_starts_with(rest, ")") && drop_literal(&before, "("))) {
        drop_blanks(&before);
        name = last_file_name(before);
        name = !text_is_empty(name) && name.end == before.end ? name : drop_uuid(&before);
    } else if ((drop_literal(&before, " at") || drop_literal(&before, " address")) &&
               take_through_any_case(&before, "load", NULL)) {
        name = last_file_name(line->text);
    }
    if (take_literal(&rest, "), size: ") && take_decimal(&rest, &size))
        module.end = module.start + size;
    if (!text_is_empty(name))
        reports_list_module(line->reports, module, name, (struct text){0});
    return !text_is_empty(name);
}

static bool read_map(struct log_line *line)
{
    enum { NUMBERS_TRIED = 4, GDB_FIELD_COUNT = 4 };
    const number_vec *numbers = line_numbers(line);
    for (size_t i = 0; i < MIN(NUMBERS_TRIED, numbers->count); i++) {
        const struct number *first = &numbers->items[i];
        size_t count = numbers->count - i;
        bool rises = count > 1 && first[0].value < first[1].value;
        if ((rises && read_mapping(line)) ||
            (rises && count >= GDB_FIELD_COUNT && read_gdb_mapping(line, first)) ||
            (count > 1 && read_range(line, first)) || (is_page(first) && read_base(line, first)))
            return line->wants_next = true;
    }
    return false;
}

#define CUE_PERMISSIONS "|-x|p " CUE_HEX /* "r-xp 0", "rw-p 0" */
#define CUE_RANGE "|0f||0f| /"           /* its end, before a path */

const struct log_rule map_rule = {
    {CUE_ADDRESS, CUE_ENCLOSED_ADDRESS, CUE_PERMISSIONS, CUE_PAGE, CUE_RANGE, CUE_SUFFIX},
    read_map,
    .watches = true,
    .state_size = sizeof(struct map_state)};

/* eu-stack -b puts "[BUILDID]@0xSTART+0xOFFSET" under a frame. */
static bool read_id_of_frame(struct log_line *line)
{
    struct text rest = line->text, before;
    uint64_t start;
    if (!take_through(&rest, "]@", &before) || !take_address(&rest, &start) ||
        !take_literal(&rest, "+"))
        return false;
    struct text digits = drop_while(&before, is_hex_digit);
    struct log_frame *frame = reports_frame_above(line->reports);
    if (frame && frame->address >= start && text_ends_with(before, "[") &&
        text_length(digits) >= FEWEST_ID_DIGITS && text_length(digits) <= BUILD_ID_DIGIT_LIMIT) {
        frame->build_id = reports_copy_build_id(line->reports, digits);
        frame->offset = frame->address - start;
        frame->offset_kind = OFFSET_FROM_START;
    }
    return true;
}

/* True if the line looks like a startup banner, which marks a new process. A version just below a
 * trace does not count, as it may be the trace's footer. */
static bool is_banner(const struct log_line *line)
{
    const struct reports *reports = line->reports;
    struct text words = line->text, rest = line->text;
    return take_through_any_case(&words, "start", NULL) ||
           (reports->line.number - reports->cursor.last_frame_line > REPORT_GAP &&
            take_through_any_case(&rest, "version", NULL));
}

static bool read_build_id(struct log_line *line)
{
    if (read_id_of_frame(line))
        return true;
    struct text before, digits = find_build_id(line->text, &before);
    reports_expect_id(line->reports);
    line->wants_next = true;
    if (text_is_empty(digits))
        return false;
    struct text name = before;
    if (take_through(&name, "Module ", NULL))
        name = take_while(&name, is_visible);
    else
        name = last_file_name(before);
    reports_state_build_id(line->reports, name, digits, is_banner(line));
    return true;
}

#define CUE_BUILD_ID "ld|-_ i||id|" /* "build-id", "Build ID", "BuildId" */

const struct log_rule build_id_rule = {{CUE_BUILD_ID, "+0x"}, .read = read_build_id};
