#include "format/stored.h"

#include "base/arena.h"
#include "base/log.h"
#include "compress/decoder.h"
#include "compress/inflater.h"
#include "format/format.h"

#include <stdint.h>

void *stored_file_create(struct object *object, size_t size)
{
    return object->state = arena_alloc(&object->arena, 1, size);
}

void stored_file_add_section(struct stored_file *file, struct section section,
                             struct cursor contents)
{
    VEC_PUSH(&file->sections) = section;
    VEC_PUSH(&file->contents) = contents;
}

void stored_file_finish(struct object *object)
{
    const struct stored_file *file = object->state;
    object->layout.sections = file->sections.items;
    object->layout.section_count = file->sections.count;
    object->layout.segments = file->segments.items;
    object->layout.segment_count = file->segments.count;
    object_map_sections(object);
}

void stored_file_close(struct object *object)
{
    struct stored_file *file = object->state;
    for (size_t i = 0; i < file->inflaters.count; i++)
        inflater_close(file->inflaters.items[i]);
    VEC_FREE(&file->inflaters);
    VEC_FREE(&file->segments);
    VEC_FREE(&file->contents);
    VEC_FREE(&file->sections);
}

/* Returns NULL if the section is absent or empty. The cursor has failed if its bytes lie outside
 * the file. */
static const struct cursor *find_contents(const struct object *object, const char *name)
{
    const struct stored_file *file = object->state;
    const struct section *section = layout_find_section(&object->layout, name);
    if (!section)
        return NULL;
    const struct cursor *contents =
        &file->contents.items[layout_section_index(&object->layout, section)];
    return contents->failed || cursor_left(contents) > 0 ? contents : NULL;
}

bool stored_file_has_section(const struct object *object, const char *name)
{
    return find_contents(object, name) != NULL;
}

static struct blob *open_compressed(struct object *object, const char *name, struct cursor bytes)
{
    struct stored_file *file = object->state;
    bytes.big_endian = true;
    uint64_t size = cursor_peek(bytes, GNU_HEADER_SIZE - sizeof size, sizeof size);
    cursor_skip(&bytes, GNU_HEADER_SIZE);
    struct blob *blob = inflater_open(&(struct compressed_section){
        .name = arena_copy_string(&object->arena, name),
        .input = {CODEC_ZLIB, bytes.at, .size = cursor_left(&bytes)},
        .declared_size = size,
        .image = &object->image,
        .damage = &object->damage,
        .bytes_left = &object->inflation_left,
    });
    if (blob)
        VEC_PUSH(&file->inflaters) = blob;
    return blob;
}

struct blob *stored_file_load_section(struct object *object, const char *name)
{
    const struct cursor *contents = find_contents(object, name);
    if (!contents)
        return NULL;
    if (contents->failed) {
        damage_report(&object->damage, name, 0, "the section lies beyond the end of the file");
        return NULL;
    }
    if (inflater_has_gnu_header(*contents))
        return open_compressed(object, name, *contents);
    struct blob *blob = ARENA_NEW(&object->arena, struct blob);
    blob_init(blob, contents->at, cursor_left(contents));
    return blob;
}

struct cursor stored_file_bytes_at(struct object *object, struct section_offset position)
{
    const struct stored_file *file = object->state;
    struct cursor bytes =
        file->contents.items[layout_section_index(&object->layout, position.section)];
    cursor_skip(&bytes, position.offset);
    return bytes;
}
