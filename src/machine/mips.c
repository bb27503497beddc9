/* MIPS, whose calls have a delay slot, except for the compact calls of release 6. */
#include "machine/machine.h"

#include <stdbool.h>
#include <stdint.h>

enum { INSTRUCTION_SIZE = 4, DELAYED_CALL_SIZE = 2 * INSTRUCTION_SIZE };

static const struct relocation_kind mips_kinds[] = {
    {R_MIPS_32, RELOCATION_ABSOLUTE, 32},
    {R_MIPS_64, RELOCATION_ABSOLUTE, 64},
    {R_MIPS_TLS_DTPREL32, RELOCATION_SET, 32},
    {R_MIPS_TLS_DTPREL64, RELOCATION_SET, 64},
};

static bool is_release_6(uint32_t flags, uint8_t os_abi)
{
    (void)os_abi;
    enum { ARCH_32R6 = 0x9, ARCH_64R6 = 0xa, ARCH_SHIFT = 28 };
    return flags >> ARCH_SHIFT == ARCH_32R6 || flags >> ARCH_SHIFT == ARCH_64R6;
}

static bool is_compressed(uint32_t flags, uint8_t os_abi)
{
    (void)os_abi;
    enum { USES_MICROMIPS = 0x02000000, USES_MIPS16 = 0x04000000 };
    return flags & (USES_MICROMIPS | USES_MIPS16);
}

/* True for the calls of MIPS release 6 that have no delay slot: BALC, JIALC, and the conditional
 * ones that link. In earlier releases the same opcodes load, store and add. */
static bool is_compact_call(uint32_t instruction)
{
    enum { POP06 = 0x06, POP07 = 0x07, POP10 = 0x08, POP30 = 0x18, BALC = 0x3a, POP76 = 0x3e };
    uint32_t opcode = instruction >> 26;
    uint32_t rs = instruction >> 21 & 0x1f;
    uint32_t rt = instruction >> 16 & 0x1f;
    if (opcode == POP06 || opcode == POP07)
        return rt != 0 && (rs == 0 || rs == rt);
    if (opcode == POP10 || opcode == POP30)
        return rt != 0 && rs == 0;
    return opcode == BALC || (opcode == POP76 && rs == 0);
}

/* An odd address means microMIPS or MIPS16, which have 16-bit instructions. */
static uint64_t distance_to_call(const struct return_site *site)
{
    return site->address % 2 == 1 ? 2 : DELAYED_CALL_SIZE;
}

static uint64_t distance_in_release_6(const struct return_site *site)
{
    if (site->address % 2 == 1)
        return distance_to_call(site);
    /* A debug file has no instructions. Compilers prefer compact calls, so we assume one there. */
    bool has_code = site->instruction_before(site, DELAYED_CALL_SIZE) != 0;
    uint32_t last = site->instruction_before(site, INSTRUCTION_SIZE);
    return is_compact_call(last) || (!has_code && last == 0) ? INSTRUCTION_SIZE : DELAYED_CALL_SIZE;
}

/* JAL, JALX, JALR with a link register, or one of the branches that link. */
static bool follows_delayed_call(const struct call_end *end)
{
    enum { SPECIAL = 0x00, REGIMM = 0x01, JAL = 0x03, JALX = 0x1d, JALR = 0x09 };
    uint32_t instruction = word_before(end, DELAYED_CALL_SIZE, end->big_endian);
    uint32_t opcode = instruction >> 26;
    return opcode == JAL || opcode == JALX ||
           (opcode == SPECIAL && (instruction & 0x3f) == JALR && (instruction >> 11 & 0x1f) != 0) ||
           (opcode == REGIMM && (instruction >> 16 & 0x1c) == 0x10);
}

static bool follows_call_in_release_6(const struct call_end *end)
{
    return follows_delayed_call(end) ||
           is_compact_call(word_before(end, INSTRUCTION_SIZE, end->big_endian));
}

#define IN_ALL_RELEASES                                                                            \
    .elf_numbers = {EM_MIPS}, RELOCATIONS(mips_kinds), .stores_relocation_symbol_first = true,     \
    .sign_extends_addresses = true, .mode_bit = 1

const struct machine machine_mips = {
    IN_ALL_RELEASES,
    .distance_to_call = distance_to_call,
    CALLS(follows_delayed_call, INSTRUCTION_SIZE, DELAYED_CALL_SIZE),
};

/* microMIPS and MIPS16, whose calls we do not decode. */
const struct machine machine_mips_compressed = {
    IN_ALL_RELEASES,
    .is_elf_variant = is_compressed,
    .distance_to_call = distance_to_call,
};

const struct machine machine_mips_release_6 = {
    IN_ALL_RELEASES,
    .is_elf_variant = is_release_6,
    .distance_to_call = distance_in_release_6,
    .reads_calls = true,
    CALLS(follows_call_in_release_6, INSTRUCTION_SIZE, DELAYED_CALL_SIZE),
};
