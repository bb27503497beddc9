#include "object/headers.h"

#include <elf.h>
#include <link.h>
#include <sys/param.h>

enum {
    SMALLEST_PAGE_SIZE = 4096,
    PE_SIGNATURE_POINTER = 0x3c,
    PE_OPTIONAL_HEADER = 24, /* from the signature */
    PE_MAGIC_64 = 0x20b,
    PE_IMAGE_BASE_32 = 28, /* from the optional header */
    PE_IMAGE_BASE_64 = 24,
};

static struct cursor file_cursor(const struct object *object, uint64_t offset)
{
    return cursor_make(object->image.data, object->image.size, offset, object->big_endian);
}

static uint64_t read_at(struct cursor cursor, size_t offset, unsigned size)
{
    cursor_skip(&cursor, offset);
    return cursor_uint(&cursor, size);
}

static bool is_32_bit(const struct object *object)
{
    return object->address_mask == UINT32_MAX;
}

/* Reads a member of the Elf32_ or Elf64_ structure at the cursor. */
#define MEMBER(cursor, type, member)                                                               \
    read_at(cursor, offsetof(type, member), sizeof((type *)NULL)->member)
#define ELF_MEMBER(object, cursor, type, member)                                                   \
    (is_32_bit(object) ? MEMBER(cursor, Elf32_##type, member)                                      \
                       : MEMBER(cursor, Elf64_##type, member))
#define ELF_SIZE(object, type) (is_32_bit(object) ? sizeof(Elf32_##type) : sizeof(Elf64_##type))

/* This program's own header, which the linker names. */
extern const ElfW(Ehdr) own_header __asm__("__ehdr_start");

bool headers_are_native(const struct image *image)
{
    const ElfW(Ehdr) *header = (const void *)image->data;
    return image->size >= sizeof *header &&
           memcmp(header->e_ident, own_header.e_ident, EI_VERSION) == 0 &&
           header->e_machine == own_header.e_machine;
}

uint16_t headers_elf_machine(const struct object *object)
{
    return (uint16_t)MEMBER(file_cursor(object, 0), Elf32_Ehdr, e_machine);
}

/* The first segment, not the lowest: an x86-64 kernel has a later one at address 0. */
static bool elf_load_base(const struct object *object, uint64_t *base)
{
    struct cursor header = file_cursor(object, 0);
    struct cursor segments = file_cursor(object, ELF_MEMBER(object, header, Ehdr, e_phoff));
    for (uint64_t left = ELF_MEMBER(object, header, Ehdr, e_phnum); left > 0; left--) {
        struct cursor segment = cursor_take(&segments, ELF_SIZE(object, Phdr));
        if (ELF_MEMBER(object, segment, Phdr, p_type) == PT_LOAD) {
            *base = ELF_MEMBER(object, segment, Phdr, p_vaddr) & -(uint64_t)SMALLEST_PAGE_SIZE;
            return true;
        }
    }
    return false;
}

static bool pe_load_base(const struct object *object, uint64_t *base)
{
    uint64_t signature = read_at(file_cursor(object, 0), PE_SIGNATURE_POINTER, 4);
    struct cursor header = file_cursor(object, signature);
    if (cursor_left(&header) < PE_OPTIONAL_HEADER || memcmp(header.at, "PE\0", 4) != 0)
        return false;
    cursor_skip(&header, PE_OPTIONAL_HEADER);
    *base = read_at(header, 0, 2) == PE_MAGIC_64 ? read_at(header, PE_IMAGE_BASE_64, 8)
                                                 : read_at(header, PE_IMAGE_BASE_32, 4);
    return true;
}

static bool lowest_section_page(const struct object *object, uint64_t *base)
{
    uint64_t lowest = UINT64_MAX;
    for (size_t i = 0; i < object->section_count; i++)
        if (object->sections[i].is_allocated)
            lowest = MIN(lowest, object->sections[i].address);
    *base = lowest & -(uint64_t)SMALLEST_PAGE_SIZE;
    return lowest != UINT64_MAX;
}

bool headers_load_base(const struct object *object, uint64_t *base)
{
    if (object->is_relocatable)
        return false;
    if (object->is_elf)
        return elf_load_base(object, base);
    return (object->is_coff && pe_load_base(object, base)) || lowest_section_page(object, base);
}

struct cursor headers_elf_symbols(const struct object *object, bool dynamic)
{
    struct cursor header = file_cursor(object, 0);
    struct cursor sections = file_cursor(object, ELF_MEMBER(object, header, Ehdr, e_shoff));
    uint64_t left = ELF_MEMBER(object, header, Ehdr, e_shnum);
    if (left == 0) /* too many for the file header */
        left = ELF_MEMBER(object, sections, Shdr, sh_size);

    for (; left > 0 && !sections.failed; left--) {
        struct cursor section = cursor_take(&sections, ELF_SIZE(object, Shdr));
        if (ELF_MEMBER(object, section, Shdr, sh_type) != (dynamic ? SHT_DYNSYM : SHT_SYMTAB))
            continue;
        struct cursor rest = file_cursor(object, ELF_MEMBER(object, section, Shdr, sh_offset));
        struct cursor symbols = cursor_take(&rest, ELF_MEMBER(object, section, Shdr, sh_size));
        cursor_skip(&symbols, ELF_SIZE(object, Sym));
        return symbols;
    }
    return cursor_make(NULL, 0, 0, false);
}

struct elf_symbol_details headers_next_elf_symbol(const struct object *object,
                                                  struct cursor *symbols)
{
    struct cursor symbol = cursor_take(symbols, ELF_SIZE(object, Sym));
    return (struct elf_symbol_details){
        .size = ELF_MEMBER(object, symbol, Sym, st_size),
        .type = ELF64_ST_TYPE(ELF_MEMBER(object, symbol, Sym, st_info)),
        .visibility = ELF64_ST_VISIBILITY(ELF_MEMBER(object, symbol, Sym, st_other)),
    };
}
