/* ARC. */
#include "machine/machine.h"

static const struct relocation_kind arc_kinds[] = {
    {4, RELOCATION_ABSOLUTE, 32}, /* R_ARC_32 */
    {2, RELOCATION_ABSOLUTE, 16}, /* R_ARC_16 */
    {1, RELOCATION_ABSOLUTE, 8},  /* R_ARC_8 */
    {67, RELOCATION_SET, 32},     /* R_ARC_TLS_DTPOFF */
};

const struct machine machine_arc = {
    .elf_numbers = {EM_ARC_COMPACT, 195 /* EM_ARCV2 */},
    RELOCATIONS(arc_kinds),
};
