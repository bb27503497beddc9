/* AVR. */
#include "machine/machine.h"

#include <stdbool.h>

static const struct relocation_kind avr_kinds[] = {
    {1, RELOCATION_ABSOLUTE, 32}, /* R_AVR_32 */
    {4, RELOCATION_ABSOLUTE, 16}, /* R_AVR_16 */
    {26, RELOCATION_ABSOLUTE, 8}, /* R_AVR_8 */
    {30, RELOCATION_KEEP, 8},     /* R_AVR_DIFF8 */
    {31, RELOCATION_KEEP, 16},    /* R_AVR_DIFF16 */
    {32, RELOCATION_KEEP, 32},    /* R_AVR_DIFF32 */
};

const struct machine machine_avr = {
    .elf_numbers = {EM_AVR},
    RELOCATIONS(avr_kinds),
    .has_short_addresses = true,
};
