/* x86, in 64 and 32 bits. */
#include "base/cursor.h"
#include "machine/machine.h"

#include <stdbool.h>
#include <stdint.h>
#include <string.h>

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

/* Returns the size of an opcode and its operand, from the ModRM byte and the byte after that. */
static int size_with_operand(uint8_t modrm, uint8_t sib)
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
            size_with_operand(call[1], size > 2 ? call[2] : 0) == size)
            return true;
    }
    return false;
}

/* What follows each opcode in 64-bit code: first the one-byte map, then the 0F map. m is a ModRM
 * operand. b, w, e and d are immediates of 1 to 4 bytes, z of 2 or 4, v of 2 to 8, and o is an
 * address. B and Z are m followed by b and z; so are g and G, whose immediate only TEST has. p is a
 * legacy prefix, r is REX, + leads to another map, and x is unknown. LOCK counts as an instruction,
 * as some code jumps over it. */
/* clang-format off */
static const char opcode_maps[2][257] = {
    "mmmmbzxxmmmmbzx+" "mmmmbzxxmmmmbzxx" "mmmmbzpxmmmmbzpx" "mmmmbzpxmmmmbzpx"
    "rrrrrrrrrrrrrrrr" "................" "xx+mppppzZbB...." "bbbbbbbbbbbbbbbb"
    "BZxBmmmmmmmmmmmx" "..........x....." "oooo....bz......" "bbbbbbbbvvvvvvvv"
    "BBw.++BZe.w..bx." "mmmmxxx.mmmmmmmm" "bbbbbbbbddxb...." "..pp..gG......mm",
    "mmmmx.....x.xm.x" "mmmmmmmmmmmmmmmm" "mmmmxxxxmmmmmmmm" "......x.+x+xxxxx"
    "mmmmmmmmmmmmmmmm" "mmmmmmmmmmmmmmmm" "mmmmmmmmmmmmmmmm" "BBBBmmm.xxxxmmmm"
    "dddddddddddddddd" "mmmmmmmmmmmmmmmm" "...mBmxx...mBmmm" "mmmmmmmmmmBmmmmm"
    "mmBmBBBm........" "mmmmmmmmmmmmmmmm" "mmmmmmmmmmmmmmmm" "mmmmmmmmmmmmmmmm"};
/* clang-format on */

/* Takes the rest of an opcode that starts with 0F, or with a VEX or EVEX prefix. */
static char take_long_opcode(struct cursor *code, uint8_t first)
{
    enum { ESCAPE = 0x0f, SHORT_VEX = 0xc5, VEX = 0xc4, MAP_2 = 0x38 };
    unsigned map = 1;
    if (first != ESCAPE) {
        uint8_t selector = cursor_u8(code);
        map = first == SHORT_VEX ? 1 : selector & 0x0f;
        cursor_skip(code, first == SHORT_VEX ? 0 : first == VEX ? 1 : 2);
    }
    uint8_t opcode = cursor_u8(code);
    if (first == ESCAPE && opcode_maps[1][opcode] == '+') {
        map = opcode == MAP_2 ? 2 : 3;
        cursor_skip(code, 1);
    }
    return (char)(map == 1 ? opcode_maps[1][opcode] : map == 2 ? 'm' : map == 3 ? 'B' : 'x');
}

static bool take_instruction(struct cursor *code)
{
    enum { OPERAND_SIZE = 0x66, ADDRESS_SIZE = 0x67, WIDE = 8, NOT_TEST = 0x30 };
    size_t word = 4, address = 8;
    bool is_wide = false;
    uint8_t byte;
    char form;
    do {
        form = opcode_maps[0][byte = cursor_u8(code)];
        word = byte == OPERAND_SIZE ? 2 : word;
        address = byte == ADDRESS_SIZE ? 4 : address;
        is_wide |= form == 'r' && (byte & WIDE);
    } while (form == 'p' || form == 'r');
    if (form == '+')
        form = take_long_opcode(code, byte);
    if (strchr("mBZgG", form)) {
        uint8_t modrm = (uint8_t)cursor_peek(*code, 0, 1);
        cursor_skip(code, (size_t)size_with_operand(modrm, (uint8_t)cursor_peek(*code, 1, 1)) - 1);
        if ((form == 'g' || form == 'G') && (modrm & NOT_TEST))
            form = 'm';
    }
    static const char forms[] = ".mbBgwedzZGvo";
    size_t z = is_wide ? 4 : word;
    const size_t immediates[] = {0, 0, 1, 1, 1, 2, 3, 4, z, z, z, is_wide ? 8 : word, address};
    const char *known = strchr(forms, form);
    return known && cursor_skip(code, immediates[known - forms]) && !code->failed;
}

const struct machine machine_x86_64 = {
    .name = "x86_64",
    .take_instruction = take_instruction,
    .usual_bias = 0x555555554000,
    .trampoline_alignment = 16,
    .elf_numbers = {EM_X86_64},
    RELOCATIONS(x86_64_kinds),
    TRAMPOLINES(x86_64_trampolines),
    .pe_number = 0x8664,
    .macho_number = 0x1000007,
    CALLS(follows_call, 1, 1),
    .tracer_returns = {5, 9},
    .warns_by_trap = true,
};

const struct machine machine_x86_32 = {
    .name = "x86",
    .usual_bias = 0x56555000,
    .elf_numbers = {EM_386, 6 /* EM_IAMCU */},
    RELOCATIONS(x86_32_kinds),
    TRAMPOLINES(x86_32_trampolines),
    .pe_number = 0x14c,
    .macho_number = 7,
    CALLS(follows_call, 1, 1),
    .warns_by_trap = true,
};
