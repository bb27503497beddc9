/* The bytes of sections: mapped where possible, otherwise inflated, joined or relocated. */
#include "base/arena.h"
#include "base/blob.h"
#include "base/c_string.h"
#include "base/cursor.h"
#include "base/image.h"
#include "base/layout.h"
#include "base/log.h"
#include "base/memory.h"
#include "base/sort.h"
#include "base/vec.h"
#include "compress/decoder.h"
#include "compress/inflater.h"
#include "format/bfd/file.h"
#include "format/bfd/libbfd.h"
#include "format/object.h"

#include <stdbool.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

enum { SECTION_NAME_LIMIT = 64 };

/* One of several sections that share a name and are concatenated. */
struct section_part {
    bool is_placed;
    struct blob *stored; /* NULL if it is unusable, or the only section with its name */
    uint64_t offset;
};

static bool has_wanted_bytes(const asection *section)
{
    /* These hold one type unit each. There can be thousands, and we need none. */
    bool is_split_type_unit =
        (section->flags & SEC_LINK_ONCE) && strstr(section->name, "debug_info.dwo");
    return (section->flags & SEC_HAS_CONTENTS) && section->size > 0 && !is_split_type_unit;
}

static void add_sections_named(const struct bfd_file *file, const char *name, keyed_vec *found)
{
    const struct libbfd *libbfd = file->libbfd;
    for (asection *section = libbfd->bfd_get_section_by_name(file->bfd, name); section;
         section = libbfd->bfd_get_next_section_by_name(NULL, section)) {
        if (has_wanted_bytes(section))
            VEC_PUSH(found) = (struct keyed){
                layout_section_index(&file->object->layout, bfd_section_userdata(section)), 0};
    }
}

/* Returns what follows .debug_ or .zdebug_, or NULL for another name. */
static const char *debug_suffix(const char *name)
{
    return starts_with(name, ".debug_") || starts_with(name, ".zdebug_") ? strchr(name, '_') + 1
                                                                         : NULL;
}

/* The keys are the indexes of the sections of that name that have bytes, in the file's order. */
static keyed_vec find_sections(const struct bfd_file *file, const char *name)
{
    keyed_vec found = {0};
    add_sections_named(file, name, &found);
    const char *suffix = debug_suffix(name);
    char other[SECTION_NAME_LIMIT];
    if (suffix && strlen(name) + sizeof "z" <= sizeof other) {
        stpcpy(stpcpy(other, name[1] == 'z' ? ".debug_" : ".zdebug_"), suffix);
        add_sections_named(file, other, &found);
    }
    sort_keyed(found.items, found.count);
    return found;
}

static struct blob *wrap_bytes(struct bfd_file *file, const uint8_t *data, size_t size)
{
    struct blob *blob = ARENA_NEW(&file->object->arena, struct blob);
    blob_init(blob, data, size);
    return blob;
}

static struct blob *unusable(struct bfd_file *file, const asection *section, const char *problem)
{
    damage_report(&file->object->damage, section->name, 0, problem);
    return NULL;
}

static struct blob *load_stored(struct bfd_file *file, asection *section)
{
    struct cursor bytes =
        cursor_part(image_cursor(&file->object->image), (uint64_t)section->filepos, section->size);
    if (bytes.failed)
        return unusable(file, section, "the section lies beyond the end of the file");

    int header_size;
    bfd_size_type size;
    unsigned alignment;
    enum compression_type type = ch_none;
    if (!debug_suffix(section->name) ||
        !file->libbfd->bfd_is_section_compressed_info(file->bfd, section, &header_size, &size,
                                                      &alignment, &type) ||
        (header_size == 0 && !inflater_has_gnu_header(bytes)))
        return wrap_bytes(file, bytes.at, cursor_left(&bytes));
    if (header_size < 0 || !cursor_skip(&bytes, header_size ? header_size : GNU_HEADER_SIZE))
        return unusable(file, section, "bad compression header");

    struct blob *blob = inflater_open(&(struct compressed_section){
        .name = section->name,
        .input = {type == ch_compress_zstd ? CODEC_ZSTD : CODEC_ZLIB, bytes.at,
                  .size = cursor_left(&bytes)},
        .declared_size = size,
        .image = &file->object->image,
        .damage = &file->object->damage,
        .bytes_left = &file->object->inflation_left,
    });
    if (blob)
        VEC_PUSH(&file->inflaters) = blob;
    return blob;
}

/* Returns NULL, and keeps no memory, unless all of the section can be read. */
static struct blob *load_whole(struct bfd_file *file, asection *section)
{
    struct blob *stored = load_stored(file, section);
    if (!stored || blob_whole(stored) == stored->size)
        return stored;
    inflater_close(file->inflaters.items[--file->inflaters.count]);
    return NULL;
}

static struct section_part *part_at(struct bfd_file *file, size_t index)
{
    if (!file->parts)
        file->parts = memory_zeroed(file->object->layout.section_count, sizeof *file->parts);
    return &file->parts[index];
}

/* Does what a linker would: lays the sections of one name end to end. Returns their total size. */
static size_t place_parts(struct bfd_file *file, keyed_vec sections)
{
    size_t total = 0;
    uint64_t room_in_file = file->object->image.size;
    for (size_t i = 0; i < sections.count; i++) {
        asection *section = file->sections[sections.items[i].key];
        struct section_part *part = part_at(file, (size_t)sections.items[i].key);
        if (!part->is_placed) {
            part->stored = section->size > room_in_file
                               ? unusable(file, section, "sections overlap or are cut short")
                               : load_whole(file, section);
            part->offset = total;
            part->is_placed = true;
        }
        total += part->stored ? part->stored->size : 0;
        room_in_file -= section->size > room_in_file ? 0 : section->size;
    }
    return total;
}

/* Code and data go where our layout has them. DWARF refers to its own sections by offset. */
uint64_t bfd_file_place_section(struct bfd_file *file, const struct section *section)
{
    size_t index = layout_section_index(&file->object->layout, section);
    struct section_part *part = part_at(file, index);
    asection *source = file->sections[index];
    if (!debug_suffix(section->name))
        return source->vma = section->is_allocated ? section->flat_address : 0;
    if (!part->is_placed && has_wanted_bytes(source)) {
        keyed_vec sections = find_sections(file, section->name);
        if (sections.count > 1)
            place_parts(file, sections);
        VEC_FREE(&sections);
    }
    part->is_placed = true;
    return source->vma = part->offset;
}

/* libbfd takes the sections' addresses from where bfd_file_place_section left them. */
bool bfd_file_relocate(struct bfd_file *file, asection *section, struct cursor stored,
                       uint8_t *output)
{
    if (file->libbfd->bfd_get_arch(file->bfd) == bfd_arch_unknown)
        return false;
    bfd_file_load_symbols(file);
    uint8_t *relocated = memory_resize(NULL, cursor_left(&stored), 1);

    /* Give libbfd the inflated bytes, as it refuses to inflate a highly compressed section
     * itself. */
    asection original = *section;
    section->contents = (bfd_byte *)stored.at;
    section->size = cursor_left(&stored);
    section->flags |= SEC_IN_MEMORY;
    bool done = file->libbfd->bfd_simple_get_relocated_section_contents(file->bfd, section,
                                                                        relocated, file->symbols);
    section->contents = original.contents;
    section->size = original.size;
    section->flags = original.flags;
    if (done)
        memcpy(output, relocated, cursor_left(&stored));
    else
        libbfd_check_memory(file->libbfd);
    free(relocated);
    return done;
}

static bool needs_relocation(const struct bfd_file *file, const asection *section)
{
    return file->relocate && file->object->layout.is_relocatable && (section->flags & SEC_RELOC);
}

/* Returns false if the copy is unusable. */
static bool copy_relocated(struct bfd_file *file, asection *section, struct blob *stored,
                           uint8_t *output)
{
    size_t size = blob_whole(stored);
    memcpy(output, stored->data, size);
    return !needs_relocation(file, section) ||
           file->relocate(file, section, cursor_make(stored->data, size, 0, false), output);
}

static struct blob *load_one(struct bfd_file *file, asection *section)
{
    struct blob *stored = load_stored(file, section);
    if (!stored || !needs_relocation(file, section))
        return stored;
    struct blob *lazy = file->relocate_lazily(file, section, stored);
    if (lazy)
        return lazy;
    size_t size = blob_whole(stored);
    uint8_t *copy = arena_alloc(&file->object->arena, size, 1);
    return copy_relocated(file, section, stored, copy) ? wrap_bytes(file, copy, size) : NULL;
}

static struct blob *load_joined(struct bfd_file *file, keyed_vec sections)
{
    size_t total = place_parts(file, sections);
    uint8_t *joined = arena_alloc(&file->object->arena, total, 1);
    for (size_t i = 0; i < sections.count; i++) {
        size_t index = (size_t)sections.items[i].key;
        const struct section_part *part = part_at(file, index);
        if (part->stored &&
            !copy_relocated(file, file->sections[index], part->stored, joined + part->offset))
            return NULL;
    }
    return wrap_bytes(file, joined, total);
}

bool bfd_file_has_section(const struct object *object, const char *name)
{
    const struct bfd_file *file = bfd_file_of(object);
    keyed_vec sections = find_sections(file, name);
    bool exists = sections.count > 0;
    VEC_FREE(&sections);
    return exists;
}

struct blob *bfd_file_load_section(struct object *object, const char *name)
{
    struct bfd_file *file = bfd_file_of(object);
    keyed_vec sections = find_sections(file, name);
    struct blob *blob = NULL;
    if (sections.count == 1)
        blob = load_one(file, file->sections[sections.items[0].key]);
    else if (sections.count > 1)
        blob = load_joined(file, sections);
    VEC_FREE(&sections);
    return blob;
}

struct cursor bfd_file_bytes_at(struct object *object, struct section_offset position)
{
    const asection *section =
        bfd_file_of(object)->sections[layout_section_index(&object->layout, position.section)];
    if (!(section->flags & SEC_HAS_CONTENTS))
        return cursor_make(NULL, 0, 0, false);
    struct cursor rest = cursor_make(object->image.data, object->image.size,
                                     (uint64_t)section->filepos, object->big_endian);
    struct cursor bytes = cursor_take(&rest, section->size);
    cursor_skip(&bytes, position.offset);
    return bytes;
}
