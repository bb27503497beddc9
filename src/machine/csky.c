/* C-SKY. */
#include "machine/machine.h"

static const struct relocation_kind csky_kinds[] = {
    {1, RELOCATION_ABSOLUTE, 32}, /* R_CKCORE_ADDR32 */
    {55, RELOCATION_SET, 32},     /* R_CKCORE_TLS_LDO32 */
    {57, RELOCATION_SET, 32},     /* R_CKCORE_TLS_DTPOFF32 */
};

const struct machine machine_csky = {
    .elf_numbers = {252 /* EM_CSKY */},
    RELOCATIONS(csky_kinds),
    .is_marker = machine_is_mapping_symbol,
};
