/* Xtensa, whose return addresses hold the size of a register window. */
#include "base/layout.h"
#include "machine/machine.h"

#include <stdbool.h>
#include <stdint.h>

enum { WINDOW_SHIFT = 30 };

/* R_XTENSA_32 has an addend in the field as well as in the relocation. */
static const struct relocation_kind xtensa_kinds[] = {
    {1, RELOCATION_ADD, 32},   /* R_XTENSA_32 */
    {52, RELOCATION_SET, 32},  /* R_XTENSA_TLS_DTPOFF */
    {17, RELOCATION_KEEP, 8},  /* R_XTENSA_DIFF8 */
    {18, RELOCATION_KEEP, 16}, /* R_XTENSA_DIFF16 */
    {19, RELOCATION_KEEP, 32}, /* R_XTENSA_DIFF32 */
    {57, RELOCATION_KEEP, 8},  /* R_XTENSA_PDIFF8 */
    {58, RELOCATION_KEEP, 16}, /* R_XTENSA_PDIFF16 */
    {59, RELOCATION_KEEP, 32}, /* R_XTENSA_PDIFF32 */
    {60, RELOCATION_KEEP, 8},  /* R_XTENSA_NDIFF8 */
    {61, RELOCATION_KEEP, 16}, /* R_XTENSA_NDIFF16 */
    {62, RELOCATION_KEEP, 32}, /* R_XTENSA_NDIFF32 */
};

/* A windowed call overwrites the top two bits of its return address, so all four values are
 * tried. */
static uint64_t strip_window_size(const struct layout *layout, uint64_t address, uint64_t bias)
{
    for (uint64_t top = 0; top < 4; top++) {
        uint64_t restored = address % (1 << WINDOW_SHIFT) | top << WINDOW_SHIFT;
        if (machine_follows_code(layout, restored - bias))
            return restored;
    }
    return address;
}

/* CALLn or CALLXn, for any size of window. Big-endian code has its fields in the other order. */
static bool follows_call(const struct call_end *end)
{
    uint32_t word = word_before(end, 4, end->big_endian);
    if (end->big_endian)
        return (word & 0xf00000) == 0x500000 || (word & 0xf30fff) == 0x030000;
    return (word >> 8 & 0xf) == 0x5 || (word >> 8 & 0xfff0cf) == 0xc0;
}

const struct machine machine_xtensa = {
    .elf_numbers = {EM_XTENSA},
    RELOCATIONS(xtensa_kinds),
    .strip_return_address = strip_window_size,
    CALLS(follows_call, 1, 3),
};
