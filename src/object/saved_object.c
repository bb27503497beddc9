#include "object/saved_object.h"

#include "base/arena.h"
#include "index/file.h"
#include "index/saved_layout.h"

void object_save_facts(struct object *object, struct symbols *symbols, struct index_writer *writer)
{
    (void)symbols;
    saved_layout_write(
        &(struct saved_layout){object->layout, object->big_endian, object->leading_char}, writer);
}

bool object_restore_facts(struct object *object, struct error *error)
{
    object->index = ARENA_NEW(&object->arena, struct index_file);
    if (!index_file_open(object->index, object->image.data, object->image.size, &object->damage,
                         error))
        return false;
    struct saved_layout saved;
    if (!saved_layout_read(&saved, object->index, &object->arena))
        return index_refuse(object->index, error);
    object->layout = saved.layout;
    object->big_endian = saved.big_endian;
    object->leading_char = saved.leading_char;
    return true;
}
