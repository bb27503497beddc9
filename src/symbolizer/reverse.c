#include "symbolizer/reverse.h"

#include "base/arena.h"
#include "base/c_string.h"
#include "base/checksum.h"
#include "base/compiler.h"
#include "base/function_names.h"
#include "base/hash.h"
#include "base/memory.h"
#include "base/vec.h"
#include "demangle/demangle.h"
#include "format/symbol.h"
#include "modules/module.h"
#include "source/resolver.h"
#include "source/source.h"
#include "symbols/symbols.h"

#include <safe-ctype.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>
#include <sys/param.h>

struct found_range {
    struct section_offset start;
    uint64_t size;
    size_t depth;     /* of the frame that was sought */
    uint64_t callers; /* a hash of that frame and those around it */
};

struct search {
    const struct source_query *query;
    struct search *namesake; /* the next search with the same function or base name */
    VEC(struct found_range) ranges;
    uint64_t last_visit;
    bool has_other_lines;
    uint32_t next_line; /* that has code, or 0 */
};

/* The key is the name's hash. */
struct searches_by_name {
    uint64_t key;
    struct search *first;
};

/* The searches that match a file or function name. The key is the string's address. */
struct matches {
    uint64_t key;
    bool is_known;
    struct search **items;
    size_t count;
};

struct reverser {
    struct module *module;
    struct demangler demangler;
    struct code_filter filter;
    struct table base_names, functions, file_matches, function_matches;
    VEC(struct search *) matched;
    uint64_t visit_count;
    struct arena arena;
};

/* Paths */

/* A path from Windows is compared without regard to case, so no hash depends on that. */
static uint64_t hash_base_name(const char *path)
{
    uint64_t hash = 0;
    for (const char *at = windows_base_name(path); *at; at++)
        hash = 31 * hash + (unsigned char)TOLOWER(*at);
    return hash;
}

static bool may_want_file(const void *context, const char *path)
{
    return table_find(&((const struct reverser *)context)->base_names, hash_base_name(path));
}

struct path_end {
    const char *start, *end;
};

/* Removes the last part of the path and returns it, allowing for "." and "..". It is empty once the
 * path is used up. */
static struct path_end drop_part(struct path_end *path)
{
    for (size_t skipped = 0;;) {
        while (path->end > path->start && strchr("/\\", path->end[-1]))
            path->end--;
        struct path_end part = {path->end, path->end};
        while (part.start > path->start && !strchr("/\\", part.start[-1]))
            part.start--;
        path->end = part.start;
        size_t length = (size_t)(part.end - part.start);
        if (length > 0 && length <= 2 && strncmp(part.start, "..", length) == 0)
            skipped += length - 1;
        else if (length == 0 || skipped-- == 0)
            return part;
    }
}

static bool path_ends_in(const char *path, const char *end, bool ignores_case)
{
    struct path_end whole = {path, path + strlen(path)}, wanted = {end, end + strlen(end)};
    for (struct path_end b; b = drop_part(&wanted), b.start < b.end;) {
        struct path_end a = drop_part(&whole);
        size_t length = (size_t)(b.end - b.start);
        if (a.end - a.start != b.end - b.start ||
            (ignores_case ? strncasecmp : strncmp)(a.start, b.start, length) != 0)
            return false;
    }
    return true;
}

static struct search *first_search(const struct table *table, uint64_t key)
{
    const struct searches_by_name *found = table_find(table, key);
    return found ? found->first : NULL;
}

static void match_file(struct reverser *reverser, const char *path)
{
    for (struct search *search = first_search(&reverser->base_names, hash_base_name(path)); search;
         search = search->namesake)
        if (path_ends_in(path, search->query->file,
                         module_layout(reverser->module)->conventions.has_windows_paths))
            VEC_PUSH(&reverser->matched) = search;
}

/* Functions */

static void match_exactly(struct reverser *reverser, const char *name, size_t length)
{
    for (struct search *search = first_search(&reverser->functions, checksum_crc64(name, length));
         search; search = search->namesake)
        VEC_PUSH(&reverser->matched) = search;
}

/* A query may leave out the outer scopes, or a template's return type. */
static void match_ends(struct reverser *reverser, const char *name, size_t length)
{
    enum { SCOPE_LIMIT = 32 };
    match_exactly(reverser, name, length);
    for (size_t i = 1, depth = 0, count = 0; i < length && count < SCOPE_LIMIT; i++) {
        depth += (name[i - 1] == '<' || name[i - 1] == '(') -
                 (depth > 0 && (name[i - 1] == '>' || name[i - 1] == ')'));
        if (depth == 0 && (name[i - 1] == ' ' || (name[i - 1] == ':' && name[i] != ':'))) {
            match_exactly(reverser, name + i, length - i);
            count++;
        }
    }
}

/* Leaves out the suffix that a compiler gives to a clone or a split-off part of a function. */
static size_t length_without_clone(const char *name)
{
    static const char *const kinds[] = {".cold",  ".constprop.", ".isra.",
                                        ".llvm.", ".lto_priv.",  ".part."};
    for (const char *dot = name; (dot = strchr(dot, '.')); dot++)
        for (size_t i = 0; i < COUNT_OF(kinds); i++)
            if (starts_with(dot, kinds[i]))
                return (size_t)(dot - name);
    return strlen(name);
}

static void match_function(struct reverser *reverser, const char *name)
{
    struct arena arena = {0};
    char leading_char = reverser->module->object->leading_char;
    const char *plain = demangle_may_change(name, leading_char, reverser->demangler)
                            ? demangle_name(name, leading_char, reverser->demangler, &arena)
                            : NULL;
    match_exactly(reverser, name, strlen(name));
    plain = plain ? plain : name;
    size_t lengths[] = {plain == name ? length_without_clone(name) : strlen(plain), 0, 0};
    lengths[1] = name_length_without_parameters(plain, lengths[0]);
    lengths[2] = name_length_without_arguments(plain, lengths[1]);
    for (size_t i = 0; i < COUNT_OF(lengths); i++)
        if (i == 0 || lengths[i] != lengths[i - 1])
            match_ends(reverser, plain, lengths[i]);
    arena_free(&arena);
}

/* Returns the searches that match a string, cached by the string's address. */
static const struct matches *matches_of(struct reverser *reverser, struct table *known,
                                        void (*match)(struct reverser *, const char *),
                                        const char *string)
{
    struct matches *matches =
        table_intern(known, (uintptr_t)string, &reverser->arena, sizeof *matches);
    if (!matches->is_known) {
        reverser->matched.count = 0;
        match(reverser, string);
        matches->items = VEC_COPY(&reverser->matched, &reverser->arena);
        matches->count = reverser->matched.count;
        matches->is_known = true;
    }
    return matches;
}

static bool wants_function(void *context, const char *name)
{
    struct reverser *reverser = context;
    return matches_of(reverser, &reverser->function_matches, match_function, name)->count > 0;
}

/* Returns the unqualified identifier that the debug information must contain for the function, or
 * NULL if there is no plain one. */
static const char *identifier_in(const char *name)
{
    const char *word = name + strlen(name);
    while (word > name && ISIDNUM(word[-1]))
        word--;
    return *word && (word == name || word[-1] == ':') && !strchr(name, ' ') ? word : NULL;
}

/* The walk */

static uint64_t mix_name(uint64_t hash, const char *name, uint32_t line)
{
    const uint64_t parts[] = {hash, name ? checksum_crc64(name, strlen(name)) : 0, line};
    return checksum_crc64(parts, sizeof parts);
}

/* Only the innermost matching frame counts. Adjacent ranges merge if their callers are the same. */
static void add_range(struct reverser *reverser, struct search *search, const struct answer *answer,
                      size_t depth, uint64_t length)
{
    if (search->last_visit == reverser->visit_count)
        return;
    search->last_visit = reverser->visit_count;
    struct section_offset position = answer->position;
    const struct symbol *symbol =
        symbols_find(module_symbols(reverser->module), position.section, position.offset);
    uint64_t callers = symbol ? symbol->value : 0;
    for (size_t i = depth; i < answer->frames.count; i++) {
        const struct frame *frame = &answer->frames.items[i];
        callers = mix_name(callers, frame->function, 0);
        if (i > depth || search->query->file)
            callers = mix_name(callers, frame->file, frame->line);
    }
    struct found_range *last = search->ranges.count > 0 ? &VEC_LAST(&search->ranges) : NULL;
    if (last && last->callers == callers && last->start.section == position.section &&
        last->start.offset + last->size == position.offset)
        last->size += length;
    else
        VEC_PUSH(&search->ranges) = (struct found_range){position, length, depth, callers};
}

static void note_other_line(struct search *search, const struct frame *frame)
{
    bool is_next = frame->line > search->query->line &&
                   (search->next_line == 0 || frame->line < search->next_line);
    search->next_line = is_next ? frame->line : search->next_line;
    search->has_other_lines = true;
}

/* Without a line, only a symbol names the code, and it names the padding after it too. */
static bool is_padding(struct module *module, const struct answer *answer)
{
    struct section_offset position = answer->position;
    const struct symbol *symbol =
        frames_have_line(&answer->frames)
            ? NULL
            : symbols_find(module_symbols(module), position.section, position.offset);
    return symbol && symbol_ends_before(symbol, position.offset);
}

static void visit_range(void *context, const struct answer *answer, uint64_t length, bool is_row)
{
    (void)is_row;
    struct reverser *reverser = context;
    reverser->visit_count++;
    for (size_t depth = 0; depth < answer->frames.count && !answer->variable.is_variable; depth++) {
        const struct frame *frame = &answer->frames.items[depth];
        if (reverser->filter.has_files && frame->file && frame->line != 0) {
            const struct matches *found =
                matches_of(reverser, &reverser->file_matches, match_file, frame->file);
            for (size_t i = 0; i < found->count; i++)
                if (found->items[i]->query->line == frame->line)
                    add_range(reverser, found->items[i], answer, depth, length);
                else
                    note_other_line(found->items[i], frame);
        }
        if (reverser->filter.identifier_count > 0 && frame->function) {
            const struct matches *found =
                matches_of(reverser, &reverser->function_matches, match_function, frame->function);
            for (size_t i = 0; i < found->count && !is_padding(reverser->module, answer); i++)
                add_range(reverser, found->items[i], answer, depth, length);
        }
    }
}

/* Results */

static void keep_frames(struct result *result, size_t first, enum frame_selection selection)
{
    struct frames *frames = &result->answer.frames;
    first = MIN(first, frames->count);
    frames->count = MIN(frames->count - first, selection == FRAMES_ALL ? frames->count : 1);
    memmove(frames->items, frames->items + first, frames->count * sizeof *frames->items);
    memmove(frames->details, frames->details + first, frames->count * sizeof *frames->details);
    memmove(result->checksums, result->checksums + first,
            frames->count * sizeof *result->checksums);
}

static void answer_range(struct locator *locator, struct answerer *answerer,
                         const struct found_range *found, struct code_range *range)
{
    struct module *module = locator->main;
    struct section_offset start = found->start;
    struct request request;
    request_for_row(locator, (uint32_t)layout_section_index(module_layout(module), start.section),
                    start.offset, &request);
    request.ticket = UINT32_MAX;
    answerer_answer(answerer, &request);
    keep_frames(&answerer->result, found->depth, locator->options->selection);
    const struct symbol *symbol = symbols_find(module_symbols(module), start.section, start.offset);
    *range = (struct code_range){.size = found->size};
    if (symbol && !symbol_ends_before(symbol, start.offset))
        *range = (struct code_range){
            found->size,
            locator->options->demangles
                ? demangle_cache_get(module->demangled, symbol->name, MAIN_WORKER)
                : symbol->name,
            start.offset - symbol->value};
    answerer->result.range = range;
}

static void answer_miss(struct module *module, struct answerer *answerer,
                        const struct search *search)
{
    const struct source_query *query = search->query;
    struct result *result = &answerer->result;
    answerer_answer(answerer, &(struct request){module, .section = NO_SECTION});
    result->range = NULL;
    result->answer.reason = resolver_reason_for_file(module_resolver(module));
    answerer->problem =
        search->has_other_lines
            ? (struct problem){PROBLEM_NO_CODE_AT_LINE, .subject = query->file,
                               .number = search->next_line}
            : (struct problem){query->file ? PROBLEM_NO_CODE_FROM_FILE
                                           : PROBLEM_NO_CODE_OF_FUNCTION,
                               .subject = query->file ? query->file : query->function};
    result->problem = &answerer->problem;
}

void find_code_ranges(struct locator *locator, struct answerer *answerer,
                      const struct source_query *queries, size_t count, const struct client *client)
{
    struct module *module = locator->main;
    struct reverser reverser = {module, locator->options->settings.demangler,
                                .filter = {may_want_file, wants_function, .context = &reverser}};
    struct search *searches = arena_alloc(&reverser.arena, count, sizeof *searches);
    const char **identifiers = arena_alloc(&reverser.arena, count, sizeof *identifiers);
    for (size_t i = 0; i < count; i++) {
        const char *file = queries[i].file, *function = queries[i].function;
        searches[i].query = &queries[i];
        if (!file && !*function)
            continue;
        struct searches_by_name *list =
            table_intern(file ? &reverser.base_names : &reverser.functions,
                         file ? hash_base_name(file) : checksum_crc64(function, strlen(function)),
                         &reverser.arena, sizeof *list);
        searches[i].namesake = list->first;
        list->first = &searches[i];
        reverser.filter.has_files |= file != NULL;
        if (!file)
            identifiers[reverser.filter.identifier_count++] = identifier_in(function);
    }
    reverser.filter.identifiers = identifiers;
    if (reverser.filter.has_files || reverser.filter.identifier_count > 0)
        resolver_walk_code(module_resolver(module), &reverser.filter, visit_range, &reverser);

    answerer->result.answer.frames.selection = FRAMES_ALL;
    for (size_t i = 0; i < count; i++) {
        struct code_range range;
        if (locator->options->demangles)
            module_expect_names(module, searches[i].ranges.count);
        if (searches[i].ranges.count == 0) {
            answer_miss(module, answerer, &searches[i]);
            client->receive(client->context, i, &answerer->result);
        }
        for (size_t j = 0; j < searches[i].ranges.count; j++) {
            answer_range(locator, answerer, &searches[i].ranges.items[j], &range);
            client->receive(client->context, i, &answerer->result);
        }
        VEC_FREE(&searches[i].ranges);
    }
    answerer->result.range = NULL;
    struct table *tables[] = {&reverser.base_names, &reverser.functions, &reverser.file_matches,
                              &reverser.function_matches};
    for (size_t i = 0; i < COUNT_OF(tables); i++)
        table_free(tables[i]);
    VEC_FREE(&reverser.matched);
    arena_free(&reverser.arena);
}
