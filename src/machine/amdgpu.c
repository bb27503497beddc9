/* AMD's graphics processors. */
#include "machine/machine.h"

static const struct relocation_kind amdgpu_kinds[] = {
    {3, RELOCATION_ABSOLUTE, 64}, /* R_AMDGPU_ABS64 */
    {6, RELOCATION_ABSOLUTE, 32}, /* R_AMDGPU_ABS32 */
};

const struct machine machine_amdgpu = {
    .elf_numbers = {EM_AMDGPU},
    RELOCATIONS(amdgpu_kinds),
};
