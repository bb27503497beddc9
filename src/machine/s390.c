/* IBM Z, and S/390 before it. */
#include "machine/machine.h"

static const struct relocation_kind s390_kinds[] = {
    {R_390_32, RELOCATION_ABSOLUTE, 32},
    {R_390_64, RELOCATION_ABSOLUTE, 64},
    {R_390_TLS_LDO32, RELOCATION_SET, 32},
    {R_390_TLS_LDO64, RELOCATION_SET, 64},
};

const struct machine machine_s390 = {
    .elf_numbers = {EM_S390},
    RELOCATIONS(s390_kinds),
};
