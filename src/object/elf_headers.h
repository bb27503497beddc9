/* ELF's file, program and note headers, read from bare bytes: a file's, a core's or a process's. */
#ifndef OBJECT_ELF_HEADERS_H
#define OBJECT_ELF_HEADERS_H

#include "base/cursor.h"
#include "base/layout.h"

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* Reads a member of the ELF structure at the cursor. */
#define MEMBER(cursor, type, member)                                                               \
    cursor_peek(cursor, offsetof(type, member), sizeof((type *)NULL)->member)
#define CLASS_MEMBER(is_32_bit, cursor, type, member)                                              \
    ((is_32_bit) ? MEMBER(cursor, Elf32_##type, member) : MEMBER(cursor, Elf64_##type, member))

struct elf_header {
    bool is_32_bit, big_endian;
    uint16_t type;
    uint64_t segments_offset, sections_offset;
    size_t segment_count;
    size_t segment_size; /* of one program header */
};

/* Returns false if the bytes do not start with one. */
bool elf_parse_header(const uint8_t *data, size_t size, struct elf_header *header);

/* Takes a program header off the table, and returns its type. That is PT_NULL past the end. */
uint32_t elf_take_segment(const struct elf_header *header, struct cursor *table,
                          struct segment *segment);

/* A note's header. The offset counts from its start, and `size` leads to the next note. */
struct elf_note {
    uint32_t type;
    bool has_owner; /* the one that was asked for */
    uint64_t contents_offset, contents_size, size;
};

enum { ELF_NOTE_HEAD_SIZE = 20 }; /* with an owner's name of up to seven letters */

struct elf_note elf_parse_note(struct cursor head, const char *owner, uint64_t alignment);

#endif
