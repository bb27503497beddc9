/* The kernel's BPF machine. */
#include "machine/machine.h"

/* Older LLVM uses the instructions' types, 1 and 10, for data too. GNU as 2.40 has types of its
 * own, 11 and 12, and stores the symbol's offset along with the addend. */
static const struct relocation_kind bpf_kinds[] = {
    {1, RELOCATION_ABSOLUTE, 64},     /* R_BPF_64_64 */
    {2, RELOCATION_ABSOLUTE, 64},     /* R_BPF_64_ABS64 */
    {3, RELOCATION_ABSOLUTE, 32},     /* R_BPF_64_ABS32 */
    {4, RELOCATION_ABSOLUTE, 32},     /* R_BPF_64_NODYLD32 */
    {10, RELOCATION_ABSOLUTE, 32},    /* R_BPF_64_32 */
    {11, RELOCATION_ADD_SECTION, 32}, /* R_BPF_DATA_32 */
    {12, RELOCATION_ADD_SECTION, 64}, /* R_BPF_DATA_64 */
};

const struct machine machine_bpf = {
    .elf_numbers = {EM_BPF},
    RELOCATIONS(bpf_kinds),
};
