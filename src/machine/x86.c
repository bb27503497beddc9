/* x86, in 64 and 32 bits. */
#include "machine/machine.h"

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

const struct machine machine_x86_64 = {
    .elf_numbers = {EM_X86_64},
    RELOCATIONS(x86_64_kinds),
    TRAMPOLINES(x86_64_trampolines),
};

const struct machine machine_x86_32 = {
    .elf_numbers = {EM_386, 6 /* EM_IAMCU */},
    RELOCATIONS(x86_32_kinds),
    TRAMPOLINES(x86_32_trampolines),
};
