/* LoongArch. */
#include "base/c_string.h"
#include "machine/machine.h"

#include <stdbool.h>
#include <stdint.h>

static const struct relocation_kind loongarch_kinds[] = {
    {1, RELOCATION_ABSOLUTE, 32},                   /* R_LARCH_32 */
    {2, RELOCATION_ABSOLUTE, 64},                   /* R_LARCH_64 */
    {8, RELOCATION_SET, 32},                        /* R_LARCH_TLS_DTPREL32 */
    {9, RELOCATION_SET, 64},                        /* R_LARCH_TLS_DTPREL64 */
    {47, RELOCATION_ADD, 8},                        /* R_LARCH_ADD8 */
    {48, RELOCATION_ADD, 16},                       /* R_LARCH_ADD16 */
    {49, RELOCATION_ADD, 24},                       /* R_LARCH_ADD24 */
    {50, RELOCATION_ADD, 32},                       /* R_LARCH_ADD32 */
    {51, RELOCATION_ADD, 64},                       /* R_LARCH_ADD64 */
    {52, RELOCATION_SUBTRACT, 8},                   /* R_LARCH_SUB8 */
    {53, RELOCATION_SUBTRACT, 16},                  /* R_LARCH_SUB16 */
    {54, RELOCATION_SUBTRACT, 24},                  /* R_LARCH_SUB24 */
    {55, RELOCATION_SUBTRACT, 32},                  /* R_LARCH_SUB32 */
    {56, RELOCATION_SUBTRACT, 64},                  /* R_LARCH_SUB64 */
    {100, RELOCATION_KEEP, 8},                      /* R_LARCH_RELAX */
    {105, RELOCATION_ADD, 6},                       /* R_LARCH_ADD6 */
    {106, RELOCATION_SUBTRACT, 6},                  /* R_LARCH_SUB6 */
    {107, RELOCATION_ADD, RELOCATION_ULEB128},      /* R_LARCH_ADD_ULEB128 */
    {108, RELOCATION_SUBTRACT, RELOCATION_ULEB128}, /* R_LARCH_SUB_ULEB128 */
};

/* Linker relaxation needs the local labels, so they stay in the symbol table. */
static bool is_marker(const char *name)
{
    return starts_with(name, ".L");
}

/* BL, or JIRL with a link register. */
static bool follows_call(const struct call_end *end)
{
    enum { JIRL = 0x13, BL = 0x15 };
    uint32_t instruction = word_before(end, 4, false);
    return instruction >> 26 == BL || (instruction >> 26 == JIRL && (instruction & 0x1f) != 0);
}

const struct machine machine_loongarch = {
    .elf_numbers = {258 /* EM_LOONGARCH */},
    RELOCATIONS(loongarch_kinds),
    .is_marker = is_marker,
    CALLS(follows_call, 4, 4),
    .warns_by_trap = true,
};
