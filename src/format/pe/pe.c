/* PE images and COFF objects. libbfd reads those that have symbols or DWARF. An image with only a
 * PDB needs just its headers read, so it opens for any machine, even in our static build. */
#include "base/arena.h"
#include "base/cursor.h"
#include "base/image.h"
#include "base/layout.h"
#include "base/problem.h"
#include "format/bfd/file.h"
#include "format/format.h"
#include "format/object.h"
#include "format/pe/headers.h"
#include "format/stored.h"
#include "machine/machine.h"

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <sys/param.h>

static bool has_magic(struct cursor start)
{
    return CURSOR_MATCH(&start, "MZ");
}

static bool may_start(const uint8_t *start, size_t size)
{
    struct pe_headers headers;
    return pe_read_headers(cursor_make(start, size, 0, false), &headers);
}

static const char *peek_build_id(const struct image *image, struct arena *arena)
{
    struct pe_headers headers;
    struct layout layout = {0};
    pe_read_headers(image_cursor(image), &headers);
    pe_set_build_id(&headers, &layout, arena);
    return build_id_text(layout.build_id, layout.build_id_size, arena);
}

static void describe_debug_link(struct object *object, struct debug_link *link)
{
    struct pe_headers headers;
    pe_read_headers(image_cursor(&object->image), &headers);
    if (headers.pdb_name && !link->name) {
        link->kind = LINK_TO_PDB;
        link->name = headers.pdb_name;
    }
}

static void open_by_headers(struct object *object, const struct pe_headers *headers)
{
    static const struct format format = {STORED_FILE_METHODS,
                                         .describe_debug_link = describe_debug_link};
    struct cursor file = image_cursor(&object->image);
    object->format = &format;
    stored_file_create(object, sizeof(struct stored_file));
    pe_describe(object, headers, &file);
}

/* libbfd gives a section the size of its bytes in the file, which can be less than its size in
 * memory: a debug file may keep no bytes, and Microsoft's linker ends .data with zeroed variables
 * that it does not store. */
static void correct_sizes(struct bfd_file *file, const struct pe_headers *headers)
{
    struct layout *layout = &file->object->layout;
    for (size_t i = 0; i < layout->section_count; i++) {
        struct section *section = &layout->sections[i];
        if (section->is_allocated && (section->size == 0 || headers->pdb_name))
            section->size = MAX(
                section->size, pe_virtual_size(headers, (unsigned)file->sections[i]->target_index));
    }
}

static enum open_result open_pe(struct object *object, const struct object_choice *choice,
                                struct error *error)
{
    struct pe_headers headers;
    struct cursor bytes = image_cursor(&object->image);
    bool is_image =
        pe_read_headers(has_magic(bytes) ? bytes : cursor_make(NULL, 0, 0, false), &headers);
    if (pe_leaves_all_to_pdb(&headers) && !choice->target) {
        open_by_headers(object, &headers);
        return OPEN_DONE;
    }

    struct bfd_file *file = bfd_file_create(object, choice->target, sizeof *file);
    if (!bfd_file_recognise(file, false, NULL, error))
        return OPEN_FAILED;
    /* Recognising a file can mean reading all of it, so libbfd's other formats are opened here
     * too. */
    if (bfd_get_flavour(file->bfd) != bfd_target_coff_flavour) {
        bfd_file_open_as_other(file);
        return OPEN_DONE;
    }

    bfd_file_describe(file);
    struct layout *layout = &object->layout;
    layout->conventions = pe_conventions;
    layout->conventions.has_windows_paths = headers.pdb_name != NULL;
    object->machine = machine_from_pe(headers.machine);
    object->dwarf_is_readable = !layout->is_relocatable;
    pe_set_build_id(&headers, layout, &object->arena);
    correct_sizes(file, &headers);
    object_map_sections(object);
    bfd_file_segments_from_sections(file);
    if (is_image && !layout->is_relocatable) {
        layout->load_base = headers.image_base;
        layout->has_load_base = true;
    }
    return OPEN_DONE;
}

const struct format pe_format = {BFD_FILE_METHODS,
                                 .has_magic = has_magic,
                                 .may_start = may_start,
                                 .open = open_pe,
                                 .peek_build_id = peek_build_id,
                                 .describe_debug_link = describe_debug_link,
                                 .open_symbols = bfd_file_open_symbols};
