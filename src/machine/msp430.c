/* MSP430, which has two numberings of its relocations. */
#include "machine/machine.h"

#include <stdbool.h>
#include <stdint.h>

static const struct relocation_kind msp430_kinds[] = {
    {1, RELOCATION_ABSOLUTE, 32},                    /* R_MSP430_32 */
    {3, RELOCATION_ABSOLUTE, 16},                    /* R_MSP430_16 */
    {5, RELOCATION_ABSOLUTE, 16},                    /* R_MSP430_16_BYTE */
    {9, RELOCATION_ABSOLUTE, 8},                     /* R_MSP430_8 */
    {10, RELOCATION_SUBTRAHEND, 32},                 /* R_MSP430_SYM_DIFF */
    {11, RELOCATION_SET, RELOCATION_ULEB128},        /* R_MSP430_GNU_SET_ULEB128 */
    {12, RELOCATION_SUBTRAHEND, RELOCATION_ULEB128}, /* R_MSP430_GNU_SUB_ULEB128 */
};

static const struct relocation_kind msp430x_kinds[] = {
    {1, RELOCATION_ABSOLUTE, 32},                    /* R_MSP430_ABS32 */
    {2, RELOCATION_ABSOLUTE, 16},                    /* R_MSP430_ABS16 */
    {3, RELOCATION_ABSOLUTE, 8},                     /* R_MSP430_ABS8 */
    {15, RELOCATION_ABSOLUTE, 16},                   /* R_MSP430X_ABS16 */
    {21, RELOCATION_SUBTRAHEND, 32},                 /* R_MSP430X_SYM_DIFF */
    {22, RELOCATION_SET, RELOCATION_ULEB128},        /* R_MSP430X_GNU_SET_ULEB128 */
    {23, RELOCATION_SUBTRAHEND, RELOCATION_ULEB128}, /* R_MSP430X_GNU_SUB_ULEB128 */
};

/* TI's compiler, which names no OS ABI, always uses the MSP430X numbering. */
static bool uses_msp430x_types(uint32_t flags, uint8_t os_abi)
{
    enum { MODEL_MASK = 0xff, MODEL_MSP430X = 45 };
    return (flags & MODEL_MASK) == MODEL_MSP430X || os_abi == ELFOSABI_NONE;
}

/* CALL or CALLA. */
static bool is_call(uint16_t instruction)
{
    return (instruction & 0xffc0) == 0x1280 || (instruction >= 0x1340 && instruction < 0x13c0);
}

/* A call is one word, or two if its operand needs one. */
static bool follows_call(const struct call_end *end)
{
    return is_call(half_before(end, 2, false)) || is_call(half_before(end, 4, false));
}

const struct machine machine_msp430 = {
    .elf_numbers = {EM_MSP430},
    RELOCATIONS(msp430_kinds),
    .has_short_addresses = true,
    CALLS(follows_call, 2, 2),
};

const struct machine machine_msp430x = {
    .elf_numbers = {EM_MSP430},
    RELOCATIONS(msp430x_kinds),
    .is_elf_variant = uses_msp430x_types,
    .has_short_addresses = true,
    CALLS(follows_call, 2, 2),
};
