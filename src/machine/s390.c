/* IBM Z, and S/390 before it. */
#include "machine/machine.h"

#include <stdbool.h>
#include <stdint.h>

static const struct relocation_kind s390_kinds[] = {
    {R_390_32, RELOCATION_ABSOLUTE, 32},
    {R_390_64, RELOCATION_ABSOLUTE, 64},
    {R_390_TLS_LDO32, RELOCATION_SET, 32},
    {R_390_TLS_LDO64, RELOCATION_SET, 64},
};

/* BASR, BAS, BRAS or BRASL, with register 14 as the link. */
static bool follows_call(const struct call_end *end)
{
    uint16_t in_two = half_before(end, 2, true), in_four = half_before(end, 4, true);
    return (in_two & 0xfff0) == 0x0de0 || (in_four & 0xfff0) == 0x4de0 || in_four == 0xa7e5 ||
           half_before(end, 6, true) == 0xc0e5;
}

const struct machine machine_s390 = {
    .elf_numbers = {EM_S390},
    RELOCATIONS(s390_kinds),
    CALLS(follows_call, 2, 2),
    .warns_by_trap = true,
};
