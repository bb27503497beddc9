/* x86, in 64 and 32 bits. */
#include "machine/machine.h"

#include <stdbool.h>
#include <stdint.h>

static const struct relocation_kind x86_64_kinds[] = {
    {R_X86_64_32, RELOCATION_ABSOLUTE, 32},  {R_X86_64_64, RELOCATION_ABSOLUTE, 64},
    {R_X86_64_32S, RELOCATION_ABSOLUTE, 32}, {R_X86_64_DTPOFF32, RELOCATION_SET, 32},
    {R_X86_64_DTPOFF64, RELOCATION_SET, 64},
};

static const struct relocation_kind x86_32_kinds[] = {
    {R_386_32, RELOCATION_ABSOLUTE, 32},
    {R_386_TLS_LDO_32, RELOCATION_SET, 32},
};

static const struct trampoline x86_64_trampolines[] = {
    {9, {0x48, 0xc7, 0xc0, 0x0f, 0, 0, 0, 0x0f, 0x05}},
};

static const struct trampoline x86_32_trampolines[] = {
    {7, {0xb8, 0xad, 0, 0, 0, 0xcd, 0x80}},
    {8, {0x58, 0xb8, 0x77, 0, 0, 0, 0xcd, 0x80}},
};

/* Returns the size of an indirect call from its ModRM byte and the byte after that. */
static int indirect_call_size(uint8_t modrm, uint8_t sib)
{
    enum { REGISTER = 3, HAS_SIB = 4, NO_BASE = 5 };
    unsigned mode = modrm >> 6, base = modrm & 7;
    if (mode == REGISTER)
        return 2;
    int size = base == HAS_SIB ? 3 : 2;
    if (mode == 0)
        return (base == HAS_SIB ? sib & 7 : base) == NO_BASE ? size + 4 : size;
    return size + (mode == 1 ? 1 : 4);
}

/* Any byte can be E8, so a direct call must also lead to code. */
static bool leads_to_code(const struct call_end *end)
{
    uint64_t target = end->address + (uint64_t)(int32_t)word_before(end, 4, false);
    return end->layout->is_relocatable ||
           machine_follows_code(end->layout, (target & end->layout->address_mask) + 1);
}

static bool follows_call(const struct call_end *end)
{
    enum { DIRECT = 0xe8, INDIRECT = 0xff, OPERATION_MASK = 0x38, NEAR_CALL = 0x10 };
    if (end->next[-5] == DIRECT && leads_to_code(end))
        return true;
#pragma GCC unroll 6
    for (int size = 2; size < LONGEST_CALL; size++) {
        const uint8_t *call = end->next - size;
        if (call[0] == INDIRECT && (call[1] & OPERATION_MASK) == NEAR_CALL &&
            indirect_call_size(call[1], size > 2 ? call[2] : 0) == size)
            return true;
    }
    return false;
}

const struct machine machine_x86_64 = {
    .elf_numbers = {EM_X86_64},
    RELOCATIONS(x86_64_kinds),
    TRAMPOLINES(x86_64_trampolines),
    .pe_number = 0x8664,
    .macho_number = 0x1000007,
    CALLS(follows_call, 1, 1),
    .warns_by_trap = true,
};

const struct machine machine_x86_32 = {
    .elf_numbers = {EM_386, 6 /* EM_IAMCU */},
    RELOCATIONS(x86_32_kinds),
    TRAMPOLINES(x86_32_trampolines),
    .pe_number = 0x14c,
    .macho_number = 7,
    CALLS(follows_call, 1, 1),
    .warns_by_trap = true,
};
