#include "object/symbol_versions.h"

#include "object/elf.h"
#include "object/elf_headers.h"

#include <elf.h>
#include <stdint.h>

enum { VERSION_HIDDEN = 0x8000 };

/* The structures are the same in both ELF classes. */
static void read_definitions(struct symbol_versions *versions, struct cursor definition,
                             struct cursor strings)
{
    for (unsigned left = VERSION_HIDDEN; left > 0 && cursor_left(&definition) > 0; left--) {
        uint64_t number = MEMBER(definition, Elf64_Verdef, vd_ndx) % VERSION_HIDDEN;
        struct cursor auxiliary = definition;
        cursor_skip(&auxiliary, MEMBER(definition, Elf64_Verdef, vd_aux));
        uint64_t name = MEMBER(auxiliary, Elf64_Verdaux, vda_name);
        if (number > VER_NDX_GLOBAL && name < cursor_left(&strings)) {
            while (versions->names.count <= number)
                VEC_PUSH(&versions->names) = NULL;
            versions->names.items[number] = (const char *)strings.at + name;
        }
        uint64_t next = MEMBER(definition, Elf64_Verdef, vd_next);
        if (next == 0)
            break;
        cursor_skip(&definition, next);
    }
}

void symbol_versions_read(const struct object *object, struct symbol_versions *versions)
{
    *versions = (struct symbol_versions){0};
    size_t numbers = elf_find_section(object, SHT_GNU_versym);
    size_t definitions = numbers ? elf_find_section(object, SHT_GNU_verdef) : 0;
    struct elf_symbol_table dynamic;
    if (!definitions || !elf_find_symbol_table(object, SHT_DYNSYM, &dynamic) || dynamic.count == 0)
        return;
    versions->numbers = elf_section_at(object, numbers).contents;
    read_definitions(versions, elf_section_at(object, definitions).contents, dynamic.names);
}

struct symbol_version symbol_versions_at(const struct symbol_versions *versions, size_t index)
{
    uint64_t stored =
        cursor_peek(versions->numbers, index * sizeof(Elf64_Versym), sizeof(Elf64_Versym));
    uint64_t number = stored % VERSION_HIDDEN;
    const char *name = number < versions->names.count ? versions->names.items[number] : NULL;
    return (struct symbol_version){name, name && (stored & VERSION_HIDDEN)};
}

void symbol_versions_free(struct symbol_versions *versions)
{
    VEC_FREE(&versions->names);
}
