/* Reads the entries of an SHT_REL or SHT_RELA section. */
#ifndef FORMAT_ELF_RELOCATION_TABLE_H
#define FORMAT_ELF_RELOCATION_TABLE_H

#include "base/compiler.h"
#include "base/cursor.h"
#include "format/elf/file.h"
#include "format/elf/headers.h"
#include "format/object.h"
#include "machine/machine.h"

#include <elf.h>
#include <endian.h>
#include <stdbool.h>
#include <stdint.h>
#include <string.h>

struct elf_relocation {
    uint64_t offset, addend;
    uint32_t type, symbol;
    bool has_addend; /* If not, the addend is what the field holds. */
};

struct entry_reader {
    const struct object *object;
    struct cursor entries;
    size_t entry_size;
    bool has_addend;
    bool is_usual; /* The entries are little-endian Elf64_Rela, and so need no decoding. */
};

static inline struct entry_reader read_entries(const struct object *object,
                                               struct elf_section table)
{
    const struct elf_file *elf = elf_of(object);
    bool has_addend = table.type == SHT_RELA;
    return (struct entry_reader){object, table.contents,
                                 has_addend ? ELF_SIZE(elf, Rela) : ELF_SIZE(elf, Rel), has_addend,
                                 has_addend && !elf->is_32_bit && !elf->big_endian &&
                                     !object->machine->stores_relocation_symbol_first};
}

static inline struct elf_relocation decode_entry(const struct object *object, struct cursor entry,
                                                 bool has_addend)
{
    const struct elf_file *elf = elf_of(object);
    uint64_t info = ELF_MEMBER(elf, entry, Rel, r_info);
    if (object->machine->stores_relocation_symbol_first && !elf->is_32_bit && !elf->big_endian)
        info = info << 32 | __builtin_bswap32((uint32_t)(info >> 32));
    uint64_t addend = has_addend ? ELF_MEMBER(elf, entry, Rela, r_addend) : 0;
    return (struct elf_relocation){
        .offset = ELF_MEMBER(elf, entry, Rel, r_offset),
        .addend = elf->is_32_bit ? (uint64_t)(int32_t)addend : addend,
        .type = (uint32_t)(elf->is_32_bit ? ELF32_R_TYPE(info) : ELF64_R_TYPE(info)),
        .symbol = (uint32_t)(elf->is_32_bit ? ELF32_R_SYM(info) : ELF64_R_SYM(info)),
        .has_addend = has_addend,
    };
}

/* Returns false at the table's end. */
ALWAYS_INLINE bool next_relocation(struct entry_reader *table, struct elf_relocation *relocation)
{
    const uint8_t *at = table->entries.at;
    if (!cursor_skip(&table->entries, table->entry_size))
        return false;
    if (!table->is_usual) {
        *relocation = decode_entry(table->object,
                                   cursor_make(at, table->entry_size, 0, table->entries.big_endian),
                                   table->has_addend);
        return true;
    }
    Elf64_Rela entry;
    memcpy(&entry, at, sizeof entry);
    uint64_t info = le64toh(entry.r_info);
    *relocation = (struct elf_relocation){le64toh(entry.r_offset), le64toh(entry.r_addend),
                                          ELF64_R_TYPE(info), ELF64_R_SYM(info), true};
    return true;
}

#endif
