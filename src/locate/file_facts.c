#include "locate/file_facts.h"

#include "base/compiler.h"
#include "base/cursor.h"
#include "base/error.h"
#include "base/layout.h"
#include "object/contents.h"
#include "object/elf.h"
#include "object/image.h"
#include "object/object.h"

#include <elf.h>
#include <fcntl.h>
#include <isa-l/crc.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

/* A real file has its build ID among its first few notes. */
enum { NOTE_ALIGNMENT = 4, NOTE_LIMIT = 64 };

const char *build_id_text(const uint8_t *id, size_t size, struct arena *arena)
{
    if (size == 0 || size > BUILD_ID_SIZE_LIMIT)
        return NULL;
    char *text = arena_alloc(arena, 2 * size + 1, 1);
    for (size_t i = 0; i < size; i++)
        snprintf(text + 2 * i, 3, "%02x", id[i]);
    return text;
}

static void describe_code(const struct object *object, struct file_facts *facts)
{
    size_t budget = object->image.size; /* Sections can overlap. */
    for (size_t i = 0; i < object->layout.section_count; i++) {
        const struct section *section = &object->layout.sections[i];
        if (!section->is_code)
            continue;
        struct cursor code = contents_at(object, (struct place){section, 0});
        size_t size = cursor_left(&code);
        facts->has_code |= size > 0;
        if (facts->build_id || size > budget)
            continue;
        budget -= size;
        const uint64_t extent[] = {section->address, section->size};
        facts->layout_crc =
            crc32_gzip_refl(facts->layout_crc, (const uint8_t *)extent, sizeof extent);
        facts->code_crc = crc32_gzip_refl(facts->code_crc, code.at, size);
    }
}

struct file_facts file_facts_read(const char *path, const struct log_sink *log, struct arena *arena)
{
    struct error error;
    struct object *object = object_open(path, NULL, log, &error);
    if (!object) {
        log_detail(log, "search: tried %s", error.message);
        return (struct file_facts){0};
    }
    const struct layout *layout = &object->layout;
    struct file_facts facts = {
        .is_binary = true,
        .has_dwarf = contents_exist(object, ".debug_info"),
        .has_symbols = layout->is_elf && elf_find_section(object, SHT_SYMTAB),
        .has_debuglink = contents_exist(object, ".gnu_debuglink"),
        .device = object->image.device,
        .inode = object->image.inode,
        .build_id = build_id_text(layout->build_id, layout->build_id_size, arena),
    };
    describe_code(object, &facts);
    object_close(object);
    return facts;
}

static bool is_elf_file(const char *path)
{
    struct stat status;
    if (stat(path, &status) != 0 || !S_ISREG(status.st_mode) ||
        status.st_size < (off_t)sizeof(Elf32_Ehdr))
        return false;
    int descriptor = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    if (descriptor < 0)
        return false;
    char magic[SELFMAG];
    bool is_elf =
        read(descriptor, magic, SELFMAG) == SELFMAG && memcmp(magic, ELFMAG, SELFMAG) == 0;
    close(descriptor);
    return is_elf;
}

static struct cursor take_padded(struct cursor *notes, uint32_t size)
{
    struct cursor field = cursor_take(notes, size);
    cursor_skip(notes, -size % NOTE_ALIGNMENT);
    return field;
}

static const char *find_build_id(struct cursor notes, struct arena *arena)
{
    for (size_t i = 0; i < NOTE_LIMIT && !notes.failed; i++) {
        uint32_t owner_size = cursor_u32(&notes);
        uint32_t size = cursor_u32(&notes);
        uint32_t type = cursor_u32(&notes);
        struct cursor owner = take_padded(&notes, owner_size);
        struct cursor id = take_padded(&notes, size);
        if (type == NT_GNU_BUILD_ID && cursor_left(&owner) == sizeof ELF_NOTE_GNU &&
            memcmp(owner.at, ELF_NOTE_GNU, sizeof ELF_NOTE_GNU) == 0)
            return build_id_text(id.at, cursor_left(&id), arena);
    }
    return NULL;
}

const char *file_facts_peek_build_id(const char *path, struct arena *arena)
{
    struct object object = {0}; /* with just enough for the ELF reader */
    if (!is_elf_file(path) || image_map(&object.image, path) != 0)
        return NULL;
    object.big_endian = object.image.head[EI_DATA] == ELFDATA2MSB;
    object.layout.address_mask =
        object.image.head[EI_CLASS] == ELFCLASS32 ? UINT32_MAX : UINT64_MAX;
    const char *id = NULL;
    for (size_t i = 1, count = elf_section_count(&object); i < count && !id; i++) {
        struct elf_section section = elf_section_at(&object, i);
        if (section.type == SHT_NOTE)
            id = find_build_id(section.contents, arena);
    }
    image_close(&object.image);
    return id;
}

bool file_facts_same_build(const struct file_facts *a, const struct file_facts *b)
{
    if (a->build_id || b->build_id)
        return a->build_id && b->build_id && strcmp(a->build_id, b->build_id) == 0;
    return a->layout_crc == b->layout_crc &&
           (!a->has_code || !b->has_code || a->code_crc == b->code_crc);
}

/* Only a binary has code, so it beats its debug file, provided that it can find that file. */
unsigned file_facts_worth(const struct file_facts *facts)
{
    bool leads_to_dwarf = facts->has_dwarf || facts->build_id || facts->has_debuglink;
    const bool merits[] = {leads_to_dwarf, facts->has_code, facts->has_dwarf, facts->has_symbols};
    unsigned worth = 0;
    for (size_t i = 0; i < COUNT_OF(merits); i++)
        worth = 2 * worth + merits[i];
    return worth;
}
