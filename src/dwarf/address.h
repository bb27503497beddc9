/* Converts DWARF's addresses to the form that the file's sections and symbols use. */
#ifndef DWARF_ADDRESS_H
#define DWARF_ADDRESS_H

#include <stdint.h>

/* MIPS sign-extends 32-bit addresses, so a kernel's 0x80000000 may also be 0xffffffff80000000. */
enum address_rule {
    ADDRESSES_AS_STORED,
    ADDRESSES_NARROWED, /* a 32-bit file, which objcopy may have made from a 64-bit one */
    ADDRESSES_WIDENED,  /* a 64-bit MIPS file, whose DWARF has 4-byte addresses under -msym32 */
    /* WebAssembly, where 0 and 1 always mean discarded code. They become -1. */
    ADDRESSES_ABOVE_ONE,
};

/* Converts an address that was stored in `size` bytes. */
static inline uint64_t address_convert(enum address_rule rule, uint64_t address, unsigned size)
{
    if (rule == ADDRESSES_AS_STORED)
        return address;
    if (rule == ADDRESSES_ABOVE_ONE)
        return address > 1 ? address : UINT32_MAX;
    uint64_t extended = (uint64_t)(int32_t)address;
    if (rule == ADDRESSES_NARROWED && address == extended)
        return (uint32_t)address;
    if (rule == ADDRESSES_WIDENED && size == sizeof(uint32_t) && address <= UINT32_MAX)
        return extended;
    return address;
}

#endif
