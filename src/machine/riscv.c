/* RISC-V. */
#include "base/c_string.h"
#include "machine/machine.h"

#include <stdbool.h>
#include <stdint.h>

/* Linker relaxation may shorten code, so each difference of two addresses is a pair of
 * relocations. */
static const struct relocation_kind riscv_kinds[] = {
    {R_RISCV_32, RELOCATION_ABSOLUTE, 32},
    {R_RISCV_64, RELOCATION_ABSOLUTE, 64},
    {R_RISCV_ADD8, RELOCATION_ADD, 8},
    {R_RISCV_SUB8, RELOCATION_SUBTRACT, 8},
    {R_RISCV_ADD16, RELOCATION_ADD, 16},
    {R_RISCV_SUB16, RELOCATION_SUBTRACT, 16},
    {R_RISCV_ADD32, RELOCATION_ADD, 32},
    {R_RISCV_SUB32, RELOCATION_SUBTRACT, 32},
    {R_RISCV_ADD64, RELOCATION_ADD, 64},
    {R_RISCV_SUB64, RELOCATION_SUBTRACT, 64},
    {R_RISCV_SET6, RELOCATION_SET, 6},
    {R_RISCV_SUB6, RELOCATION_SUBTRACT, 6},
    {R_RISCV_SET8, RELOCATION_SET, 8},
    {R_RISCV_SET16, RELOCATION_SET, 16},
    {R_RISCV_SET32, RELOCATION_SET, 32},
    {60, RELOCATION_SET, RELOCATION_ULEB128},      /* R_RISCV_SET_ULEB128 */
    {61, RELOCATION_SUBTRACT, RELOCATION_ULEB128}, /* R_RISCV_SUB_ULEB128 */
    {R_RISCV_TLS_DTPREL32, RELOCATION_SET, 32},
    {R_RISCV_TLS_DTPREL64, RELOCATION_SET, 64},
    {R_RISCV_RELAX, RELOCATION_KEEP, 8},
};

/* Linker relaxation needs the local labels, so they stay in the symbol table. */
static bool is_marker(const char *name)
{
    return starts_with(name, "$x") || starts_with(name, "$d") || starts_with(name, ".L") || !*name;
}

/* JAL or JALR with a link register, C.JALR, or C.JAL, which only 32-bit code has. */
static bool follows_call(const struct call_end *end)
{
    uint32_t word = word_before(end, 4, false);
    uint16_t half = half_before(end, 2, false);
    bool has_register = half >> 7 & 0x1f, has_link = word >> 7 & 0x1f;
    return (has_link && ((word & 0x7f) == 0x6f || (word & 0x707f) == 0x67)) ||
           (has_register && (half & 0xf07f) == 0x9002) ||
           (end->layout->address_mask == UINT32_MAX && (half & 0xe003) == 0x2001);
}

const struct machine machine_riscv = {
    .elf_numbers = {EM_RISCV},
    RELOCATIONS(riscv_kinds),
    .is_marker = is_marker,
    CALLS(follows_call, 2, 4),
    .warns_by_trap = true,
};
