/* SPARC, in 32 and 64 bits. */
#include "machine/machine.h"

#include <stdbool.h>
#include <stdint.h>

enum { DELAYED_CALL_SIZE = 8 };

static const struct relocation_kind sparc_kinds[] = {
    {R_SPARC_UA32, RELOCATION_ABSOLUTE, 32},    {R_SPARC_UA64, RELOCATION_ABSOLUTE, 64},
    {R_SPARC_32, RELOCATION_ABSOLUTE, 32},      {R_SPARC_64, RELOCATION_ABSOLUTE, 64},
    {R_SPARC_TLS_DTPOFF32, RELOCATION_SET, 32}, {R_SPARC_TLS_DTPOFF64, RELOCATION_SET, 64},
};

/* True for CALL, and for a JMPL that links in %o7. */
static bool is_call(uint32_t instruction)
{
    return instruction >> 30 == 1 || (instruction & 0xfff80000) == 0x9fc00000;
}

/* A call returns to the instruction after its delay slot. The link register holds the address of
 * the call itself, though, and glibc's backtrace reports that. */
static uint64_t distance_to_call(const struct return_site *site)
{
    bool is_the_call = !is_call(site->instruction_before(site, DELAYED_CALL_SIZE)) &&
                       is_call(site->instruction_before(site, 0));
    return is_the_call ? 0 : DELAYED_CALL_SIZE;
}

static bool follows_call(const struct call_end *end)
{
    return is_call(word_before(end, DELAYED_CALL_SIZE, true));
}

const struct machine machine_sparc = {
    .elf_numbers = {EM_SPARC, EM_SPARC32PLUS, EM_SPARCV9},
    RELOCATIONS(sparc_kinds),
    .distance_to_call = distance_to_call,
    .reads_calls = true,
    CALLS(follows_call, 4, DELAYED_CALL_SIZE),
};
