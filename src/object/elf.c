#include "object/elf.h"

#include "object/elf_headers.h"

#include <elf.h>
#include <endian.h>
#include <link.h>
#include <string.h>
#include <sys/param.h>

static struct cursor file_cursor(const struct object *object, uint64_t offset)
{
    size_t size = object->index ? 0 : object->image.size; /* An index has no ELF structures. */
    return cursor_make(object->image.data, size, offset, object->big_endian);
}

static bool is_32_bit(const struct object *object)
{
    return object->layout.address_mask == UINT32_MAX;
}

/* Reads a member of the Elf32_ or Elf64_ structure at the cursor. */
#define ELF_MEMBER(object, cursor, type, member)                                                   \
    CLASS_MEMBER(is_32_bit(object), cursor, type, member)
#define ELF_SIZE(object, type) (is_32_bit(object) ? sizeof(Elf32_##type) : sizeof(Elf64_##type))

/* This program's own header, which the linker names. */
extern const ElfW(Ehdr) own_header __asm__("__ehdr_start");

bool elf_is_native(const struct image *image)
{
    const ElfW(Ehdr) *header = (const void *)image->data;
    return image->size >= sizeof *header &&
           memcmp(header->e_ident, own_header.e_ident, EI_VERSION) == 0 &&
           header->e_machine == own_header.e_machine;
}

uint16_t elf_read_machine(const struct object *object)
{
    return (uint16_t)MEMBER(file_cursor(object, 0), Elf32_Ehdr, e_machine);
}

uint32_t elf_read_flags(const struct object *object)
{
    return (uint32_t)ELF_MEMBER(object, file_cursor(object, 0), Ehdr, e_flags);
}

static struct cursor section_headers(const struct object *object)
{
    uint64_t offset = ELF_MEMBER(object, file_cursor(object, 0), Ehdr, e_shoff);
    return file_cursor(object, offset ? offset : object->image.size);
}

size_t elf_section_count(const struct object *object)
{
    struct cursor headers = section_headers(object);
    uint64_t count = ELF_MEMBER(object, file_cursor(object, 0), Ehdr, e_shnum);
    if (count == 0) /* too many for the file header */
        count = ELF_MEMBER(object, headers, Shdr, sh_size);
    return (size_t)MIN(count, cursor_left(&headers) / ELF_SIZE(object, Shdr));
}

struct elf_section elf_section_at(const struct object *object, size_t index)
{
    struct cursor header = section_headers(object);
    cursor_skip(&header, (uint64_t)index * ELF_SIZE(object, Shdr));
    struct cursor rest = file_cursor(object, ELF_MEMBER(object, header, Shdr, sh_offset));
    return (struct elf_section){
        .type = (uint32_t)ELF_MEMBER(object, header, Shdr, sh_type),
        .link = (uint32_t)ELF_MEMBER(object, header, Shdr, sh_link),
        .info = (uint32_t)ELF_MEMBER(object, header, Shdr, sh_info),
        .contents = cursor_take(&rest, ELF_MEMBER(object, header, Shdr, sh_size)),
    };
}

void elf_hide_machine_sections(const struct object *object, uint8_t *copy, uint64_t offset,
                               size_t size)
{
    struct cursor headers = section_headers(object);
    uint64_t first_type = cursor_offset(&headers) + offsetof(Elf32_Shdr, sh_type);
    size_t stride = ELF_SIZE(object, Shdr);
    size_t count = elf_section_count(object);
    uint32_t plain = object->big_endian ? htobe32(SHT_PROGBITS) : htole32(SHT_PROGBITS);
    for (size_t index = offset > first_type ? (size_t)howmany(offset - first_type, stride) : 0;
         index < count; index++) {
        uint64_t at = first_type + index * stride - offset;
        if (at + sizeof plain > size)
            break;
        uint32_t type = elf_section_at(object, index).type;
        if (type >= SHT_LOPROC && type <= SHT_HIPROC)
            memcpy(copy + at, &plain, sizeof plain);
    }
}

const struct section *elf_layout_section(const struct object *object, uint32_t index)
{
    const asection *section = object->libbfd->bfd_section_from_elf_index(object->bfd, index);
    return section ? bfd_section_userdata(section) : NULL;
}

/* Ends the table at its last terminator, so that every offset within it starts a whole string. */
static struct cursor whole_strings(struct cursor table)
{
    const uint8_t *last = memrchr(table.at, '\0', cursor_left(&table));
    return cursor_take(&table, last ? (size_t)(last - table.at) + 1 : 0);
}

size_t elf_find_section(const struct object *object, uint32_t type)
{
    size_t count = elf_section_count(object);
    for (size_t index = 1; index < count; index++)
        if (elf_section_at(object, index).type == type)
            return index;
    return 0;
}

bool elf_find_symbol_table(const struct object *object, uint32_t type,
                           struct elf_symbol_table *table)
{
    *table = (struct elf_symbol_table){.long_section_numbers = cursor_make(NULL, 0, 0, false)};
    size_t index = elf_find_section(object, type);
    if (index == 0)
        return true;
    struct elf_section symbols = elf_section_at(object, index);
    struct elf_section names = elf_section_at(object, symbols.link);
    if (symbols.contents.failed || names.contents.failed)
        return false;
    table->entries = symbols.contents;
    table->names = whole_strings(names.contents);
    table->count = cursor_left(&symbols.contents) / ELF_SIZE(object, Sym);

    struct elf_section numbers = elf_section_at(object, elf_find_section(object, SHT_SYMTAB_SHNDX));
    if (numbers.type == SHT_SYMTAB_SHNDX && numbers.link == index)
        table->long_section_numbers = numbers.contents;
    return true;
}

size_t elf_next_symbol(const struct object *object, const struct elf_symbol_table *table,
                       size_t index, struct elf_symbol_filter filter)
{
    struct cursor entry = table->entries;
    cursor_skip(&entry, (uint64_t)index * ELF_SIZE(object, Sym));
    for (; index < table->count; index++, cursor_skip(&entry, ELF_SIZE(object, Sym))) {
        uint64_t name = ELF_MEMBER(object, entry, Sym, st_name);
        uint64_t type = ELF64_ST_TYPE(ELF_MEMBER(object, entry, Sym, st_info));
        if (type == STT_FILE || type == STT_SECTION || name >= cursor_left(&table->names))
            break;
        if (filter.initial && (char)table->names.at[name] != filter.initial)
            continue;
        uint64_t value = ELF_MEMBER(object, entry, Sym, st_value);
        /* Either half alone would be a branch that the processor cannot predict. */
        uint64_t shortfall = filter.low - MIN(value, filter.low);
        if ((value <= filter.high) & (shortfall <= ELF_MEMBER(object, entry, Sym, st_size)))
            break;
    }
    return index;
}

struct elf_symbol elf_symbol_at(const struct object *object, const struct elf_symbol_table *table,
                                size_t index)
{
    struct cursor entry = table->entries;
    cursor_skip(&entry, (uint64_t)index * ELF_SIZE(object, Sym));
    uint64_t name = ELF_MEMBER(object, entry, Sym, st_name);
    uint64_t info = ELF_MEMBER(object, entry, Sym, st_info);
    uint64_t section = ELF_MEMBER(object, entry, Sym, st_shndx);
    struct elf_symbol symbol = {
        .name = name < cursor_left(&table->names) ? (const char *)table->names.at + name : NULL,
        .value = ELF_MEMBER(object, entry, Sym, st_value),
        .size = ELF_MEMBER(object, entry, Sym, st_size),
        .section_number = section < SHN_LORESERVE ? (uint32_t)section : 0,
        .is_undefined = section == SHN_UNDEF,
        .is_absolute = section == SHN_ABS,
        .type = ELF64_ST_TYPE(info),
        .binding = ELF64_ST_BIND(info),
        .visibility = ELF64_ST_VISIBILITY(ELF_MEMBER(object, entry, Sym, st_other)),
    };
    if (section == SHN_XINDEX)
        symbol.section_number = (uint32_t)cursor_peek(
            table->long_section_numbers, (uint64_t)index * sizeof(Elf32_Word), sizeof(Elf32_Word));
    return symbol;
}

bool elf_next_relocation(const struct object *object, struct elf_section *table,
                         struct elf_relocation *relocation)
{
    bool has_addend = table->type == SHT_RELA;
    struct cursor entry =
        cursor_take(&table->contents, has_addend ? ELF_SIZE(object, Rela) : ELF_SIZE(object, Rel));
    uint64_t info = ELF_MEMBER(object, entry, Rel, r_info);
    if (object->machine->stores_relocation_symbol_first && !is_32_bit(object) &&
        !object->big_endian)
        info = info << 32 | __builtin_bswap32((uint32_t)(info >> 32));
    uint64_t addend = has_addend ? ELF_MEMBER(object, entry, Rela, r_addend) : 0;
    *relocation = (struct elf_relocation){
        .offset = ELF_MEMBER(object, entry, Rel, r_offset),
        .addend = is_32_bit(object) ? (uint64_t)(int32_t)addend : addend,
        .type = (uint32_t)(is_32_bit(object) ? ELF32_R_TYPE(info) : ELF64_R_TYPE(info)),
        .symbol = (uint32_t)(is_32_bit(object) ? ELF32_R_SYM(info) : ELF64_R_SYM(info)),
        .has_addend = has_addend,
    };
    return !entry.failed;
}
