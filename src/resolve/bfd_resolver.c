#include "resolve/bfd_resolver.h"

#include "object/libbfd.h"

/* Finding the outermost frame keeps no others, so it can afford to walk further. */
enum { OUTERMOST_STEP_LIMIT = 1 << 20 };

/* We have already looked for debug files. libbfd would look in fewer places, check less, and block
 * on a FIFO. */
static void hide_links(const struct libbfd *libbfd, bfd *file)
{
    for (asection *section = file->sections; section; section = section->next)
        if (startswith(section->name, ".gnu_debug") ||
            strcmp(section->name, ".note.gnu.build-id") == 0)
            libbfd->bfd_rename_section(section, "");
    file->build_id = NULL;
}

static void open_file(struct bfd_resolver *resolver)
{
    resolver->opened = true;
    resolver->bfd = object_reopen_bfd(resolver->object);
    if (!resolver->bfd)
        return;
    hide_links(resolver->object->libbfd, resolver->bfd);
    long count;
    bool is_dynamic;
    resolver->symbols =
        libbfd_read_symbols(resolver->object->libbfd, resolver->bfd, &count, &is_dynamic);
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

void bfd_resolver_find(struct bfd_resolver *resolver, const struct section *section,
                       uint64_t offset, struct frames *frames)
{
    if (!resolver->opened)
        open_file(resolver);
    frames->count = 0;
    size_t index = section->bfd_section->index;
    if (index >= resolver->sections.count)
        return;

    struct frame frame = {0};
    resolver->object->libbfd->bfd_set_error(bfd_error_no_error);
    asection *own = resolver->sections.items[index];
    bool found = resolver->supplement
                     ? bfd_find_nearest_line_with_alt(
                           resolver->bfd, resolver->supplement->path, own, resolver->symbols,
                           offset, &frame.file, &frame.function, &frame.line, &frame.discriminator)
                     : bfd_find_nearest_line_discriminator(resolver->bfd, own, resolver->symbols,
                                                           offset, &frame.file, &frame.function,
                                                           &frame.line, &frame.discriminator);
    libbfd_check_memory(resolver->object->libbfd);
    if (!found)
        return;
    frames->items[frames->count++] = frame;
    bfd_resolver_add_callers(resolver->bfd, frames);
}

void bfd_resolver_close(struct bfd_resolver *resolver)
{
    if (resolver->bfd)
        resolver->object->libbfd->bfd_close(resolver->bfd);
    free(resolver->symbols);
    VEC_FREE(&resolver->sections);
}
