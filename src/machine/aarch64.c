/* AArch64, whose return addresses can have a signature and a tag. */
#include "base/compiler.h"
#include "base/layout.h"
#include "machine/machine.h"

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum { KERNEL_BIT = 55 };

static const struct relocation_kind aarch64_kinds[] = {
    {R_AARCH64_ABS32, RELOCATION_ABSOLUTE, 32}, {R_AARCH64_ABS64, RELOCATION_ABSOLUTE, 64},
    {R_AARCH64_ABS16, RELOCATION_ABSOLUTE, 16}, {R_AARCH64_P32_ABS32, RELOCATION_ABSOLUTE, 32},
    {R_AARCH64_TLS_DTPREL, RELOCATION_SET, 64},
};

static const struct trampoline trampolines[] = {{8, {0x68, 0x11, 0x80, 0xd2, 0x01, 0, 0, 0xd4}}};

/* The pointer authentication code fills the bits above the virtual address, whose width depends on
 * the system that ran the program. We take the widest address that points into code. */
static uint64_t strip_signature(const struct layout *layout, uint64_t address, uint64_t bias)
{
    static const uint8_t widths[] = {52, 48, 47, 42, 39, 36};
    bool is_kernel = address >> KERNEL_BIT & 1;
    for (size_t i = 0; i < COUNT_OF(widths); i++) {
        uint64_t top = UINT64_MAX << widths[i];
        uint64_t stripped = is_kernel ? address | top : address & ~top;
        if (machine_follows_code(layout, stripped - bias))
            return stripped;
    }
    return address;
}

/* BL, BLR, or BLR with a signed target. Instructions are little-endian whatever the data is. */
static bool follows_call(const struct call_end *end)
{
    uint32_t instruction = word_before(end, 4, false);
    return (instruction & 0xfc000000) == 0x94000000 || (instruction & 0xfffffc1f) == 0xd63f0000 ||
           (instruction & 0xfefff800) == 0xd63f0800;
}

const struct machine machine_aarch64 = {
    .name = "arm64",
    .usual_bias = 0xaaaaaaaa0000,
    .elf_numbers = {EM_AARCH64},
    RELOCATIONS(aarch64_kinds),
    .is_marker = machine_is_mapping_symbol,
    .strip_return_address = strip_signature,
    TRAMPOLINES(trampolines),
    .pe_number = 0xaa64,
    .macho_number = 0x100000c,
    CALLS(follows_call, 4, 4),
    .tracer_returns = {8, 12},
    .warns_by_trap = true,
};
