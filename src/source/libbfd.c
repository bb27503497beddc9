#include "source/libbfd.h"

#include "base/arena.h"
#include "base/c_string.h"
#include "base/hash.h"
#include "base/layout.h"
#include "base/memory.h"
#include "base/sort.h"
#include "base/valid_length.h"
#include "base/vec.h"
#include "format/bfd/file.h"
#include "format/object.h"
#include "source/debug_info.h"
#include "source/dwarf/source.h"
#include "source/source.h"

#include <stdbool.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

/* The step limit for FRAMES_OUTERMOST, which stores only one frame and so can go deeper. */
enum { OUTERMOST_STEP_LIMIT = 1 << 20 };

struct bfd_resolver {
    struct source source;
    const struct object *binary;
    struct object *object;           /* the binary, or its debug file */
    const struct object *supplement; /* the dwz file, or NULL */
    bool hides_dwarf;
    const struct libbfd *libbfd;
    /* Our own DWARF source, if libbfd answers in its place. It still lists the rows, and its trie
     * spares libbfd from reading every unit for an address that is in none. */
    struct source *dwarf;
    bool trusts_trie;
    bool answers_for_symbols; /* Otherwise an answer without a line is left to our symbol table. */

    bool opened;
    bfd *bfd;
    asymbol **symbols;
    size_t symbol_count;
    VEC(asection *) sections;

    /* For find_file_range: the section being walked, and the source file of the current range. */
    const struct section *walked;
    address_vec file_starts;
    size_t starts_passed;
    bool has_file;
    const char *file;

    /* libbfd reuses the memory of some strings at its next look-up, so answers hold copies. */
    struct string_set strings;
    struct arena arena;
};

/* Stops libbfd from searching for debug files. We have already searched, and libbfd would look in
 * fewer places, check less, and block on a FIFO. */
static void hide_links(const struct libbfd *libbfd, bfd *file)
{
    for (asection *section = file->sections; section; section = section->next)
        if (starts_with(section->name, ".gnu_debug") ||
            strcmp(section->name, ".note.gnu.build-id") == 0)
            libbfd->bfd_rename_section(section, "");
    file->build_id = NULL;
}

/* Where a file has DWARF, libbfd falls back to a symbol's name without trying the stabs. */
static void hide_dwarf(const struct libbfd *libbfd, bfd *file)
{
    for (asection *section = file->sections; section; section = section->next)
        if (starts_with(section->name, ".debug_") || starts_with(section->name, ".zdebug_"))
            libbfd->bfd_rename_section(section, "");
}

static void open_file(struct bfd_resolver *resolver)
{
    resolver->opened = true;
    resolver->bfd = bfd_file_reopen(bfd_file_of(resolver->object));
    if (!resolver->bfd)
        return;
    hide_links(resolver->libbfd, resolver->bfd);
    if (resolver->hides_dwarf)
        hide_dwarf(resolver->libbfd, resolver->bfd);
    long count;
    resolver->symbols = libbfd_read_symbols(resolver->libbfd, resolver->bfd, &count);
    resolver->symbol_count = (size_t)MAX(count, 0);
    for (asection *section = resolver->bfd->sections; section; section = section->next)
        VEC_PUSH(&resolver->sections) = section;
}

void bfd_resolver_add_callers(bfd *file, struct frames *frames)
{
    size_t limit = frames->selection == FRAMES_OUTERMOST ? OUTERMOST_STEP_LIMIT : CALLER_LIMIT;
    for (size_t step = 0; step < limit; step++) {
        struct frame caller = {0};
        if (!bfd_find_inliner_info(file, &caller.file, &caller.function, &caller.line) ||
            !frames_add_caller(frames, caller))
            return;
    }
}

static bool find_nearest_line(struct bfd_resolver *resolver, asection *section, uint64_t offset,
                              struct frame *frame)
{
    const struct libbfd *libbfd = resolver->libbfd;
    libbfd->bfd_set_error(bfd_error_no_error);
    bool found =
        resolver->supplement
            ? bfd_find_nearest_line_with_alt(resolver->bfd, resolver->supplement->path, section,
                                             resolver->symbols, offset, &frame->file,
                                             &frame->function, &frame->line, &frame->discriminator)
            : bfd_find_nearest_line_discriminator(resolver->bfd, section, resolver->symbols, offset,
                                                  &frame->file, &frame->function, &frame->line,
                                                  &frame->discriminator);
    libbfd_check_memory(libbfd);
    return found;
}

static const char *keep_string(struct bfd_resolver *resolver, const char *text)
{
    return text ? string_set_intern(&resolver->strings, text, &resolver->arena) : NULL;
}

/* True if libbfd's answer says no more than our symbol table would. Stabs can name a function's
 * file and give no line, but in a binary that also has DWARF, that file may be another
 * function's. */
static bool is_only_symbol(const struct bfd_resolver *resolver, const struct section *section,
                           const struct frame *frame)
{
    return frame->line == 0 && (resolver->hides_dwarf || !section->is_code);
}

static bool find(struct source *source, struct answer *answer, size_t ticket)
{
    (void)ticket;
    struct bfd_resolver *resolver = (struct bfd_resolver *)source;
    const struct section *section =
        object_match_section(resolver->object, resolver->binary, answer->position.section);
    if (!section || (resolver->trusts_trie && section->is_code &&
                     !dwarf_source_claims(resolver->dwarf, answer->position)))
        return false;
    if (!resolver->opened)
        open_file(resolver);

    size_t index = layout_section_index(&resolver->object->layout, section);
    struct frame frame = {0};
    if (index >= resolver->sections.count ||
        !find_nearest_line(resolver, resolver->sections.items[index], answer->position.offset,
                           &frame) ||
        (is_only_symbol(resolver, section, &frame) && !resolver->answers_for_symbols))
        return false;
    struct frames *frames = &answer->frames;
    frames_start(frames, frame);
    bfd_resolver_add_callers(resolver->bfd, frames);
    for (size_t i = 0; i < frames->count; i++) {
        frames->items[i].function = keep_string(resolver, frames->items[i].function);
        frames->items[i].file = keep_string(resolver, frames->items[i].file);
        frames->details[i] = (struct function_details){0};
    }
    return true;
}

/* A COFF source file starts, in each section, at the first symbol that follows its name. */
static void list_file_starts(struct bfd_resolver *resolver, const struct section *section)
{
    const struct section *own = object_match_section(resolver->object, resolver->binary, section);
    size_t index = own ? layout_section_index(&resolver->object->layout, own) : SIZE_MAX;
    address_vec *starts = &resolver->file_starts;
    starts->count = 0;
    bool is_first = false;
    for (size_t i = 0; i < resolver->symbol_count && index < resolver->sections.count; i++) {
        const asymbol *symbol = resolver->symbols[i];
        is_first |= symbol->flags & BSF_FILE;
        if (is_first && symbol->section == resolver->sections.items[index]) {
            VEC_PUSH(starts) = symbol->value;
            is_first = false;
        }
    }
    VEC_SORT(starts, false);
}

/* Without COFF's own line numbers, libbfd knows only the source file. It reads all the symbols to
 * find that, so we ask it only once for each source file's range. */
static bool find_file_range(struct source *source, struct answer *answer, uint64_t *valid_length)
{
    struct bfd_resolver *resolver = (struct bfd_resolver *)source;
    struct section_offset position = answer->position;
    if (!resolver->opened)
        open_file(resolver);
    if (position.section != resolver->walked)
        list_file_starts(resolver, position.section);
    const address_vec *starts = &resolver->file_starts;
    size_t passed = count_up_to(starts->items, starts->count, position.offset);
    valid_length_stop_at_next(valid_length, position.offset, starts->items, starts->count);
    if (position.section != resolver->walked || passed != resolver->starts_passed) {
        resolver->has_file = find(source, answer, NO_TICKET);
        resolver->file = resolver->has_file ? answer->frames.items[0].file : NULL;
    }
    resolver->walked = position.section;
    resolver->starts_passed = passed;
    if (resolver->has_file) {
        frames_start(&answer->frames, (struct frame){.file = resolver->file});
        answer->frames.details[0] = (struct function_details){0};
    }
    return resolver->has_file;
}

static bool knows_only_files(const struct object *object)
{
    const bfd *file = bfd_file_of(object)->bfd;
    for (const asection *section = file->sections; section; section = section->next)
        if (section->lineno_count > 0)
            return false;
    return bfd_get_flavour(file) == bfd_target_coff_flavour && object->dwarf_is_readable &&
           !object_has_section(object, ".stab");
}

static void close_source(struct source *source)
{
    struct bfd_resolver *resolver = (struct bfd_resolver *)source;
    if (resolver->bfd)
        resolver->libbfd->bfd_close(resolver->bfd);
    if (resolver->dwarf)
        resolver->dwarf->methods->close(resolver->dwarf);
    free(resolver->symbols);
    VEC_FREE(&resolver->sections);
    VEC_FREE(&resolver->file_starts);
    string_set_free(&resolver->strings);
    arena_free(&resolver->arena);
    free(resolver);
}

static struct reason visit_rows(struct source *source, position_visitor *visit, void *context)
{
    struct source *dwarf = ((struct bfd_resolver *)source)->dwarf;
    return dwarf->methods->export.visit_rows(dwarf, visit, context);
}

struct source *libbfd_source_open(struct debug_info *info)
{
    static const struct source_methods methods = {
        .lookup = {.find = find},
        .close = close_source,
    };
    static const struct source_methods with_ranges = {
        .lookup = {.find = find},
        .export = {.find_range = find_file_range},
        .close = close_source,
    };
    static const struct source_methods with_rows = {
        .lookup = {.find = find},
        .export = {.visit_rows = visit_rows},
        .close = close_source,
    };
    bool answers_all = info->settings->always_use_bfd;
    struct object *object = info->dwarf_object ? info->dwarf_object : info->object;
    if ((!answers_all && !info->needs_libbfd) || !bfd_file_of(object))
        return NULL;

    struct bfd_resolver *resolver = memory_zeroed(1, sizeof *resolver);
    resolver->binary = info->object;
    resolver->object = object;
    resolver->libbfd = bfd_file_of(object)->libbfd;
    resolver->hides_dwarf = !answers_all && info->dwarf_object;
    resolver->answers_for_symbols =
        answers_all || info->object->layout.conventions.libbfd_names_code;
    if (answers_all && info->dwarf_object) {
        resolver->supplement = info->supplement.object;
        resolver->dwarf = dwarf_source_create(info);
        resolver->trusts_trie = !info->needs_libbfd;
    }
    resolver->source.methods = resolver->dwarf ? &with_rows : &methods;
    if (!answers_all && knows_only_files(object))
        resolver->source.methods = &with_ranges;
    return &resolver->source;
}
