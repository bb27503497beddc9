/* The code bytes around a fault, from a kernel's "Code:" line, and their disassembly. */
#ifndef BASE_CODE_DUMP_H
#define BASE_CODE_DUMP_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum { CODE_DUMP_LIMIT = 128 };

enum instruction_set {
    SET_X86_64,
    SET_X86_32,
    SET_AARCH64,
    SET_ARM,
    SET_THUMB,
    SET_RISCV,
    SET_POWERPC
};

struct code_dump {
    enum instruction_set set;
    size_t unit_size; /* bytes in each number that the kernel printed; stored little-endian */
    size_t size, fault;
    uint8_t bytes[CODE_DUMP_LIMIT];
};

struct instruction {
    size_t offset;            /* in the dump */
    const char *bytes, *text; /* as objdump writes them */
    bool is_trapping;
};

struct listing {
    const struct instruction *items;
    size_t count;
};

#endif
