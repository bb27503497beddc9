/* AVR. */
#include "machine/machine.h"

#include <stdbool.h>
#include <stdint.h>

static const struct relocation_kind avr_kinds[] = {
    {1, RELOCATION_ABSOLUTE, 32}, /* R_AVR_32 */
    {4, RELOCATION_ABSOLUTE, 16}, /* R_AVR_16 */
    {26, RELOCATION_ABSOLUTE, 8}, /* R_AVR_8 */
    {30, RELOCATION_KEEP, 8},     /* R_AVR_DIFF8 */
    {31, RELOCATION_KEEP, 16},    /* R_AVR_DIFF16 */
    {32, RELOCATION_KEEP, 32},    /* R_AVR_DIFF32 */
};

/* RCALL, ICALL, EICALL or CALL. */
static bool follows_call(const struct call_end *end)
{
    uint16_t last = half_before(end, 2, false);
    return (last & 0xf000) == 0xd000 || (last & 0xffef) == 0x9509 ||
           (half_before(end, 4, false) & 0xfe0e) == 0x940e;
}

const struct machine machine_avr = {
    .elf_numbers = {EM_AVR},
    RELOCATIONS(avr_kinds),
    .has_short_addresses = true,
    CALLS(follows_call, 2, 2),
};
