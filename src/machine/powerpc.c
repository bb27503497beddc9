/* PowerPC. The 64-bit ELFv1 ABI has function descriptors. */
#include "machine/machine.h"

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

const struct machine machine_ppc32 = {
    .elf_numbers = {EM_PPC},
    RELOCATIONS(ppc32_kinds),
};

const struct machine machine_ppc64 = {
    .elf_numbers = {EM_PPC64},
    RELOCATIONS(ppc64_kinds),
    .descriptor_section = ".opd",
};
