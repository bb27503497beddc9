/* PowerPC. The 64-bit ELFv1 ABI has function descriptors. */
#include "machine/machine.h"

#include <stdbool.h>
#include <stdint.h>

static const struct relocation_kind ppc32_kinds[] = {
    {R_PPC_ADDR32, RELOCATION_ABSOLUTE, 32},
    {R_PPC_UADDR32, RELOCATION_ABSOLUTE, 32},
    {R_PPC_DTPREL32, RELOCATION_SET, 32},
};

/* R_PPC64_TOC is in the function descriptors, which we read for the code's address alone. */
static const struct relocation_kind ppc64_kinds[] = {
    {R_PPC64_ADDR32, RELOCATION_ABSOLUTE, 32},  {R_PPC64_ADDR64, RELOCATION_ABSOLUTE, 64},
    {R_PPC64_UADDR32, RELOCATION_ABSOLUTE, 32}, {R_PPC64_UADDR64, RELOCATION_ABSOLUTE, 64},
    {R_PPC64_DTPREL64, RELOCATION_SET, 64},     {R_PPC64_TOC, RELOCATION_KEEP, 64},
};

/* Any of the four kinds of branch, with its link bit set. */
static bool follows_call(const struct call_end *end)
{
    enum { BC = 16, B = 18, TO_REGISTER = 19, BCLR = 16, BCCTR = 528 };
    uint32_t instruction = word_before(end, 4, end->big_endian);
    uint32_t opcode = instruction >> 26, extended = instruction >> 1 & 0x3ff;
    return instruction & 1 && (opcode == B || opcode == BC ||
                               (opcode == TO_REGISTER && (extended == BCLR || extended == BCCTR)));
}

const struct machine machine_ppc32 = {
    .elf_numbers = {EM_PPC},
    RELOCATIONS(ppc32_kinds),
    CALLS(follows_call, 4, 4),
    .warns_by_trap = true,
};

const struct machine machine_ppc64 = {
    .elf_numbers = {EM_PPC64},
    RELOCATIONS(ppc64_kinds),
    .descriptor_section = ".opd",
    CALLS(follows_call, 4, 4),
    .warns_by_trap = true,
};
