#include "format/elf/pointers.h"

#include "base/cursor.h"
#include "format/elf/file.h"
#include "format/elf/headers.h"
#include "format/elf/relocation_table.h"
#include "format/object.h"

#include <elf.h>
#include <stdint.h>
#include <sys/param.h>

/* These two return the addend of the relocation without a symbol at an address, or else 0. */
static uint64_t find_addend(struct entry_reader table, uint64_t address)
{
    for (struct elf_relocation entry; next_relocation(&table, &entry);)
        if (entry.offset == address && entry.symbol == STN_UNDEF)
            return entry.addend;
    return 0;
}

/* Android packs relocations in groups, whose header has the fields that all its entries share.
 * Offsets and addends are differences from the last entry's. */
static uint64_t find_packed_addend(const struct object *object, struct cursor table,
                                   uint64_t address, size_t *budget)
{
    enum { SHARES_INFO = 1, SHARES_STEP = 2, SHARES_ADDEND = 4, HAS_ADDENDS = 8 };
    if (!CURSOR_MATCH(&table, "APS2"))
        return 0;
    uint64_t mask = object->layout.address_mask, left = (uint64_t)cursor_sleb(&table);
    uint64_t offset = (uint64_t)cursor_sleb(&table), addend = 0;
    while (left > 0 && !table.failed) {
        uint64_t count = (uint64_t)cursor_sleb(&table), flags = (uint64_t)cursor_sleb(&table);
        if (count > MIN(left, *budget)) /* An entry that shares everything takes no bytes. */
            return 0;
        left -= count;
        *budget -= (size_t)count;
        uint64_t step = flags & SHARES_STEP ? (uint64_t)cursor_sleb(&table) : 0;
        uint64_t info = flags & SHARES_INFO ? (uint64_t)cursor_sleb(&table) : 0;
        if (!(flags & HAS_ADDENDS))
            addend = 0;
        else if (flags & SHARES_ADDEND)
            addend += (uint64_t)cursor_sleb(&table);
        for (; count > 0 && !table.failed; count--) {
            offset += flags & SHARES_STEP ? step : (uint64_t)cursor_sleb(&table);
            info = flags & SHARES_INFO ? info : (uint64_t)cursor_sleb(&table);
            if (flags & HAS_ADDENDS && !(flags & SHARES_ADDEND))
                addend += (uint64_t)cursor_sleb(&table);
            uint64_t symbol = elf_of(object)->is_32_bit ? ELF32_R_SYM(info) : ELF64_R_SYM(info);
            if ((offset & mask) == address && symbol == STN_UNDEF && !table.failed)
                return addend;
        }
    }
    return 0;
}

uint64_t elf_resolve_pointer(struct object *object, uint64_t address, uint64_t stored)
{
    size_t count = elf_section_count(elf_of(object));
    size_t budget = object->image.size; /* Tables can overlap. */
    for (size_t number = 1; number < count && stored == 0; number++) {
        struct elf_section table = elf_section_at(elf_of(object), number);
        if ((table.type != SHT_RELA && table.type != SECTION_TYPE_ANDROID_RELA) ||
            cursor_left(&table.contents) > budget)
            continue;
        budget -= cursor_left(&table.contents);
        stored = table.type == SHT_RELA
                     ? find_addend(read_entries(object, table), address)
                     : find_packed_addend(object, table.contents, address, &budget);
    }
    return stored & object->layout.address_mask;
}
