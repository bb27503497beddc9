/* ELF's headers and notes, read in place in either class and byte order from bare bytes: a file's,
 * a core's or a process's. */
#ifndef FORMAT_ELF_HEADERS_H
#define FORMAT_ELF_HEADERS_H

#include "base/cursor.h"
#include "base/layout.h"

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* Reads a member of the ELF structure at the cursor. */
#define MEMBER(cursor, type, member)                                                               \
    cursor_peek(cursor, offsetof(type, member), sizeof((type *)NULL)->member)

/* The same for the Elf32_ or Elf64_ structure, as the file has it. */
#define ELF_MEMBER(elf, cursor, type, member)                                                      \
    ((elf)->is_32_bit ? MEMBER(cursor, Elf32_##type, member) : MEMBER(cursor, Elf64_##type, member))
#define ELF_SIZE(elf, type) ((elf)->is_32_bit ? sizeof(Elf32_##type) : sizeof(Elf64_##type))

struct elf_file {
    const uint8_t *data;
    size_t size;
    bool is_32_bit, big_endian;
    uint8_t os_abi;
    uint16_t type, machine;
    uint32_t flags;
    uint64_t segments_offset, sections_offset;
    size_t segment_count;
};

/* Returns false if the bytes do not start as ELF does. Truncated header fields read as 0. */
bool elf_parse(struct elf_file *elf, const uint8_t *data, size_t size);

static inline struct cursor elf_cursor(const struct elf_file *elf, uint64_t offset)
{
    return cursor_make(elf->data, elf->size, offset, elf->big_endian);
}

/* Reads the next program header, and returns its type, or PT_NULL past the end. */
uint32_t elf_take_segment(const struct elf_file *elf, struct cursor *table,
                          struct segment *segment);

enum {
    SECTION_TYPE_CREL = 0x40000014,         /* LLVM's compact relocations */
    SECTION_TYPE_ANDROID_RELA = 0x60000002, /* Android's packed ones */
};

struct elf_section {
    uint32_t type, link, info;
    struct cursor contents; /* failed if they lie outside the file */
};

size_t elf_section_count(const struct elf_file *elf);
struct elf_section elf_section_at(const struct elf_file *elf, size_t index);

/* `copy` holds `size` bytes of the file from `offset`. In any section headers among them, this
 * turns the processor-specific types and CREL into SHT_PROGBITS. */
void elf_hide_machine_sections(const struct elf_file *elf, uint8_t *copy, uint64_t offset,
                               size_t size);

/* Returns the number of the first section of that type, or 0. */
size_t elf_find_section(const struct elf_file *elf, uint32_t type);

/* A note's header. `contents_offset` counts from the note's start, and `size` leads to the next
 * note. */
struct elf_note {
    uint32_t type;
    bool has_owner; /* Its owner is the one that was asked for. */
    uint64_t contents_offset, contents_size, size;
};

enum { ELF_NOTE_HEAD_SIZE = 20 }; /* with an owner's name of up to seven letters */

struct elf_note elf_parse_note(struct cursor head, const char *owner, uint64_t alignment);

/* Returns the bytes of the build ID among some notes. There are none if it is absent. */
struct cursor elf_find_build_id(struct cursor notes, uint64_t alignment);

#endif
