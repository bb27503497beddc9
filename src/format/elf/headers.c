#include "format/elf/headers.h"

#include <elf.h>
#include <endian.h>
#include <string.h>
#include <sys/param.h>

/* A real file has its build ID among its first few notes. */
enum { NOTE_LIMIT = 64 };

bool elf_parse(struct elf_file *elf, const uint8_t *data, size_t size)
{
    if (size < EI_NIDENT || memcmp(data, ELFMAG, SELFMAG) != 0)
        return false;
    *elf = (struct elf_file){data, size, .is_32_bit = data[EI_CLASS] == ELFCLASS32,
                             .big_endian = data[EI_DATA] == ELFDATA2MSB, .os_abi = data[EI_OSABI]};
    struct cursor at = elf_cursor(elf, 0);
    elf->type = (uint16_t)MEMBER(at, Elf32_Ehdr, e_type);
    elf->machine = (uint16_t)MEMBER(at, Elf32_Ehdr, e_machine);
    elf->flags = (uint32_t)ELF_MEMBER(elf, at, Ehdr, e_flags);
    elf->segments_offset = ELF_MEMBER(elf, at, Ehdr, e_phoff);
    elf->sections_offset = ELF_MEMBER(elf, at, Ehdr, e_shoff);
    elf->segment_count = (size_t)ELF_MEMBER(elf, at, Ehdr, e_phnum);
    return true;
}

uint32_t elf_take_segment(const struct elf_file *elf, struct cursor *table, struct segment *segment)
{
    struct cursor at = cursor_take(table, ELF_SIZE(elf, Phdr));
    uint64_t flags = ELF_MEMBER(elf, at, Phdr, p_flags);
    *segment = (struct segment){
        .address = ELF_MEMBER(elf, at, Phdr, p_vaddr),
        .size = ELF_MEMBER(elf, at, Phdr, p_memsz),
        .alignment = ELF_MEMBER(elf, at, Phdr, p_align),
        .offset = ELF_MEMBER(elf, at, Phdr, p_offset),
        .file_size = ELF_MEMBER(elf, at, Phdr, p_filesz),
        .has_offset = true,
        .is_code = flags & PF_X,
        .is_writable = flags & PF_W,
    };
    return (uint32_t)MEMBER(at, Elf32_Phdr, p_type);
}

static struct cursor section_headers(const struct elf_file *elf)
{
    return elf_cursor(elf, elf->sections_offset ? elf->sections_offset : elf->size);
}

size_t elf_section_count(const struct elf_file *elf)
{
    struct cursor headers = section_headers(elf);
    uint64_t count = ELF_MEMBER(elf, elf_cursor(elf, 0), Ehdr, e_shnum);
    if (count == 0) /* too many for the file header */
        count = ELF_MEMBER(elf, headers, Shdr, sh_size);
    return (size_t)MIN(count, cursor_left(&headers) / ELF_SIZE(elf, Shdr));
}

struct elf_section elf_section_at(const struct elf_file *elf, size_t index)
{
    struct cursor header = section_headers(elf);
    cursor_skip(&header, (uint64_t)index * ELF_SIZE(elf, Shdr));
    struct cursor rest = elf_cursor(elf, ELF_MEMBER(elf, header, Shdr, sh_offset));
    return (struct elf_section){
        .type = (uint32_t)ELF_MEMBER(elf, header, Shdr, sh_type),
        .link = (uint32_t)ELF_MEMBER(elf, header, Shdr, sh_link),
        .info = (uint32_t)ELF_MEMBER(elf, header, Shdr, sh_info),
        .contents = cursor_take(&rest, ELF_MEMBER(elf, header, Shdr, sh_size)),
    };
}

void elf_hide_machine_sections(const struct elf_file *elf, uint8_t *copy, uint64_t offset,
                               size_t size)
{
    struct cursor headers = section_headers(elf);
    uint64_t first_type = cursor_offset(&headers) + offsetof(Elf32_Shdr, sh_type);
    size_t stride = ELF_SIZE(elf, Shdr);
    size_t count = elf_section_count(elf);
    uint32_t plain = elf->big_endian ? htobe32(SHT_PROGBITS) : htole32(SHT_PROGBITS);
    for (size_t index = offset > first_type ? (size_t)howmany(offset - first_type, stride) : 0;
         index < count; index++) {
        uint64_t at = first_type + index * stride - offset;
        if (at + sizeof plain > size)
            break;
        uint32_t type = elf_section_at(elf, index).type;
        if ((type >= SHT_LOPROC && type <= SHT_HIPROC) || type == SECTION_TYPE_CREL)
            memcpy(copy + at, &plain, sizeof plain);
    }
}

size_t elf_find_section(const struct elf_file *elf, uint32_t type)
{
    size_t count = elf_section_count(elf);
    for (size_t index = 1; index < count; index++)
        if (elf_section_at(elf, index).type == type)
            return index;
    return 0;
}

struct elf_note elf_parse_note(struct cursor head, const char *owner, uint64_t alignment)
{
    uint64_t owner_size = cursor_u32(&head);
    struct elf_note note = {.contents_size = cursor_u32(&head)};
    note.type = cursor_u32(&head);
    note.has_owner = owner_size == strlen(owner) + 1 && cursor_left(&head) >= owner_size &&
                     memcmp(head.at, owner, (size_t)owner_size) == 0;
    note.contents_offset = roundup(sizeof(Elf32_Nhdr) + owner_size, alignment);
    note.size = roundup(note.contents_offset + note.contents_size, alignment);
    return note;
}

struct cursor elf_find_build_id(struct cursor notes, uint64_t alignment)
{
    for (size_t i = 0; i < NOTE_LIMIT && cursor_left(&notes) > 0; i++) {
        struct elf_note note = elf_parse_note(notes, ELF_NOTE_GNU, alignment == 8 ? 8 : 4);
        if (note.has_owner && note.type == NT_GNU_BUILD_ID) {
            cursor_skip(&notes, note.contents_offset);
            return cursor_take(&notes, note.contents_size);
        }
        cursor_skip(&notes, note.size);
    }
    return cursor_make(NULL, 0, 0, false);
}
