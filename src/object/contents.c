#include "object/contents.h"

#include "base/arena.h"
#include "base/damage.h"
#include "base/vec.h"
#include "object/decoder.h"
#include "object/inflater.h"
#include "object/libbfd.h"

#include <stddef.h>
#include <stdint.h>
#include <stdio.h>
#include <string.h>

enum { GNU_HEADER_SIZE = 12, SECTION_NAME_LIMIT = 64 };

static asection *first_section(const struct object *object, const char *name)
{
    asection *section = object->libbfd->bfd_get_section_by_name(object->bfd, name);
    if (!section && startswith(name, ".debug_")) {
        char old_style[SECTION_NAME_LIMIT];
        snprintf(old_style, sizeof old_style, ".z%s", name + 1);
        section = object->libbfd->bfd_get_section_by_name(object->bfd, old_style);
    }
    return section && (section->flags & SEC_HAS_CONTENTS) ? section : NULL;
}

static struct blob *wrap_bytes(struct object *object, const uint8_t *data, size_t size)
{
    struct blob *blob = ARENA_NEW(&object->arena, struct blob);
    blob_init(blob, data, size);
    return blob;
}

static struct blob *unusable(struct object *object, const asection *section, const char *problem)
{
    damage_report(&object->damage, section->name, 0, problem);
    return NULL;
}

static struct blob *load_stored(struct object *object, asection *section)
{
    struct cursor file =
        cursor_make(object->image.data, object->image.size, (uint64_t)section->filepos, false);
    struct cursor bytes = cursor_take(&file, section->size);
    if (bytes.failed)
        return unusable(object, section, "the section lies beyond the end of the file");

    int header_size;
    bfd_size_type size;
    unsigned alignment;
    enum compression_type type = ch_none;
    if (!(section->flags & SEC_DEBUGGING) ||
        !object->libbfd->bfd_is_section_compressed_info(object->bfd, section, &header_size, &size,
                                                        &alignment, &type))
        return wrap_bytes(object, bytes.at, cursor_left(&bytes));
    if (header_size < 0 || !cursor_skip(&bytes, header_size ? header_size : GNU_HEADER_SIZE))
        return unusable(object, section, "bad compression header");

    struct blob *blob = inflater_open(&(struct compressed_section){
        .name = section->name,
        .input = {type == ch_compress_zstd ? CODEC_ZSTD : CODEC_ZLIB, bytes.at,
                  cursor_left(&bytes)},
        .declared_size = size,
        .image = &object->image,
        .damage = &object->damage,
    });
    if (blob)
        VEC_PUSH(&object->inflaters) = blob;
    return blob;
}

/* Relocation adds each symbol's section address, so that is where our layout takes effect. */
static void apply_layout(const struct object *object)
{
    for (size_t i = 0; i < object->layout.section_count; i++)
        if (object->layout.sections[i].is_allocated)
            object->bfd_sections[i]->vma = object->layout.sections[i].linear;
}

static bool relocate(struct object *object, asection *section, const struct blob *stored,
                     uint8_t *output)
{
    if (object->libbfd->bfd_get_arch(object->bfd) == bfd_arch_unknown)
        return unusable(object, section, "cannot relocate: libbfd does not know this machine");
    object_load_bfd_symbols(object);

    /* Lend BFD the inflated bytes; by itself it refuses sections that compressed well. */
    asection original = *section;
    section->contents = (bfd_byte *)stored->data;
    section->size = stored->size;
    section->flags |= SEC_IN_MEMORY;
    bool relocated = object->libbfd->bfd_simple_get_relocated_section_contents(
        object->bfd, section, output, object->bfd_symbols);
    section->contents = original.contents;
    section->size = original.size;
    section->flags = original.flags;
    if (relocated)
        return true;
    libbfd_check_memory(object->libbfd);
    const char *cause = object->libbfd->bfd_errmsg(object->libbfd->bfd_get_error());
    return unusable(object, section, arena_printf(&object->arena, "cannot relocate: %s", cause));
}

static bool needs_relocation(const struct object *object, const asection *section)
{
    return object->layout.is_relocatable && (section->flags & SEC_RELOC);
}

/* One of the sections that share a name. */
struct part {
    asection *section;
    struct blob *stored;
    size_t offset;
};

/* Does what a linker would: places the sections of one name end to end, then relocates them. */
static struct blob *link_sections(struct object *object, asection *first)
{
    VEC(struct part) parts = {0};
    size_t total = 0;
    uint64_t room_in_file = object->image.size;
    for (asection *section = first; section;
         section = object->libbfd->bfd_get_next_section_by_name(NULL, section)) {
        /* These hold one type unit each. There can be thousands, and we need none. */
        if (section->flags & SEC_LINK_ONCE)
            continue;
        struct blob *stored = section->size > room_in_file
                                  ? unusable(object, section, "sections overlap or are cut short")
                                  : load_stored(object, section);
        if (!stored || blob_whole(stored) != stored->size)
            break;
        VEC_PUSH(&parts) = (struct part){section, stored, total};
        section->vma = total;
        total += stored->size;
        room_in_file -= section->size;
    }

    apply_layout(object);
    uint8_t *linked = arena_alloc(&object->arena, total, 1);
    bool is_usable = true;
    for (size_t i = 0; is_usable && i < parts.count; i++) {
        struct part part = parts.items[i];
        if (needs_relocation(object, part.section))
            is_usable = relocate(object, part.section, part.stored, linked + part.offset);
        else
            memcpy(linked + part.offset, part.stored->data, part.stored->size);
    }
    VEC_FREE(&parts);
    return is_usable ? wrap_bytes(object, linked, total) : NULL;
}

bool contents_exist(const struct object *object, const char *name)
{
    const asection *section = first_section(object, name);
    return section && section->size > 0;
}

struct blob *contents_load(struct object *object, const char *name)
{
    asection *section = first_section(object, name);
    if (!section)
        return NULL;
    if (needs_relocation(object, section) ||
        object->libbfd->bfd_get_next_section_by_name(NULL, section))
        return link_sections(object, section);
    return load_stored(object, section);
}

struct cursor contents_cursor(struct object *object, const char *name)
{
    struct blob *blob = contents_load(object, name);
    return cursor_make(blob ? blob->data : NULL, blob ? blob_whole(blob) : 0, 0,
                       object->big_endian);
}
