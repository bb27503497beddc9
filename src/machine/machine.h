/* What differs between architectures. Each has a file in this folder, and a line in MACHINES. Other
 * code uses the members of a `struct machine`, and never tests for a particular machine. */
#ifndef MACHINE_MACHINE_H
#define MACHINE_MACHINE_H

#include "base/compiler.h"
#include "base/cursor.h"
#include "base/layout.h"

#include <elf.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* S is the symbol's address, and A the addend. */
enum relocation_action {
    RELOCATION_KEEP,        /* The stored value is right until a linker deletes code. */
    RELOCATION_ABSOLUTE,    /* field = S + A, which must fit */
    RELOCATION_SET,         /* field = S + A, cut to size */
    RELOCATION_ADD,         /* field += S + A */
    RELOCATION_SUBTRACT,    /* field -= S + A */
    RELOCATION_SUBTRAHEND,  /* The next relocation's S is reduced by this one's. */
    RELOCATION_ADD_SECTION, /* field += the address of the symbol's section */
};

/* A value of `bits` that means a ULEB128 field, whose length does not change. */
enum { RELOCATION_ULEB128 = 0 };

struct relocation_kind {
    uint32_t type;
    enum relocation_action action;
    uint8_t bits; /* The field is the low bits of the fewest bytes that can hold this many. */
};

/* Code that returns from a signal handler, by the system call rt_sigreturn or sigreturn. */
struct trampoline {
    uint8_t size;
    uint8_t code[9];
};

/* A return address, and a callback to read the code before it. */
struct return_site {
    uint64_t address;
    /* Returns the instruction `distance` bytes before the address, or 0 if the file lacks it. */
    uint32_t (*instruction_before)(const struct return_site *site, uint64_t distance);
};

enum { LONGEST_CALL = 8 }; /* in bytes, with any delay slot, and without prefixes */

/* An address at which a call may end, and the code before it. Bytes from before its section are
 * zeros. */
struct call_end {
    const uint8_t *next; /* the code at `address`; the LONGEST_CALL bytes before it can be read */
    uint64_t address;
    bool big_endian;
    const struct layout *layout;
};

/* Every member may be zero, which gives the usual behaviour. */
struct machine {
    const char *name; /* as a log may give it */
    uint16_t elf_numbers[4], pe_number;
    uint32_t macho_number;
    /* Distinguishes this machine from a later one in MACHINES that has the same ELF number. */
    bool (*is_elf_variant)(uint32_t flags, uint8_t os_abi);

    /* What the ELF relocations in debug sections do. The tables give a type by number if some
     * <elf.h> lacks its name. A thread-local variable's offset is relocated to an address, like any
     * other variable's. */
    const struct relocation_kind *relocations;
    size_t relocation_count;
    /* In a 64-bit r_info the symbol comes first, whatever the byte order. */
    bool stores_relocation_symbol_first;

    bool has_short_addresses;    /* Its DWARF may have addresses of two bytes. */
    bool sign_extends_addresses; /* A 64-bit file's DWARF may store only the low 32 bits. */
    uint8_t mode_bit;            /* In a function's address, it selects the instruction set. */

    uint8_t function_symbol_type; /* a second ELF symbol type for functions, beside STT_FUNC */
    /* True for a local symbol that only marks a change of instruction set, or serves a linker. */
    bool (*is_marker)(const char *name);
    /* A function's symbol in this section points to a descriptor, which starts with its address. */
    const char *descriptor_section;

    /* Clears extra top bits of a return address, such as a signature, choosing the candidate that
     * follows code. `bias` is what the loader added to the file's addresses. */
    uint64_t (*strip_return_address)(const struct layout *layout, uint64_t address, uint64_t bias);
    /* Returns how many bytes to step back from a return address to reach the line of its call. The
     * usual distance is 1. */
    uint64_t (*distance_to_call)(const struct return_site *site);
    bool reads_calls; /* `distance_to_call` reads code, so an index must save the code. */

    /* For variable-length instructions. Skips one, or returns false if its opcode is unknown. */
    bool (*take_instruction)(struct cursor *code);

    /* True if a call would return to the address, which is aligned and has no mode bit. Bytes that
     * only look like a call may pass, but a real call must never fail. */
    bool (*follows_call)(const struct call_end *end);
    uint8_t instruction_alignment; /* These two must be set with `follows_call`, as CALLS does. */
    uint8_t longest_step_back;     /* the most that an unwinder subtracts from a return address */
    /* The offsets in a function to which a call of Linux's tracer returns, without and with a
     * landing pad for indirect branches. The file may have no-ops there. */
    uint8_t tracer_returns[2];

    bool warns_by_trap; /* Linux's WARN is a trap here, and a call on other machines. */
    /* The alignment of the C library's signal trampoline, if stricter than most return
     * addresses'. */
    uint8_t trampoline_alignment;

    uint64_t usual_bias; /* Linux's load bias for a PIE without address randomisation */

    /* A machine whose trampolines are all in the vDSO lists none. */
    const struct trampoline *trampolines;
    size_t trampoline_count;
};

#define RELOCATIONS(table) .relocations = (table), .relocation_count = COUNT_OF(table)
#define CALLS(test, alignment, step_back)                                                          \
    .follows_call = (test), .instruction_alignment = (alignment), .longest_step_back = (step_back)
#define TRAMPOLINES(table) .trampolines = (table), .trampoline_count = COUNT_OF(table)

/* clang-format off */
#define MACHINES(X) \
    X(x86_64) X(x86_32) X(aarch64) X(arm) X(amdgpu) X(arc) X(avr) X(bpf) X(csky) X(hexagon) \
    X(loongarch) X(mips_compressed) X(mips_release_6) X(mips) X(msp430x) X(msp430) X(ppc32) \
    X(ppc64) X(riscv) X(s390) X(sparc) X(xtensa) X(other_16_bit) X(other_with_traps)
/* clang-format on */

#define DECLARE_MACHINE(name) extern const struct machine machine_##name;
MACHINES(DECLARE_MACHINE)

/* For a machine that is not in the list, or a format that names no machine. */
extern const struct machine machine_unknown;

const struct machine *machine_from_elf(uint16_t number, uint32_t flags, uint8_t os_abi);

const struct machine *machine_from_pe(uint16_t number);
const struct machine *machine_from_macho(uint32_t number);

/* Returns NULL for an unknown type. */
const struct relocation_kind *machine_relocation(const struct machine *machine, uint32_t type);

/* The rest is for the machines' own files. */

/* These return the half-word or the word that starts `distance` bytes before the address. */
static inline uint16_t half_before(const struct call_end *end, int distance, bool big_endian)
{
    const uint8_t *at = end->next - distance;
    return (uint16_t)(at[big_endian] | at[!big_endian] << 8);
}

static inline uint32_t word_before(const struct call_end *end, int distance, bool big_endian)
{
    uint32_t first = half_before(end, distance, big_endian);
    uint32_t second = half_before(end, distance - 2, big_endian);
    return big_endian ? first << 16 | second : second << 16 | first;
}

/* True for the mapping symbols of Arm's ABI, such as "$d" and "$t.1". */
bool machine_is_mapping_symbol(const char *name);

/* True if the byte before the address is code. A call can be the last instruction of a section. */
bool machine_follows_code(const struct layout *layout, uint64_t address);

#endif
