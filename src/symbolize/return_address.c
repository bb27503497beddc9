#include "symbolize/return_address.h"

#include "base/compiler.h"
#include "object/code.h"
#include "symbolize/module_internal.h"

#include <elf.h>
#include <stddef.h>

enum {
    INSTRUCTION_SIZE = 4, /* on MIPS and SPARC */
    DELAYED_CALL_SIZE = 2 * INSTRUCTION_SIZE,
    AARCH64_KERNEL_BIT = 55,
    XTENSA_WINDOW_SHIFT = 30,
};

/* A call can be the last instruction of its section. */
static bool follows_code(const struct layout *layout, uint64_t address)
{
    const struct section *section = layout_next_place(layout, address - 1, NULL).section;
    return section && section->is_code;
}

/* The signature takes all the bits that the address does not, and how many those are is a setting
 * of the system that ran the program. The widest that leads into the code is the one. */
static uint64_t strip_aarch64(const struct layout *layout, uint64_t address, uint64_t bias)
{
    static const uint8_t widths[] = {52, 48, 47, 42, 39, 36};
    bool is_kernel = address >> AARCH64_KERNEL_BIT & 1;
    for (size_t i = 0; i < COUNT_OF(widths); i++) {
        uint64_t top = UINT64_MAX << widths[i];
        uint64_t stripped = is_kernel ? address | top : address & ~top;
        if (follows_code(layout, stripped - bias))
            return stripped;
    }
    return address;
}

/* A windowed call replaces the top two bits, and so cannot leave its gigabyte. */
static uint64_t strip_xtensa(const struct layout *layout, uint64_t address, uint64_t bias)
{
    for (uint64_t top = 0; top < 4; top++) {
        uint64_t restored = address % (1 << XTENSA_WINDOW_SHIFT) | top << XTENSA_WINDOW_SHIFT;
        if (follows_code(layout, restored - bias))
            return restored;
    }
    return address;
}

uint64_t return_address_strip(const struct layout *layout, uint64_t address, uint64_t bias)
{
    if (layout->is_relocatable)
        return address;
    if (layout->elf_machine == EM_AARCH64 && !follows_code(layout, address - bias))
        return strip_aarch64(layout, address, bias);
    if (layout->elf_machine == EM_XTENSA && !follows_code(layout, address - bias))
        return strip_xtensa(layout, address, bias);
    return address;
}

/* Returns the instruction that starts `back` bytes before the location, or 0 if the file does not
 * store it. */
static uint32_t instruction_before(struct module *module, struct location location, uint64_t back)
{
    location.value -= back;
    return module_instruction_at(module, location_first_place(module_layout(module), location));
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

static uint64_t mips_distance(struct module *module, struct location returned_to)
{
    /* The low bit marks the instruction sets that have 16-bit instructions. */
    if (returned_to.value % 2 == 1)
        return 2;
    if (!code_is_mips_release_6(module_layout(module)))
        return DELAYED_CALL_SIZE;
    /* A debug file has no instructions. Compilers prefer compact calls, so we assume one there. */
    bool has_code = instruction_before(module, returned_to, DELAYED_CALL_SIZE) != 0;
    uint32_t last = instruction_before(module, returned_to, INSTRUCTION_SIZE);
    return is_compact_call(last) || (!has_code && last == 0) ? INSTRUCTION_SIZE : DELAYED_CALL_SIZE;
}

/* True for CALL, and for a JMPL that links in %o7. */
static bool is_sparc_call(uint32_t instruction)
{
    return instruction >> 30 == 1 || (instruction & 0xfff80000) == 0x9fc00000;
}

/* A call returns to the instruction after its delay slot. The link register holds the address of
 * the call itself, though, and glibc's backtrace reports that. */
static uint64_t sparc_distance(struct module *module, struct location returned_to)
{
    bool is_the_call = !is_sparc_call(instruction_before(module, returned_to, DELAYED_CALL_SIZE)) &&
                       is_sparc_call(instruction_before(module, returned_to, 0));
    return is_the_call ? 0 : DELAYED_CALL_SIZE;
}

static uint64_t distance_to_call(struct module *module, struct location returned_to)
{
    const struct layout *layout = module_layout(module);
    if (layout->elf_machine == EM_ARM) /* The low bit says that the caller is Thumb code. */
        return 1 + returned_to.value % 2;
    if (layout->elf_machine == EM_MIPS)
        return mips_distance(module, returned_to);
    return code_is_sparc(layout) ? sparc_distance(module, returned_to) : 1;
}

struct location return_address_to_call(struct module *module, struct location returned_to)
{
    uint64_t distance = distance_to_call(module, returned_to);
    if (returned_to.value < distance || module_code_is_damaged(module))
        return (struct location){0};
    returned_to.value -= distance;
    return returned_to;
}

/* The address can be just past the symbol's section, where it would lose track of that section. */
struct location return_address_to_call_from(struct module *module,
                                            const struct module_symbol *symbol, uint64_t address)
{
    const struct section *section = symbol->section;
    struct location returned_to = section ? location_in_section(section, address - section->address)
                                          : location_of_address(address);
    uint64_t distance = distance_to_call(module, returned_to);
    if (module_code_is_damaged(module))
        return (struct location){0};
    return location_from_symbol(module_layout(module), symbol, address - distance);
}

bool return_address_is_trampoline(struct module *module, struct location returned_to)
{
    const struct layout *layout = module_layout(module);
    if (layout->elf_machine == EM_ARM)
        returned_to.value &= ~UINT64_C(1);
    return module_is_trampoline(module, location_first_place(layout, returned_to));
}
