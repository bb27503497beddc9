#include "cli/explain.h"

#include <inttypes.h>
#include <safe-ctype.h>
#include <sys/param.h>

#define SEARCH_ADVICE "install it, or use --debug-file-directory or --debuginfod"

enum { QUOTE_LIMIT = 200 };

static bool has_line(const struct answer *answer)
{
    return answer->frames.count > 0 && answer->frames.items[0].line != 0;
}

static int quoted_length(struct query query)
{
    return (int)MIN(query.word_length, QUOTE_LIMIT);
}

static const char *describe_absent_file(const struct debug_file *file, const char *kind,
                                        struct arena *arena)
{
    const char *name = file->name ? arena_printf(arena, " '%s'", file->name) : "";
    const char *id = file->id ? arena_printf(arena, " with build ID %s", file->id) : "";
    if (file->status == DEBUG_FILE_MISMATCHED)
        return arena_printf(arena,
                            "the %s that was found does not match; the right one%s%s is "
                            "needed: " SEARCH_ADVICE,
                            kind, name, id);
    return arena_printf(arena, "the %s%s%s is missing; " SEARCH_ADVICE, kind, name, id);
}

const char *explain_missing_lines(const struct resolver *resolver, struct arena *arena)
{
    const struct debug_file *separate = &resolver->info.separate;
    if (resolver->info.holder)
        return NULL;
    if (separate->status == DEBUG_FILE_MISSING || separate->status == DEBUG_FILE_MISMATCHED)
        return arena_printf(arena, "the file is stripped, and %s",
                            describe_absent_file(separate, "debug file", arena));
    if (!symbols_are_complete(resolver->symbols))
        return separate->id ? arena_printf(arena, "the file is stripped, and %s",
                                           describe_absent_file(separate, "debug file", arena))
                            : "the file is stripped; use an unstripped build, made with -g";
    if (resolver->has_other_debug_format)
        return "the file has no DWARF that covers this; rebuild it with -g";
    const char *id = separate->id ? arena_printf(arena, " (build ID %s)", separate->id) : "";
    return arena_printf(arena,
                        "the file%s has no debug information: it was built without -g, or "
                        "that was stripped; rebuild it with -g",
                        id);
}

static const char *explain_outside(const struct translator *translator, struct arena *arena)
{
    const struct object *object = translator->object;
    const struct section *section = translator->section;
    if (section && !section->is_allocated)
        return arena_printf(arena, "section %s is not loaded; give -j one with code",
                            section->name);
    if (section)
        return arena_printf(arena,
                            "outside section %s, which has 0x%" PRIx64 " bytes; with -j, "
                            "give offsets from its start",
                            section->name, section->size);
    if (object->is_relocatable)
        return "outside every section; in an object or a module, give symbol+offset, or -j and an "
               "offset in a section";

    uint64_t low = UINT64_MAX;
    uint64_t high = 0;
    for (size_t i = 0; i < object->section_count; i++) {
        if (object->sections[i].is_allocated) {
            low = MIN(low, object->sections[i].address);
            high = MAX(high, object->sections[i].address + object->sections[i].size);
        }
    }
    return arena_printf(
        arena, "outside the file's sections, which range from 0x%" PRIx64 " to 0x%" PRIx64 "; %s",
        MIN(low, high), high,
        translator->has_load_address
            ? "check that --load-address is the start of this file's first mapping"
            : "if it is a run-time address, give --load-address");
}

static const char *explain_place(const struct resolver *resolver, const struct answer *answer,
                                 struct arena *arena)
{
    const struct section *section = answer->place.section;
    const char *missing = explain_missing_lines(resolver, arena);
    if (missing)
        return missing;
    if (debug_info_is_damaged(&resolver->info))
        return "the debug information is damaged; get an intact copy of the file";
    if (!section->is_code)
        return arena_printf(arena,
                            "in %s, which is not code; only the first byte of a variable "
                            "has a line",
                            section->name);
    if (answer->unit.file)
        return "the compiler gave this code no line; try a neighbouring address";
    return arena_printf(arena,
                        "no line table covers this part of %s: it was built without -g, or "
                        "made by the linker; rebuild that code with -g",
                        section->name);
}

static bool looks_like_symbol(struct query query)
{
    for (size_t i = 0; i < query.word_length; i++)
        if (!ISIDNUM(query.word[i]) && !strchr(".$@:~<>()*&,", query.word[i]))
            return false;
    return query.word_length > 0 && (ISIDST(query.word[0]) || strchr(".$", query.word[0]));
}

/* Returns what is wrong with the text of the line, or NULL. */
static const char *explain_text(const struct translator *translator, const struct request *request,
                                const struct answer *answer, struct arena *arena)
{
    struct query query = query_parse(request->line);
    int length = quoted_length(query);
    if (query.kind == QUERY_ADDRESS) {
        if (ISDIGIT(query.word[0]))
            return NULL;
        if (translator_find_symbol(translator, query))
            return arena_printf(arena,
                                "read as the hexadecimal number 0x%" PRIx64 "; for the "
                                "symbol, write %.*s+0",
                                query.number, length, query.word);
        if (has_line(answer) || strspn(query.word, "0123456789abcdefABCDEF") == query.word_length)
            return NULL;
    } else if (query.kind == QUERY_SYMBOL && request->has_address) {
        if (answer->place.section)
            return NULL;
        return translator_find_symbol(translator, query)->kind == SYMBOL_UNDEFINED
                   ? "the symbol is not defined in this file; ask the library that defines it"
                   : "the offset leads outside the symbol's section; check that it is this build's";
    } else if (query.kind == QUERY_SYMBOL && looks_like_symbol(query)) {
        return arena_printf(arena, "unknown symbol '%.*s'; %s", length, query.word,
                            symbols_are_complete(translator->symbols)
                                ? "check the name with nm, or give a hexadecimal address"
                                : "the file is stripped, so use an unstripped build");
    }
    return "not an address; give a hexadecimal number or symbol+offset";
}

const char *explain_answer(const struct resolver *resolver, const struct translator *translator,
                           const struct request *request, const struct answer *answer,
                           struct arena *arena)
{
    const char *cause =
        request->line.text ? explain_text(translator, request, answer, arena) : NULL;
    if (cause)
        return cause;
    if (!answer->place.section)
        return explain_outside(translator, arena);
    const char *dwo = answer->unit.tables ? unit_tables_missing_dwo(answer->unit.tables) : NULL;
    if (dwo)
        return arena_printf(arena,
                            "the split DWARF file '%s' is missing or from another build, so "
                            "inlined calls are unknown; put it, or a .dwp, beside the binary",
                            dwo);
    if (!has_line(answer))
        return explain_place(resolver, answer, arena);

    const struct debug_file *supplement = &resolver->info.supplement;
    if (supplement->status == DEBUG_FILE_MISSING || supplement->status == DEBUG_FILE_MISMATCHED)
        for (size_t i = 0; i < answer->frames.count; i++)
            if (!answer->frames.items[i].function)
                return describe_absent_file(supplement, "dwz file", arena);
    return NULL;
}

bool explain_is_surprising(const struct resolver *resolver, const struct request *request,
                           const struct answer *answer)
{
    return !has_line(answer) && request->line.text &&
           query_parse(request->line).kind != QUERY_MARKER &&
           request->address != resolver->object->address_mask;
}
