#include "resolve/bfd_resolver.h"

#include "base/arena.h"
#include "base/c_string.h"
#include "base/hash.h"
#include "base/layout.h"
#include "base/log.h"
#include "base/memory.h"
#include "base/vec.h"
#include "dwarf/scratch.h"
#include "object/libbfd.h"
#include "object/object.h"
#include "resolve/dwarf_source.h"

#include <stdbool.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

/* Finding the outermost frame keeps no others, so it can afford to walk further. */
enum { OUTERMOST_STEP_LIMIT = 1 << 20 };

struct bfd_resolver {
    struct source source;
    const struct object *binary;
    struct object *object;           /* the binary, or its debug file */
    const struct object *supplement; /* the dwz file, or NULL */
    bool hides_dwarf;
    struct source *dwarf;     /* or NULL */
    bool answers_for_symbols; /* Otherwise an answer without a line is left to our symbol table. */

    bool opened;
    bfd *bfd;
    asymbol **symbols;
    VEC(asection *) sections;

    /* libbfd reuses the memory of some strings at its next look-up, so answers hold copies. */
    struct string_set strings;
    struct arena arena;
};

/* We have already looked for debug files. libbfd would look in fewer places, check less, and block
 * on a FIFO. */
static void hide_links(const struct libbfd *libbfd, bfd *file)
{
    for (asection *section = file->sections; section; section = section->next)
        if (starts_with(section->name, ".gnu_debug") ||
            strcmp(section->name, ".note.gnu.build-id") == 0)
            libbfd->bfd_rename_section(section, "");
    file->build_id = NULL;
}

/* Where a file has DWARF, libbfd settles for a symbol's name before it tries the stabs. */
static void hide_dwarf(const struct libbfd *libbfd, bfd *file)
{
    for (asection *section = file->sections; section; section = section->next)
        if (starts_with(section->name, ".debug_") || starts_with(section->name, ".zdebug_"))
            libbfd->bfd_rename_section(section, "");
}

/* libbfd opens an unknown machine's ELF file, but then reads it without applying relocations. */
static bool can_relocate(const struct object *object)
{
    return !object->layout.is_elf || !object->dwarf_is_relocated ||
           object->libbfd->bfd_get_arch(object->bfd) != bfd_arch_unknown;
}

static void open_file(struct bfd_resolver *resolver)
{
    resolver->opened = true;
    if (!can_relocate(resolver->object)) {
        log_warning(
            resolver->object->damage.log,
            "%s: this build's libbfd cannot relocate for ELF machine %u, so it is not asked",
            resolver->object->path, resolver->object->layout.elf_machine);
        return;
    }
    resolver->bfd = object_reopen_bfd(resolver->object);
    if (!resolver->bfd)
        return;
    hide_links(resolver->object->libbfd, resolver->bfd);
    if (resolver->hides_dwarf)
        hide_dwarf(resolver->object->libbfd, resolver->bfd);
    long count;
    resolver->symbols = libbfd_read_symbols(resolver->object->libbfd, resolver->bfd, &count);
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
    const struct libbfd *libbfd = resolver->object->libbfd;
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

/* Stabs can name a function's file and give no line. Mixed with DWARF, they may be another's. */
static bool is_only_symbol(const struct bfd_resolver *resolver, const struct section *section,
                           const struct frame *frame)
{
    return frame->line == 0 && (resolver->hides_dwarf || !section->is_code);
}

static bool find(struct source *source, struct answer *answer, struct scratch_pool *scratch)
{
    struct bfd_resolver *resolver = (struct bfd_resolver *)source;
    const struct section *section =
        object_match_section(resolver->object, resolver->binary, answer->place.section);
    if (!section || (resolver->dwarf && section->is_code &&
                     !dwarf_source_claims(resolver->dwarf, answer->place, scratch)))
        return false;
    if (!resolver->opened)
        open_file(resolver);

    size_t index = object_section_index(resolver->object, section);
    struct frame frame = {0};
    if (index >= resolver->sections.count ||
        !find_nearest_line(resolver, resolver->sections.items[index], answer->place.offset,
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

static void close_source(struct source *source)
{
    struct bfd_resolver *resolver = (struct bfd_resolver *)source;
    if (resolver->bfd)
        resolver->object->libbfd->bfd_close(resolver->bfd);
    free(resolver->symbols);
    VEC_FREE(&resolver->sections);
    string_set_free(&resolver->strings);
    arena_free(&resolver->arena);
    free(resolver);
}

static struct bfd_resolver *create(const struct debug_info *info)
{
    static const struct source_methods methods = {.find = find, .close = close_source};
    struct bfd_resolver *resolver = memory_zeroed(1, sizeof *resolver);
    *resolver = (struct bfd_resolver){
        .source = {&methods},
        .binary = info->object,
        .object = info->dwarf_object ? info->dwarf_object : info->object,
    };
    return resolver;
}

struct source *bfd_resolver_open_for_other_formats(const struct debug_info *info)
{
    struct bfd_resolver *resolver = create(info);
    resolver->hides_dwarf = info->dwarf_object != NULL;
    resolver->answers_for_symbols = !info->object->layout.is_elf;
    return &resolver->source;
}

struct source *bfd_resolver_open_for_everything(const struct debug_info *info, struct source *dwarf)
{
    struct bfd_resolver *resolver = create(info);
    resolver->supplement = info->supplement.object;
    resolver->dwarf = info->has_other_format ? NULL : dwarf;
    resolver->answers_for_symbols = true;
    return &resolver->source;
}
