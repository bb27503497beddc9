#include "object/contents.h"

#include "base/arena.h"
#include "base/c_string.h"
#include "base/log.h"
#include "base/memory.h"
#include "base/sort.h"
#include "base/vec.h"
#include "compress/decoder.h"
#include "compress/inflater.h"
#include "object/libbfd.h"
#include "object/relocation.h"

#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { GNU_HEADER_SIZE = 12, SECTION_NAME_LIMIT = 64 };

/* A section, as one of those that share a name and are laid end to end. */
struct section_part {
    bool is_placed;
    struct blob *stored; /* NULL if it is unusable, or the only one of its name */
    uint64_t offset;
};

static bool has_wanted_bytes(const asection *section)
{
    /* These hold one type unit each. There can be thousands, and we need none. */
    bool is_split_type_unit =
        (section->flags & SEC_LINK_ONCE) && strstr(section->name, "debug_info.dwo");
    return (section->flags & SEC_HAS_CONTENTS) && section->size > 0 && !is_split_type_unit;
}

static void add_sections_named(const struct object *object, const char *name, keyed_vec *found)
{
    const struct libbfd *libbfd = object->libbfd;
    for (asection *section = libbfd->bfd_get_section_by_name(object->bfd, name); section;
         section = libbfd->bfd_get_next_section_by_name(NULL, section)) {
        if (has_wanted_bytes(section))
            VEC_PUSH(found) =
                (struct keyed){object_section_index(object, bfd_section_userdata(section)), 0};
    }
}

/* Returns what follows .debug_ or .zdebug_, or NULL for another name. */
static const char *debug_suffix(const char *name)
{
    return starts_with(name, ".debug_") || starts_with(name, ".zdebug_") ? strchr(name, '_') + 1
                                                                         : NULL;
}

/* The keys are the indexes of the sections of that name that have bytes, in the file's order. */
static keyed_vec find_sections(const struct object *object, const char *name)
{
    if (object->index)
        return (keyed_vec){0};
    keyed_vec found = {0};
    add_sections_named(object, name, &found);
    const char *suffix = debug_suffix(name);
    char other[SECTION_NAME_LIMIT];
    if (suffix && snprintf(other, sizeof other, name[1] == 'z' ? ".debug_%s" : ".zdebug_%s",
                           suffix) < SECTION_NAME_LIMIT)
        add_sections_named(object, other, &found);
    sort_keyed(found.items, found.count);
    return found;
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

/* GNU's old header is "ZLIB" and a big-endian size. libbfd looks only at the word, with which a
 * table of strings can start too. No string table goes on with a run of zeros. */
static bool has_gnu_header(struct cursor bytes)
{
    static const char start[] = {'Z', 'L', 'I', 'B', 0, 0, 0};
    return cursor_left(&bytes) > GNU_HEADER_SIZE && memcmp(bytes.at, start, sizeof start) == 0;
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
    if (!debug_suffix(section->name) ||
        !object->libbfd->bfd_is_section_compressed_info(object->bfd, section, &header_size, &size,
                                                        &alignment, &type) ||
        (header_size == 0 && !has_gnu_header(bytes)))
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

/* Returns NULL, and keeps no memory, unless all of the section can be read. */
static struct blob *load_whole(struct object *object, asection *section)
{
    struct blob *stored = load_stored(object, section);
    if (!stored || blob_whole(stored) == stored->size)
        return stored;
    inflater_close(object->inflaters.items[--object->inflaters.count]);
    return NULL;
}

static struct section_part *part_at(struct object *object, size_t index)
{
    if (!object->parts)
        object->parts = memory_zeroed(object->layout.section_count, sizeof *object->parts);
    return &object->parts[index];
}

/* Does what a linker would: lays the sections of one name end to end. Returns their total size. */
static size_t place_parts(struct object *object, keyed_vec sections)
{
    size_t total = 0;
    uint64_t room_in_file = object->image.size;
    for (size_t i = 0; i < sections.count; i++) {
        asection *section = object->bfd_sections[sections.items[i].key];
        struct section_part *part = part_at(object, (size_t)sections.items[i].key);
        if (!part->is_placed) {
            part->stored = section->size > room_in_file
                               ? unusable(object, section, "sections overlap or are cut short")
                               : load_whole(object, section);
            part->offset = total;
            part->is_placed = true;
        }
        total += part->stored ? part->stored->size : 0;
        room_in_file -= section->size > room_in_file ? 0 : section->size;
    }
    return total;
}

/* Code and data go where our layout has them. DWARF refers to its own sections by offset. */
static uint64_t place_section(struct object *object, const struct section *section)
{
    size_t index = object_section_index(object, section);
    struct section_part *part = part_at(object, index);
    asection *source = object->bfd_sections[index];
    if (!debug_suffix(section->name))
        return source->vma = section->is_allocated ? section->linear : 0;
    if (!part->is_placed && has_wanted_bytes(source)) {
        keyed_vec sections = find_sections(object, section->name);
        if (sections.count > 1)
            place_parts(object, sections);
        VEC_FREE(&sections);
    }
    part->is_placed = true;
    return source->vma = part->offset;
}

/* libbfd takes the sections' addresses from where place_section left them. */
static bool relocate_by_libbfd(struct object *object, asection *section, struct cursor stored,
                               uint8_t *output)
{
    if (object->libbfd->bfd_get_arch(object->bfd) == bfd_arch_unknown)
        return false;
    object_load_bfd_symbols(object);
    uint8_t *relocated = memory_resize(NULL, cursor_left(&stored), 1);

    /* Lend BFD the inflated bytes; by itself it refuses sections that compressed well. */
    asection original = *section;
    section->contents = (bfd_byte *)stored.at;
    section->size = cursor_left(&stored);
    section->flags |= SEC_IN_MEMORY;
    bool done = object->libbfd->bfd_simple_get_relocated_section_contents(
        object->bfd, section, relocated, object->bfd_symbols);
    section->contents = original.contents;
    section->size = original.size;
    section->flags = original.flags;
    if (done)
        memcpy(output, relocated, cursor_left(&stored));
    else
        libbfd_check_memory(object->libbfd);
    free(relocated);
    return done;
}

static bool needs_relocation(const struct object *object, const asection *section)
{
    return object->layout.is_relocatable && object->layout.is_elf && (section->flags & SEC_RELOC);
}

/* Copies a section and relocates it. libbfd is asked only if a type is unknown to us. Returns false
 * if nothing could be relocated. */
static bool copy_relocated(struct object *object, asection *section, struct blob *stored,
                           uint8_t *output)
{
    size_t size = blob_whole(stored);
    memcpy(output, stored->data, size);
    if (!needs_relocation(object, section))
        return true;
    const struct section *own = bfd_section_userdata(section);
    place_section(object, own);
    struct relocation_result result = relocation_apply(object, own, output, size, place_section);
    if (!result.problem ||
        (result.has_unknown_type &&
         relocate_by_libbfd(object, section, cursor_make(stored->data, size, 0, false), output)))
        return true;

    bool is_usable = object->machine->relocation_count > 0;
    if (!is_usable && object->libbfd->bfd_get_arch(object->bfd) == bfd_arch_unknown)
        result.problem = arena_printf(&object->arena, "ELF machine %u is not supported",
                                      object->layout.elf_machine);
    damage_report(&object->damage, section->name, result.offset,
                  arena_printf(&object->arena, "cannot relocate: %s", result.problem));
    return is_usable;
}

static struct blob *load_one(struct object *object, asection *section)
{
    struct blob *stored = load_stored(object, section);
    if (!stored || !needs_relocation(object, section))
        return stored;
    size_t size = blob_whole(stored);
    uint8_t *copy = arena_alloc(&object->arena, size, 1);
    return copy_relocated(object, section, stored, copy) ? wrap_bytes(object, copy, size) : NULL;
}

static struct blob *load_joined(struct object *object, keyed_vec sections)
{
    size_t total = place_parts(object, sections);
    uint8_t *joined = arena_alloc(&object->arena, total, 1);
    for (size_t i = 0; i < sections.count; i++) {
        size_t index = (size_t)sections.items[i].key;
        const struct section_part *part = part_at(object, index);
        if (part->stored && !copy_relocated(object, object->bfd_sections[index], part->stored,
                                            joined + part->offset))
            return NULL;
    }
    return wrap_bytes(object, joined, total);
}

bool contents_exist(const struct object *object, const char *name)
{
    keyed_vec sections = find_sections(object, name);
    bool exists = sections.count > 0;
    VEC_FREE(&sections);
    return exists;
}

struct blob *contents_load(struct object *object, const char *name)
{
    keyed_vec sections = find_sections(object, name);
    struct blob *blob = NULL;
    if (sections.count == 1)
        blob = load_one(object, object->bfd_sections[sections.items[0].key]);
    else if (sections.count > 1)
        blob = load_joined(object, sections);
    VEC_FREE(&sections);
    return blob;
}

struct cursor contents_cursor(struct object *object, const char *name)
{
    struct blob *blob = contents_load(object, name);
    return cursor_make(blob ? blob->data : NULL, blob ? blob_whole(blob) : 0, 0,
                       object->big_endian);
}

struct cursor contents_at(const struct object *object, struct place place)
{
    const asection *section =
        place.section && !object->index
            ? object->bfd_sections[object_section_index(object, place.section)]
            : NULL;
    if (!section || !(section->flags & SEC_HAS_CONTENTS))
        return cursor_make(NULL, 0, 0, false);
    struct cursor file = cursor_make(object->image.data, object->image.size,
                                     (uint64_t)section->filepos, object->big_endian);
    struct cursor bytes = cursor_take(&file, section->size);
    cursor_skip(&bytes, place.offset);
    return bytes;
}
