#include "object/saved_object.h"

#include "base/arena.h"
#include "index/file.h"
#include "index/saved_layout.h"
#include "machine/machine.h"
#include "object/code.h"
#include "object/contents.h"

void object_save_facts(struct object *object, struct symbols *symbols, struct index_writer *writer)
{
    struct saved_layout saved = {
        .layout = object->layout,
        .big_endian = object->big_endian,
        .has_dwarf = contents_exist(object, ".debug_info") || symbols_have_debug_file(symbols),
        .leading_char = object->leading_char,
    };
    saved_layout_write(&saved, writer);
    symbols_save(symbols, writer);
    code_save(object, symbols, writer);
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
    object->machine = machine_from_elf(saved.layout.elf_machine, saved.layout.elf_flags, 0);
    object->big_endian = saved.big_endian;
    object->is_index_of_dwarf = saved.has_dwarf;
    object->leading_char = saved.leading_char;
    return true;
}
