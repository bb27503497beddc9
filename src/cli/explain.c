#include "cli/explain.h"

#include "cli/query.h"
#include "symbolize/module.h"

#include <inttypes.h>
#include <safe-ctype.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

#define SEARCH_ADVICE "install it, or use --debug-file-directory or --debuginfod"

static const char *describe_absent_file(const struct reason *reason, const char *kind,
                                        struct arena *arena)
{
    const char *name = reason->file_name ? arena_printf(arena, " '%s'", reason->file_name) : "";
    const char *id =
        reason->build_id ? arena_printf(arena, " with build ID %s", reason->build_id) : "";
    if (reason->found_other_build)
        return arena_printf(arena,
                            "the %s that was found does not match; the right one%s%s is "
                            "needed: " SEARCH_ADVICE,
                            kind, name, id);
    return arena_printf(arena, "the %s%s%s is missing; " SEARCH_ADVICE, kind, name, id);
}

const char *explain_reason(const struct reason *reason, const struct section *section,
                           struct arena *arena)
{
    const char *section_name = section ? section->name : "the file";
    switch (reason->kind) {
    case REASON_NONE:
        break;
    case REASON_NO_SECTION:
        return "outside the file's sections";
    case REASON_STRIPPED:
        return "the file is stripped; use an unstripped build, made with -g";
    case REASON_NO_DEBUG_INFO:
        return arena_printf(
            arena,
            "the file%s has no debug information: it was built without -g, or "
            "that was stripped; install its debug package, or rebuild it with -g",
            reason->build_id ? arena_printf(arena, " (build ID %s)", reason->build_id) : "");
    case REASON_STRIPPED_MODULE:
        return "the module has no debug information; install its kernel's -dbg or debuginfo "
               "package, and use the copy under /usr/lib/debug/lib/modules, or build it with "
               "CONFIG_DEBUG_INFO";
    case REASON_NO_DWARF:
        return "the file has no DWARF that covers this; rebuild it with -g";
    case REASON_DEBUG_FILE_ABSENT:
        return arena_printf(arena, "the file is stripped, and %s",
                            describe_absent_file(reason, "debug file", arena));
    case REASON_DWZ_FILE_ABSENT:
        return describe_absent_file(reason, "dwz file", arena);
    case REASON_DWO_FILE_ABSENT:
        return arena_printf(arena,
                            "the split DWARF file '%s' is missing or from another build, so "
                            "inlined calls are unknown; put it, or a .dwp, beside the binary",
                            reason->file_name);
    case REASON_DAMAGED:
        return "the debug information is damaged; get an intact copy of the file";
    case REASON_NO_VARIABLE:
        return arena_printf(arena,
                            "in %s, which is not code, at a byte that belongs to no known variable",
                            section_name);
    case REASON_NO_DECLARATION:
        return "the DWARF does not describe this variable: the compiler made it, as it does a "
               "vtable, or it was built without full -g, or its .dwo file is missing";
    case REASON_LINE_ZERO:
        return "the compiler gave this code no line; try a neighbouring address";
    case REASON_NO_LINE_TABLE:
        return arena_printf(arena,
                            "no line table covers this part of %s: it was built without -g, or "
                            "made by the linker; rebuild that code with -g",
                            section_name);
    }
    return NULL;
}

static const char *explain_gap(const struct layout *layout, uint64_t address, struct arena *arena)
{
    const struct section *before = NULL;
    const struct section *after = NULL;
    for (size_t i = 0; i < layout->section_count; i++) {
        const struct section *section = &layout->sections[i];
        if (!section->is_allocated)
            continue;
        if (section->address > address && (!after || section->address < after->address))
            after = section;
        if (section->address <= address && (!before || section->address >= before->address))
            before = section;
    }
    return arena_printf(arena,
                        "in the gap between sections %s and %s; check that the address is from "
                        "this build, and give --load-address if it is a run-time one",
                        before ? before->name : "?", after ? after->name : "?");
}

static const char *explain_outside(const struct translator *translator,
                                   const struct request *request, struct arena *arena)
{
    const struct section *section = translator->section;
    if (section && !section->is_allocated)
        return arena_printf(arena, "section %s is not loaded; give -j one with code",
                            section->name);
    if (section)
        return arena_printf(arena,
                            "outside section %s, which has 0x%" PRIx64 " bytes; with -j, "
                            "give offsets from its start",
                            section->name, section->size);
    if (translator->layout->is_relocatable)
        return "outside every section; in an object or a module, give symbol+offset, or -j and an "
               "offset in a section";

    uint64_t low;
    uint64_t high;
    layout_extent(translator->layout, &low, &high);
    uint64_t address = request->address - translator->load_address + translator->load_base;
    if (address >= low && address < high && request->address >= translator->load_address)
        return explain_gap(translator->layout, address, arena);
    return arena_printf(
        arena, "outside the file's sections, which range from 0x%" PRIx64 " to 0x%" PRIx64 "; %s",
        low, high,
        translator->has_load_address
            ? "check that --load-address is the start of this file's first mapping"
            : "if it is a run-time address, give --load-address");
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
    int length = query_quoted_length(query);
    struct module_symbol symbol;
    if (query.kind == QUERY_ADDRESS) {
        if (ISDIGIT(query.word[0]))
            return NULL;
        if (translator_find_symbol(translator, query, &symbol))
            return arena_printf(arena,
                                "read as the hexadecimal number 0x%" PRIx64 "; for the "
                                "symbol, write %.*s+0",
                                query.number, length, query.word);
        if (frames_have_line(&answer->frames) ||
            strspn(query.word, "0123456789abcdefABCDEF") == query.word_length)
            return NULL;
    } else if (query.kind == QUERY_FILE_ADDRESS) {
        if (answer->place.section || translator->layout->is_relocatable || request->in_process)
            return NULL;
        return "in none of the file's sections; after a lone +, give a link-time address, with 0x "
               "if it is hexadecimal";
    } else if (query.kind == QUERY_SYMBOL && request->has_address) {
        if (answer->place.section)
            return NULL;
        return translator_find_symbol(translator, query, &symbol) && !symbol.is_defined
                   ? "the symbol is not defined in this file; ask the library that defines it"
                   : "the offset leads outside the symbol's section; check that it is this build's";
    } else if (query.kind == QUERY_SYMBOL && !translator->module) {
        return "not an address; for a symbol, name its file with -e";
    } else if (query.kind == QUERY_SYMBOL && looks_like_symbol(query)) {
        return arena_printf(arena, "unknown symbol '%.*s'; %s", length, query.word,
                            module_has_all_symbols(translator->module)
                                ? "check the name with nm, or give a hexadecimal address"
                                : "the file is stripped, so use an unstripped build");
    }
    return "not an address; give a hexadecimal number or symbol+offset";
}

const char *explain_answer(const struct translator *translator, const struct request *request,
                           const struct answer *answer, struct arena *arena)
{
    const char *cause =
        request->line.text ? explain_text(translator, request, answer, arena) : NULL;
    if (cause)
        return cause;
    if (request->in_process && request->in_process->problem)
        return request->in_process->problem;
    if (answer->reason.kind == REASON_NO_SECTION && translator->file_offsets)
        return "no section is loaded from this offset; a debug file or an object cannot say, so "
               "use the binary that ran";
    if (answer->reason.kind == REASON_NO_SECTION && !request->in_process)
        return explain_outside(translator, request, arena);
    return explain_reason(&answer->reason, answer->place.section, arena);
}

bool explain_is_surprising(const struct translator *translator, const struct request *request,
                           const struct answer *answer)
{
    return !frames_have_line(&answer->frames) && request->line.text &&
           query_parse(request->line).kind != QUERY_MARKER &&
           request->address != translator->layout->address_mask;
}
