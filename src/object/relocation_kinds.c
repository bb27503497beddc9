#include "object/relocation_kinds.h"

#include "base/compiler.h"
#include "object/elf_machines.h"

#include <elf.h>
#include <stdbool.h>

/* A type is a number where <elf.h> may not name it. The offset of a thread-local variable (DTPOFF,
 * DTPREL, LDO) becomes an address in our layout, like any other variable's. */

static const struct relocation_kind x86_64_kinds[] = {
    {R_X86_64_32, RELOCATION_ABSOLUTE, 32},  {R_X86_64_64, RELOCATION_ABSOLUTE, 64},
    {R_X86_64_32S, RELOCATION_ABSOLUTE, 32}, {R_X86_64_DTPOFF32, RELOCATION_SET, 32},
    {R_X86_64_DTPOFF64, RELOCATION_SET, 64},
};

static const struct relocation_kind x86_32_kinds[] = {
    {R_386_32, RELOCATION_ABSOLUTE, 32},
    {R_386_TLS_LDO_32, RELOCATION_SET, 32},
};

static const struct relocation_kind arm_kinds[] = {
    {R_ARM_ABS32, RELOCATION_ABSOLUTE, 32}, {R_ARM_ABS16, RELOCATION_ABSOLUTE, 16},
    {R_ARM_ABS8, RELOCATION_ABSOLUTE, 8},   {R_ARM_TARGET1, RELOCATION_ABSOLUTE, 32},
    {R_ARM_SBREL32, RELOCATION_SET, 32},    {R_ARM_TLS_LDO32, RELOCATION_SET, 32},
};

static const struct relocation_kind aarch64_kinds[] = {
    {R_AARCH64_ABS32, RELOCATION_ABSOLUTE, 32}, {R_AARCH64_ABS64, RELOCATION_ABSOLUTE, 64},
    {R_AARCH64_ABS16, RELOCATION_ABSOLUTE, 16}, {R_AARCH64_P32_ABS32, RELOCATION_ABSOLUTE, 32},
    {R_AARCH64_TLS_DTPREL, RELOCATION_SET, 64},
};

static const struct relocation_kind mips_kinds[] = {
    {R_MIPS_32, RELOCATION_ABSOLUTE, 32},
    {R_MIPS_64, RELOCATION_ABSOLUTE, 64},
    {R_MIPS_TLS_DTPREL32, RELOCATION_SET, 32},
    {R_MIPS_TLS_DTPREL64, RELOCATION_SET, 64},
};

static const struct relocation_kind ppc32_kinds[] = {
    {R_PPC_ADDR32, RELOCATION_ABSOLUTE, 32},
    {R_PPC_UADDR32, RELOCATION_ABSOLUTE, 32},
    {R_PPC_DTPREL32, RELOCATION_SET, 32},
};

/* R_PPC64_TOC is in the function descriptors, which we read for the code's address alone. */
static const struct relocation_kind ppc64_kinds[] = {
    {R_PPC64_ADDR32, RELOCATION_ABSOLUTE, 32},  {R_PPC64_ADDR64, RELOCATION_ABSOLUTE, 64},
    {R_PPC64_UADDR32, RELOCATION_ABSOLUTE, 32}, {R_PPC64_UADDR64, RELOCATION_ABSOLUTE, 64},
    {R_PPC64_DTPREL64, RELOCATION_SET, 64},     {R_PPC64_TOC, RELOCATION_KEEP, 64},
};

static const struct relocation_kind s390_kinds[] = {
    {R_390_32, RELOCATION_ABSOLUTE, 32},
    {R_390_64, RELOCATION_ABSOLUTE, 64},
    {R_390_TLS_LDO32, RELOCATION_SET, 32},
    {R_390_TLS_LDO64, RELOCATION_SET, 64},
};

static const struct relocation_kind sparc_kinds[] = {
    {R_SPARC_UA32, RELOCATION_ABSOLUTE, 32},    {R_SPARC_UA64, RELOCATION_ABSOLUTE, 64},
    {R_SPARC_32, RELOCATION_ABSOLUTE, 32},      {R_SPARC_64, RELOCATION_ABSOLUTE, 64},
    {R_SPARC_TLS_DTPOFF32, RELOCATION_SET, 32}, {R_SPARC_TLS_DTPOFF64, RELOCATION_SET, 64},
};

/* The linker may shorten code, so each distance in it is a pair of relocations. */
static const struct relocation_kind riscv_kinds[] = {
    {R_RISCV_32, RELOCATION_ABSOLUTE, 32},
    {R_RISCV_64, RELOCATION_ABSOLUTE, 64},
    {R_RISCV_ADD8, RELOCATION_ADD, 8},
    {R_RISCV_SUB8, RELOCATION_SUBTRACT, 8},
    {R_RISCV_ADD16, RELOCATION_ADD, 16},
    {R_RISCV_SUB16, RELOCATION_SUBTRACT, 16},
    {R_RISCV_ADD32, RELOCATION_ADD, 32},
    {R_RISCV_SUB32, RELOCATION_SUBTRACT, 32},
    {R_RISCV_ADD64, RELOCATION_ADD, 64},
    {R_RISCV_SUB64, RELOCATION_SUBTRACT, 64},
    {R_RISCV_SET6, RELOCATION_SET, 6},
    {R_RISCV_SUB6, RELOCATION_SUBTRACT, 6},
    {R_RISCV_SET8, RELOCATION_SET, 8},
    {R_RISCV_SET16, RELOCATION_SET, 16},
    {R_RISCV_SET32, RELOCATION_SET, 32},
    {60, RELOCATION_SET, RELOCATION_ULEB128},      /* R_RISCV_SET_ULEB128 */
    {61, RELOCATION_SUBTRACT, RELOCATION_ULEB128}, /* R_RISCV_SUB_ULEB128 */
    {R_RISCV_TLS_DTPREL32, RELOCATION_SET, 32},
    {R_RISCV_TLS_DTPREL64, RELOCATION_SET, 64},
    {R_RISCV_RELAX, RELOCATION_KEEP, 8},
};

static const struct relocation_kind loongarch_kinds[] = {
    {1, RELOCATION_ABSOLUTE, 32},                   /* R_LARCH_32 */
    {2, RELOCATION_ABSOLUTE, 64},                   /* R_LARCH_64 */
    {8, RELOCATION_SET, 32},                        /* R_LARCH_TLS_DTPREL32 */
    {9, RELOCATION_SET, 64},                        /* R_LARCH_TLS_DTPREL64 */
    {47, RELOCATION_ADD, 8},                        /* R_LARCH_ADD8 */
    {48, RELOCATION_ADD, 16},                       /* R_LARCH_ADD16 */
    {49, RELOCATION_ADD, 24},                       /* R_LARCH_ADD24 */
    {50, RELOCATION_ADD, 32},                       /* R_LARCH_ADD32 */
    {51, RELOCATION_ADD, 64},                       /* R_LARCH_ADD64 */
    {52, RELOCATION_SUBTRACT, 8},                   /* R_LARCH_SUB8 */
    {53, RELOCATION_SUBTRACT, 16},                  /* R_LARCH_SUB16 */
    {54, RELOCATION_SUBTRACT, 24},                  /* R_LARCH_SUB24 */
    {55, RELOCATION_SUBTRACT, 32},                  /* R_LARCH_SUB32 */
    {56, RELOCATION_SUBTRACT, 64},                  /* R_LARCH_SUB64 */
    {100, RELOCATION_KEEP, 8},                      /* R_LARCH_RELAX */
    {105, RELOCATION_ADD, 6},                       /* R_LARCH_ADD6 */
    {106, RELOCATION_SUBTRACT, 6},                  /* R_LARCH_SUB6 */
    {107, RELOCATION_ADD, RELOCATION_ULEB128},      /* R_LARCH_ADD_ULEB128 */
    {108, RELOCATION_SUBTRACT, RELOCATION_ULEB128}, /* R_LARCH_SUB_ULEB128 */
};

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

static const struct relocation_kind avr_kinds[] = {
    {1, RELOCATION_ABSOLUTE, 32}, /* R_AVR_32 */
    {4, RELOCATION_ABSOLUTE, 16}, /* R_AVR_16 */
    {26, RELOCATION_ABSOLUTE, 8}, /* R_AVR_8 */
    {30, RELOCATION_KEEP, 8},     /* R_AVR_DIFF8 */
    {31, RELOCATION_KEEP, 16},    /* R_AVR_DIFF16 */
    {32, RELOCATION_KEEP, 32},    /* R_AVR_DIFF32 */
};

static const struct relocation_kind msp430_kinds[] = {
    {1, RELOCATION_ABSOLUTE, 32},                    /* R_MSP430_32 */
    {3, RELOCATION_ABSOLUTE, 16},                    /* R_MSP430_16 */
    {5, RELOCATION_ABSOLUTE, 16},                    /* R_MSP430_16_BYTE */
    {9, RELOCATION_ABSOLUTE, 8},                     /* R_MSP430_8 */
    {10, RELOCATION_SUBTRAHEND, 32},                 /* R_MSP430_SYM_DIFF */
    {11, RELOCATION_SET, RELOCATION_ULEB128},        /* R_MSP430_GNU_SET_ULEB128 */
    {12, RELOCATION_SUBTRAHEND, RELOCATION_ULEB128}, /* R_MSP430_GNU_SUB_ULEB128 */
};

static const struct relocation_kind msp430x_kinds[] = {
    {1, RELOCATION_ABSOLUTE, 32},                    /* R_MSP430_ABS32 */
    {2, RELOCATION_ABSOLUTE, 16},                    /* R_MSP430_ABS16 */
    {3, RELOCATION_ABSOLUTE, 8},                     /* R_MSP430_ABS8 */
    {15, RELOCATION_ABSOLUTE, 16},                   /* R_MSP430X_ABS16 */
    {21, RELOCATION_SUBTRAHEND, 32},                 /* R_MSP430X_SYM_DIFF */
    {22, RELOCATION_SET, RELOCATION_ULEB128},        /* R_MSP430X_GNU_SET_ULEB128 */
    {23, RELOCATION_SUBTRAHEND, RELOCATION_ULEB128}, /* R_MSP430X_GNU_SUB_ULEB128 */
};

/* R_XTENSA_32 has an addend in the field as well as in the relocation. */
static const struct relocation_kind xtensa_kinds[] = {
    {1, RELOCATION_ADD, 32},   /* R_XTENSA_32 */
    {52, RELOCATION_SET, 32},  /* R_XTENSA_TLS_DTPOFF */
    {17, RELOCATION_KEEP, 8},  /* R_XTENSA_DIFF8 */
    {18, RELOCATION_KEEP, 16}, /* R_XTENSA_DIFF16 */
    {19, RELOCATION_KEEP, 32}, /* R_XTENSA_DIFF32 */
    {57, RELOCATION_KEEP, 8},  /* R_XTENSA_PDIFF8 */
    {58, RELOCATION_KEEP, 16}, /* R_XTENSA_PDIFF16 */
    {59, RELOCATION_KEEP, 32}, /* R_XTENSA_PDIFF32 */
    {60, RELOCATION_KEEP, 8},  /* R_XTENSA_NDIFF8 */
    {61, RELOCATION_KEEP, 16}, /* R_XTENSA_NDIFF16 */
    {62, RELOCATION_KEEP, 32}, /* R_XTENSA_NDIFF32 */
};

static const struct relocation_kind hexagon_kinds[] = {
    {6, RELOCATION_ABSOLUTE, 32}, /* R_HEX_32 */
    {7, RELOCATION_ABSOLUTE, 16}, /* R_HEX_16 */
    {8, RELOCATION_ABSOLUTE, 8},  /* R_HEX_8 */
    {47, RELOCATION_SET, 32},     /* R_HEX_DTPREL_32 */
};

static const struct relocation_kind arc_kinds[] = {
    {4, RELOCATION_ABSOLUTE, 32}, /* R_ARC_32 */
    {2, RELOCATION_ABSOLUTE, 16}, /* R_ARC_16 */
    {1, RELOCATION_ABSOLUTE, 8},  /* R_ARC_8 */
    {67, RELOCATION_SET, 32},     /* R_ARC_TLS_DTPOFF */
};

static const struct relocation_kind csky_kinds[] = {
    {1, RELOCATION_ABSOLUTE, 32}, /* R_CKCORE_ADDR32 */
    {55, RELOCATION_SET, 32},     /* R_CKCORE_TLS_LDO32 */
    {57, RELOCATION_SET, 32},     /* R_CKCORE_TLS_DTPOFF32 */
};

/* The MSP430 has two numberings. TI's compiler, which names no OS ABI, always uses the second. */
static bool uses_msp430x_types(const struct object *object)
{
    enum { MODEL_MASK = 0xff, MODEL_MSP430X = 45 };
    return (object->layout.elf_flags & MODEL_MASK) == MODEL_MSP430X ||
           object->image.data[EI_OSABI] == ELFOSABI_NONE;
}

#define KINDS(table) ((struct relocation_kinds){table, COUNT_OF(table)})

struct relocation_kinds relocation_kinds_of(const struct object *object)
{
    switch (object->layout.elf_machine) {
    case EM_X86_64:
        return KINDS(x86_64_kinds);
    case EM_386:
    case EM_IAMCU:
        return KINDS(x86_32_kinds);
    case EM_ARM:
        return KINDS(arm_kinds);
    case EM_AARCH64:
        return KINDS(aarch64_kinds);
    case EM_MIPS:
        return KINDS(mips_kinds);
    case EM_PPC:
        return KINDS(ppc32_kinds);
    case EM_PPC64:
        return KINDS(ppc64_kinds);
    case EM_S390:
        return KINDS(s390_kinds);
    case EM_SPARC:
    case EM_SPARC32PLUS:
    case EM_SPARCV9:
        return KINDS(sparc_kinds);
    case EM_RISCV:
        return KINDS(riscv_kinds);
    case EM_LOONGARCH:
        return KINDS(loongarch_kinds);
    case EM_BPF:
        return KINDS(bpf_kinds);
    case EM_AVR:
        return KINDS(avr_kinds);
    case EM_MSP430:
        return uses_msp430x_types(object) ? KINDS(msp430x_kinds) : KINDS(msp430_kinds);
    case EM_XTENSA:
        return KINDS(xtensa_kinds);
    case EM_QDSP6:
        return KINDS(hexagon_kinds);
    case EM_ARC_COMPACT:
    case EM_ARCV2:
        return KINDS(arc_kinds);
    case EM_CSKY:
        return KINDS(csky_kinds);
    default:
        return (struct relocation_kinds){0};
    }
}

const struct relocation_kind *relocation_kinds_find(struct relocation_kinds kinds, uint32_t type)
{
    static const struct relocation_kind none = {0, RELOCATION_KEEP, 0}; /* on every machine */
    for (size_t i = 0; i < kinds.count; i++)
        if (kinds.items[i].type == type)
            return &kinds.items[i];
    return type == none.type ? &none : NULL;
}
