/* Opens an ELF file as an object. */
#include "base/arena.h"
#include "base/image.h"
#include "base/problem.h"
#include "base/vec.h"
#include "format/elf/file.h"
#include "format/elf/pointers.h"
#include "format/elf/relocation.h"
#include "format/elf/symbols.h"
#include "format/format.h"
#include "machine/machine.h"

#include <elf.h>
#include <link.h>
#include <string.h>
#include <sys/param.h>

/* This program's own header, at a symbol that the linker defines. */
extern const ElfW(Ehdr) own_header __asm__("__ehdr_start");

/* True for this program's own machine, word size and byte order. */
static bool is_native(const struct elf_file *elf)
{
    return elf->size >= sizeof own_header &&
           memcmp(elf->data, own_header.e_ident, EI_VERSION) == 0 &&
           elf->machine == own_header.e_machine;
}

/* libbfd refuses a file that has a processor-specific section of a type it does not know, such as
 * build attributes. We need none of those, so we present them as SHT_PROGBITS. */
static void hide_machine_sections(const struct bfd_file *file, uint8_t *copy, uint64_t offset,
                                  size_t size)
{
    elf_hide_machine_sections(elf_of(file->object), copy, offset, size);
}

static void read_segments(struct bfd_file *file, const struct elf_file *elf)
{
    segment_vec segments = {0};
    struct cursor table = elf_cursor(elf, elf->segments_offset);
    for (size_t i = 0; i < elf->segment_count && !table.failed; i++) {
        struct segment segment;
        if (elf_take_segment(elf, &table, &segment) == PT_LOAD && segment.size > 0)
            VEC_PUSH(&segments) = segment;
    }
    bfd_file_set_segments(file, &segments);

    /* The first segment need not be the lowest: an x86-64 kernel has a later one at address 0. */
    struct layout *layout = &file->object->layout;
    layout->has_load_base = layout->segment_count > 0;
    if (layout->has_load_base)
        layout->load_base = layout->segments[0].address & -(uint64_t)SMALLEST_PAGE_SIZE;
}

static bool has_sized_code(const struct layout *layout)
{
    for (size_t i = 0; i < layout->section_count; i++)
        if (layout->sections[i].is_code && layout->sections[i].size > 0)
            return true;
    return false;
}

/* Returns the distance to the next section or the segment's end, or 0 if a section is there. */
static uint64_t room_at(const struct layout *layout, uint64_t address)
{
    const struct segment *segment = layout_find_segment(layout, address);
    uint64_t room = segment ? segment->size - (address - segment->address) : 0;
    for (size_t i = 0; i < layout->section_count; i++) {
        const struct section *other = &layout->sections[i];
        if (other->is_allocated && other->address > address)
            room = MIN(room, other->address - address);
        else if (other->is_allocated && address - other->address < other->size)
            room = 0;
    }
    return room;
}

/* Dart's symbol files give the size 0 to the sections that they leave out, though their segments,
 * symbols and DWARF are whole. Of empty sections at one address, the last gets the size. */
static void restore_section_sizes(struct bfd_file *file)
{
    enum { SECTION_LIMIT = 256 }; /* The work is quadratic, and Dart writes about 16. */
    struct layout *layout = &file->object->layout;
    if (layout->section_count > SECTION_LIMIT || has_sized_code(layout))
        return;
    for (size_t i = layout->section_count; i-- > 0;) {
        struct section *section = &layout->sections[i];
        if (section->is_allocated && section->size == 0 &&
            !(file->sections[i]->flags & SEC_HAS_CONTENTS))
            section->size = room_at(layout, section->address);
    }
}

static enum open_result open_elf(struct object *object, const struct object_choice *choice,
                                 struct error *error)
{
    struct bfd_file *file = bfd_file_create(object, choice->target, sizeof(struct elf_object));
    struct elf_file *elf = &((struct elf_object *)file)->elf;
    if (!elf_parse(elf, object->image.data, object->image.size))
        return OPEN_OTHER_FORMAT;
    if (!bfd_file_recognise(file, is_native(elf), hide_machine_sections, error))
        return OPEN_FAILED;
    if (bfd_get_flavour(file->bfd) != bfd_target_elf_flavour) /* The user chose another target. */
        return OPEN_OTHER_FORMAT;

    file->relocate = elf_relocate;
    file->relocate_lazily = elf_relocate_lazily;
    file->machine_number = elf->machine;
    bfd_file_describe(file);
    object->machine = machine_from_elf(elf->machine, elf->flags, elf->os_abi);
    object->dwarf_is_readable = true;
    object->is_position_independent = bfd_get_file_flags(file->bfd) & DYNAMIC;
    object->linked_by_gold = bfd_file_find_section(object, ".note.gnu.gold-version") != NULL;
    object->layout.conventions = ELF_CONVENTIONS;
    object->layout.has_fixed_address = !object->is_position_independent;
    if (object->layout.is_relocatable) {
        elf_note_compact_relocations(object);
    } else {
        read_segments(file, elf);
        restore_section_sizes(file);
    }
    object_map_sections(object);
    return OPEN_DONE;
}

static bool has_magic(struct cursor start)
{
    return CURSOR_MATCH(&start, ELFMAG);
}

static bool may_start(const uint8_t *start, size_t size)
{
    struct elf_file elf;
    return elf_parse(&elf, start, size) && elf.type != ET_NONE && elf.type != ET_CORE;
}

static const char *peek_build_id(const struct image *image, struct arena *arena)
{
    struct elf_file elf;
    size_t count = elf_parse(&elf, image->data, image->size) ? elf_section_count(&elf) : 0;
    const char *text = NULL;
    for (size_t i = 1; i < count && !text; i++) {
        struct elf_section section = elf_section_at(&elf, i);
        if (section.type != SHT_NOTE)
            continue;
        struct cursor id = elf_find_build_id(section.contents, sizeof(Elf32_Word));
        text = build_id_text(id.at, cursor_left(&id), arena);
    }
    return text;
}

static const char *library_name(struct object *object)
{
    unsigned word_size = object->layout.address_mask == UINT32_MAX ? 4 : 8;
    struct cursor entries = object_read_section(object, ".dynamic");
    while (cursor_left(&entries) >= 2 * (size_t)word_size) {
        uint64_t tag = cursor_uint(&entries, word_size), value = cursor_uint(&entries, word_size);
        if (tag == DT_SONAME)
            return cursor_string_at(object_read_section(object, ".dynstr"), value);
    }
    return NULL;
}

const struct format elf_format = {
    BFD_FILE_METHODS,
    .has_magic = has_magic,
    .may_start = may_start,
    .open = open_elf,
    .peek_build_id = peek_build_id,
    .resolve_pointer = elf_resolve_pointer,
    .library_name = library_name,
    .go_sections = {".go.buildinfo", ".gopclntab"},
    .open_symbols = elf_open_symbols,
};
