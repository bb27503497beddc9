/* Hexagon. */
#include "machine/machine.h"

static const struct relocation_kind hexagon_kinds[] = {
    {6, RELOCATION_ABSOLUTE, 32}, /* R_HEX_32 */
    {7, RELOCATION_ABSOLUTE, 16}, /* R_HEX_16 */
    {8, RELOCATION_ABSOLUTE, 8},  /* R_HEX_8 */
    {47, RELOCATION_SET, 32},     /* R_HEX_DTPREL_32 */
};

const struct machine machine_hexagon = {
    .elf_numbers = {EM_QDSP6},
    RELOCATIONS(hexagon_kinds),
};
