/* 32-bit Arm, in which an odd address means Thumb code. */
#include "machine/machine.h"

#include <stdint.h>

static const struct relocation_kind arm_kinds[] = {
    {R_ARM_ABS32, RELOCATION_ABSOLUTE, 32}, {R_ARM_ABS16, RELOCATION_ABSOLUTE, 16},
    {R_ARM_ABS8, RELOCATION_ABSOLUTE, 8},   {R_ARM_TARGET1, RELOCATION_ABSOLUTE, 32},
    {R_ARM_SBREL32, RELOCATION_SET, 32},    {R_ARM_TLS_LDO32, RELOCATION_SET, 32},
};

static const struct trampoline trampolines[] = {
    {8, {0xad, 0x70, 0xa0, 0xe3, 0, 0, 0, 0xef}},
    {8, {0x77, 0x70, 0xa0, 0xe3, 0, 0, 0, 0xef}},
    {6, {0x4f, 0xf0, 0xad, 0x07, 0, 0xdf}},
    {6, {0x4f, 0xf0, 0x77, 0x07, 0, 0xdf}},
};

static uint64_t distance_to_call(const struct return_site *site)
{
    return 1 + site->address % 2;
}

const struct machine machine_arm = {
    .elf_numbers = {EM_ARM},
    RELOCATIONS(arm_kinds),
    .mode_bit = 1,
    .function_symbol_type = STT_ARM_TFUNC,
    .is_marker = machine_is_mapping_symbol,
    .distance_to_call = distance_to_call,
    TRAMPOLINES(trampolines),
};
