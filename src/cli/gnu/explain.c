#include "cli/gnu/explain.h"

#include "base/answer.h"
#include "base/problem.h"
#include "cli/diag.h"
#include "cli/gnu/syntax.h"
#include "cli/wording.h"

#include <fcntl.h>
#include <inttypes.h>
#include <safe-ctype.h>
#include <string.h>
#include <sys/param.h>
#include <sys/stat.h>
#include <unistd.h>

enum { WARNING_LIMIT = 20 };

static bool looks_like_symbol(struct gnu_query query)
{
    for (size_t i = 0; i < query.word_length; i++)
        if (!ISIDNUM(query.word[i]) && !strchr(".$@:~<>()*&,", query.word[i]))
            return false;
    return query.word_length > 0 && (ISIDST(query.word[0]) || strchr(".$", query.word[0]));
}

/* An unresolved line of many words is probably from a log. */
static bool looks_like_log(const struct line *line, const struct result *result)
{
    enum { LEAST_WORDS = 4 };
    size_t count = 0;
    for (const char *at = line->text; *(at += strspn(at, WHITESPACE));
         at += strcspn(at, WHITESPACE))
        count++;
    bool is_unknown = result->problem ? result->problem->code == PROBLEM_UNKNOWN_SYMBOL
                                      : result->answer.frames.count == 0;
    return is_unknown && count >= LEAST_WORDS && !strstr(line->text, "::");
}

/* Returns what is wrong with the text of the line, or NULL. */
static const char *explain_text(struct symbolizer *symbolizer, struct gnu_query query,
                                const struct result *result, struct arena *arena)
{
    static const char not_an_address[] =
        "not an address; give a hexadecimal number or symbol+offset";
    if (query.kind == QUERY_FILE_ADDRESS || (query.kind == QUERY_ADDRESS && ISDIGIT(query.word[0])))
        return NULL;
    if (query.kind == QUERY_SYMBOL) {
        bool is_unknown = result->problem && result->problem->code == PROBLEM_UNKNOWN_SYMBOL;
        return is_unknown && !looks_like_symbol(query) ? not_an_address : NULL;
    }
    if (query.kind != QUERY_ADDRESS)
        return not_an_address;

    if (symbolizer_has_symbol(symbolizer, arena_copy_text(arena, query.word, query.word_length)))
        return arena_printf(
            arena, "read as the hexadecimal number 0x%" PRIx64 "; for the symbol, write %.*s+0",
            query.number, gnu_query_quoted_length(query), query.word);
    bool is_number = strspn(query.word, HEX_DIGITS) == query.word_length;
    return is_number || frames_have_line(&result->answer.frames) ? NULL : not_an_address;
}

const char *explain_result(struct symbolizer *symbolizer, struct line *line,
                           const struct result *result, struct arena *arena)
{
    if (line && looks_like_log(line, result))
        return "not an address; for a log, use --annotate";
    const char *cause =
        line ? explain_text(symbolizer, gnu_query_parse(line), result, arena) : NULL;
    if (cause)
        return cause;
    if (result->problem)
        return problem_text(result->problem, arena);
    const struct answer *answer = &result->answer;
    if (answer->reason.kind != REASON_NO_SECTION || result->mapped || !result->binary)
        return reason_text(&answer->reason, answer->position.section, arena);
    struct problem miss = symbolizer_explain_miss(symbolizer, result->address);
    return problem_text(&miss, arena);
}

/* A compressed log has NUL bytes too, so it is recognised by its name. */
static bool is_binary_file(const char *path)
{
    char start[256];
    int descriptor = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    ssize_t size = descriptor >= 0 ? read(descriptor, start, sizeof start) : -1;
    if (descriptor >= 0)
        close(descriptor);
    return size > 0 && memchr(start, '\0', (size_t)size) && !strstr(path, ".log") &&
           !strstr(path, ".txt");
}

void warn_of_file_operand(struct symbolizer *symbolizer, char **operands, size_t count)
{
    for (char **word = operands; word < operands + count; word++) {
        struct stat status;
        if (!(*word)[strspn(*word, HEX_DIGITS "xX")] || strchr(*word, '+') ||
            stat(*word, &status) != 0 || !S_ISREG(status.st_mode) ||
            (symbolizer && symbolizer_has_symbol(symbolizer, *word)))
            continue;
        if (is_binary_file(*word))
            diag_print("'%s' is a file, not an address; to look addresses up in it, write -e %s",
                       *word, *word);
        else
            diag_print("'%s' is a file, not an address; to read it as a log, add --annotate",
                       *word);
        return;
    }
}

struct warned_symbol {
    uint64_t flat_address;
};

/* Returns whether to warn of this symbol, and records it in `warned`. The first symbol past the
 * limit gets a message that there are more `subject` instead. */
static bool should_warn(struct symbol_warnings *warnings, struct table *warned,
                        const struct namesake *symbol, const char *subject)
{
    size_t count = table_size(warned);
    if (count > WARNING_LIMIT && !warnings->is_unlimited)
        return false;
    const struct section *section = symbol->section;
    uint64_t flat_address =
        symbol->address + (section ? section->flat_address - section->address : 0);
    table_intern(warned, flat_address, &warnings->arena, sizeof(struct warned_symbol));
    if (table_size(warned) == count)
        return false;
    if (count < WARNING_LIMIT || warnings->is_unlimited)
        return true;
    diag_print("warning: there are more %s; --explain shows them all", subject);
    return false;
}

/* Gives the symbol's address in a form that works as a query. */
static const char *describe_symbol(const struct layout *layout, const struct namesake *symbol,
                                   struct arena *arena)
{
    const struct section *section = symbol->section;
    const char *address = layout->is_relocatable && section
                              ? arena_printf(arena, "%.100s+0x%" PRIx64, section->name,
                                             symbol->address - section->address)
                              : arena_printf(arena, "0x%" PRIx64, symbol->address);
    return symbol->file ? arena_printf(arena, "%s (%.100s)", address, symbol->file) : address;
}

static void warn_of_others(const struct layout *layout, struct gnu_query query,
                           const struct symbol_doubt *doubt)
{
    struct arena arena = {0};
    const char *others = describe_symbol(layout, &doubt->first[1], &arena);
    for (size_t i = 2; i < MIN(doubt->count, LISTED_NAMESAKE_LIMIT); i++)
        others = arena_printf(&arena, "%s, %s", others,
                              describe_symbol(layout, &doubt->first[i], &arena));
    if (doubt->count > LISTED_NAMESAKE_LIMIT)
        others =
            arena_printf(&arena, "%s and %zu more", others, doubt->count - LISTED_NAMESAKE_LIMIT);
    diag_print("warning: '%.*s' is ambiguous: using the symbol at %s, not %s",
               gnu_query_quoted_length(query), query.word,
               describe_symbol(layout, doubt->first, &arena), others);
    arena_free(&arena);
}

void symbol_warnings_give(struct symbol_warnings *warnings, const struct layout *layout,
                          struct line *line, const struct result *result)
{
    const struct symbol_doubt *doubt = result->doubt;
    struct gnu_query query = gnu_query_parse(line);
    if (doubt->size_is_wrong &&
        should_warn(warnings, &warnings->wrong_size, doubt->first, "sizes that do not fit"))
        diag_print("warning: no symbol '%.*s' has size 0x%" PRIx64 "; %s is probably another build",
                   gnu_query_quoted_length(query), query.word, query.size, result->binary->path);
    if (doubt->count > 1 &&
        should_warn(warnings, &warnings->ambiguous, doubt->first, "ambiguous symbols"))
        warn_of_others(layout, query, doubt);
}

void symbol_warnings_free(struct symbol_warnings *warnings)
{
    table_free(&warnings->ambiguous);
    table_free(&warnings->wrong_size);
    arena_free(&warnings->arena);
}
