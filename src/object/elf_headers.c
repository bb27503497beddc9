#include "object/elf_headers.h"

#include <elf.h>
#include <string.h>
#include <sys/param.h>

bool elf_parse_header(const uint8_t *data, size_t size, struct elf_header *header)
{
    if (size < sizeof(Elf64_Ehdr) || memcmp(data, ELFMAG, SELFMAG) != 0)
        return false;
    bool is_32_bit = data[EI_CLASS] == ELFCLASS32;
    struct cursor at = cursor_make(data, size, 0, data[EI_DATA] == ELFDATA2MSB);
    *header = (struct elf_header){
        .is_32_bit = is_32_bit,
        .big_endian = at.big_endian,
        .type = (uint16_t)MEMBER(at, Elf32_Ehdr, e_type),
        .segments_offset = CLASS_MEMBER(is_32_bit, at, Ehdr, e_phoff),
        .sections_offset = CLASS_MEMBER(is_32_bit, at, Ehdr, e_shoff),
        .segment_count = (size_t)CLASS_MEMBER(is_32_bit, at, Ehdr, e_phnum),
        .segment_size = is_32_bit ? sizeof(Elf32_Phdr) : sizeof(Elf64_Phdr),
    };
    return true;
}

uint32_t elf_take_segment(const struct elf_header *header, struct cursor *table,
                          struct segment *segment)
{
    bool is_32_bit = header->is_32_bit;
    struct cursor at = cursor_take(table, header->segment_size);
    uint64_t flags = CLASS_MEMBER(is_32_bit, at, Phdr, p_flags);
    *segment = (struct segment){
        .address = CLASS_MEMBER(is_32_bit, at, Phdr, p_vaddr),
        .size = CLASS_MEMBER(is_32_bit, at, Phdr, p_memsz),
        .alignment = CLASS_MEMBER(is_32_bit, at, Phdr, p_align),
        .offset = CLASS_MEMBER(is_32_bit, at, Phdr, p_offset),
        .file_size = CLASS_MEMBER(is_32_bit, at, Phdr, p_filesz),
        .has_offset = true,
        .is_code = flags & PF_X,
        .is_writable = flags & PF_W,
    };
    return (uint32_t)MEMBER(at, Elf32_Phdr, p_type);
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
