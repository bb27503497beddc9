#include "locate/file_facts.h"

#include "base/checksum.h"
#include "base/compiler.h"
#include "base/cursor.h"
#include "base/error.h"
#include "base/image.h"
#include "base/layout.h"
#include "index/file.h"
#include "index/format.h"
#include "index/saved_code.h"
#include "object/code.h"
#include "object/contents.h"
#include "object/elf.h"
#include "object/elf_headers.h"
#include "object/object.h"

#include <elf.h>
#include <fcntl.h>
#include <limits.h>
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
    struct code_summary summary = code_summarise(object);
    facts->has_code = summary.has_code;
    facts->code_crc = summary.checksum;
    for (size_t i = 0; i < object->layout.section_count && !facts->build_id; i++) {
        const struct section *section = &object->layout.sections[i];
        const uint64_t extent[] = {section->address, section->size};
        if (section->is_code)
            facts->layout_crc = checksum_crc32(facts->layout_crc, extent, sizeof extent);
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
        .is_index = object->index != NULL,
        .has_dwarf = object->is_index_of_dwarf || contents_exist(object, ".debug_info"),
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

/* Leaves `magic` as it is unless the path leads to an ordinary file of some size. */
static void read_magic(const char *path, uint8_t magic[INDEX_MAGIC_SIZE])
{
    struct stat status;
    if (stat(path, &status) != 0 || !S_ISREG(status.st_mode) ||
        status.st_size < (off_t)sizeof(Elf32_Ehdr))
        return;
    int descriptor = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    if (descriptor < 0)
        return;
    uint8_t bytes[INDEX_MAGIC_SIZE];
    if (read(descriptor, bytes, sizeof bytes) == sizeof bytes)
        memcpy(magic, bytes, sizeof bytes);
    close(descriptor);
}

static const char *find_build_id(struct cursor notes, struct arena *arena)
{
    for (size_t i = 0; i < NOTE_LIMIT && !notes.failed; i++) {
        struct elf_note note = elf_parse_note(notes, ELF_NOTE_GNU, NOTE_ALIGNMENT);
        if (note.has_owner && note.type == NT_GNU_BUILD_ID) {
            cursor_skip(&notes, note.contents_offset);
            struct cursor id = cursor_take(&notes, note.contents_size);
            return build_id_text(id.at, cursor_left(&id), arena);
        }
        cursor_skip(&notes, note.size);
    }
    return NULL;
}

static const char *peek_into_elf(const char *path, struct arena *arena)
{
    struct object object = {0}; /* with just enough for the ELF reader */
    if (image_map(&object.image, path) != 0)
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

const char *file_facts_peek_build_id(const char *path, struct arena *arena)
{
    uint8_t magic[INDEX_MAGIC_SIZE] = {0};
    read_magic(path, magic);
    if (index_has_magic(magic, sizeof magic))
        return file_facts_read(path, &(struct log_sink){0}, arena).build_id;
    return memcmp(magic, ELFMAG, SELFMAG) == 0 ? peek_into_elf(path, arena) : NULL;
}

bool file_facts_same_build(const struct file_facts *a, const struct file_facts *b)
{
    if (a->build_id || b->build_id)
        return a->build_id && b->build_id && strcmp(a->build_id, b->build_id) == 0;
    return a->layout_crc == b->layout_crc &&
           (!a->has_code || !b->has_code || a->code_crc == b->code_crc);
}

bool file_facts_stand_alone(const struct file_facts *facts)
{
    return facts->is_index ? facts->has_dwarf : facts->has_code;
}

/* Only a binary has code, so it beats its debug file, provided that it can find that file. An index
 * is the quickest of all, but one that was made without DWARF can never find any. */
unsigned file_facts_worth(const struct file_facts *facts)
{
    if (facts->is_index)
        return facts->has_dwarf ? UINT_MAX - !facts->has_code : 0;
    bool leads_to_dwarf = facts->has_dwarf || facts->build_id || facts->has_debuglink;
    const bool merits[] = {leads_to_dwarf, facts->has_code, facts->has_dwarf, facts->has_symbols};
    unsigned worth = 1;
    for (size_t i = 0; i < COUNT_OF(merits); i++)
        worth = 2 * worth + merits[i];
    return worth;
}
