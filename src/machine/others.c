/* Processors whose relocations we leave to libbfd. */
#include "machine/machine.h"

#include <stdbool.h>

const struct machine machine_other_with_traps = {
    .elf_numbers = {EM_PARISC, EM_SH},
    .warns_by_trap = true,
};

const struct machine machine_other_16_bit = {
    .elf_numbers = {EM_68HC11, EM_68HC12, EM_H8_300, EM_Z80},
    .has_short_addresses = true,
};
