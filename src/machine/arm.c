/* 32-bit Arm, in which an odd address means Thumb code. */
#include "machine/machine.h"

#include <stdbool.h>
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

/* A return address into Thumb code is one higher than its instruction. */
static uint64_t distance_to_call(const struct return_site *site)
{
    return 1 + site->address % 2;
}

/* BLX with a register, or BL or BLX with an offset. */
static bool follows_thumb_call(const struct call_end *end, bool big_endian)
{
    uint16_t last = half_before(end, 2, big_endian);
    return (last & 0xff87) == 0x4780 ||
           ((half_before(end, 4, big_endian) & 0xf800) == 0xf000 && (last & 0xc000) == 0xc000);
}

/* BL or BLX in Arm code, or a jump after "mov lr, pc", which is how code before Armv5 calls. */
static bool follows_arm_call(const struct call_end *end, bool big_endian)
{
    uint32_t last = word_before(end, 4, big_endian);
    return end->address % 4 == 0 &&
           ((last & 0x0f000000) == 0x0b000000 || (last & 0xfe000000) == 0xfa000000 ||
            (last & 0x0ffffff0) == 0x012fff30 ||
            (word_before(end, 8, big_endian) & 0x0fffffff) == 0x01a0e00f);
}

/* Both instruction sets are tried, as many unwinders drop the Thumb bit. In a big-endian file both
 * byte orders are tried, as most such files have little-endian code. */
static bool follows_call(const struct call_end *end)
{
    return follows_thumb_call(end, false) || follows_arm_call(end, false) ||
           (end->big_endian && (follows_thumb_call(end, true) || follows_arm_call(end, true)));
}

const struct machine machine_arm = {
    .name = "arm",
    .elf_numbers = {EM_ARM},
    .macho_number = 12,
    RELOCATIONS(arm_kinds),
    .mode_bit = 1,
    .function_symbol_type = STT_ARM_TFUNC,
    .is_marker = machine_is_mapping_symbol,
    .distance_to_call = distance_to_call,
    TRAMPOLINES(trampolines),
    CALLS(follows_call, 2, 4),
};
