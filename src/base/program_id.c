#include "base/program_id.h"

#include <elf.h>
#include <link.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>
#include <sys/param.h>

static void find_in_notes(const uint8_t *notes, size_t size, size_t alignment, struct cursor *id)
{
    for (size_t at = 0; at + sizeof(ElfW(Nhdr)) <= size;) {
        ElfW(Nhdr) note;
        memcpy(&note, notes + at, sizeof note);
        size_t name = at + sizeof note;
        size_t contents = roundup(name + note.n_namesz, alignment);
        if (note.n_type == NT_GNU_BUILD_ID && note.n_namesz == sizeof ELF_NOTE_GNU &&
            memcmp(notes + name, ELF_NOTE_GNU, sizeof ELF_NOTE_GNU) == 0)
            *id = cursor_make(notes + contents, note.n_descsz, 0, false);
        at = roundup(contents + note.n_descsz, alignment);
    }
}

static int find_in_program(struct dl_phdr_info *program, size_t size, void *id)
{
    (void)size;
    for (size_t i = 0; i < program->dlpi_phnum; i++) {
        const ElfW(Phdr) *segment = &program->dlpi_phdr[i];
        /* NOLINTNEXTLINE(performance-no-int-to-ptr): the loader gives addresses as numbers. */
        const uint8_t *start = (const uint8_t *)(program->dlpi_addr + segment->p_vaddr);
        if (segment->p_type == PT_NOTE)
            find_in_notes(start, segment->p_memsz, MAX(segment->p_align, 4), id);
    }
    return 1; /* The program comes first, and its libraries are not wanted. */
}

struct cursor program_id(void)
{
    struct cursor id = {0};
    dl_iterate_phdr(find_in_program, &id);
    return id;
}
