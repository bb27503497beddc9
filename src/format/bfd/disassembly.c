#include "format/disassembly.h"

#include <config.h>

#ifdef LIBOPCODES
#include "base/bytes.h"
#include "base/compiler.h"
#include "base/vec.h"
#include "format/bfd/libbfd.h"

#include <dis-asm.h>
#include <dlfcn.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>
#include <sys/param.h>

enum { SHOWN_BEFORE = 4, SHOWN_AFTER = 2, TEXT_SIZE = 256 };

#define OPCODES_FUNCTIONS(X)                                                                       \
    X(bfd_scan_arch)                                                                               \
    X(disassembler)                                                                                \
    X(disassemble_init_for_target) X(disassemble_free_target) X(init_disassemble_info)

struct opcodes {
#define OPCODES_MEMBER(function) __typeof__(function) *(function);
    OPCODES_FUNCTIONS(OPCODES_MEMBER)
};

static const struct {
    const char *architecture, *options; /* as objdump's -m and -M */
} sets[] = {
    [SET_X86_64] = {"i386:x86-64", NULL},       [SET_X86_32] = {"i386", NULL},
    [SET_AARCH64] = {"aarch64", NULL},          [SET_ARM] = {"arm", "no-force-thumb"},
    [SET_THUMB] = {"arm", "force-thumb"},       [SET_RISCV] = {"riscv:rv64", NULL},
    [SET_POWERPC] = {"powerpc:common64", NULL},
};

/* Returns NULL if the library cannot be loaded. */
static const struct opcodes *load_opcodes(void)
{
    static struct opcodes opcodes;
    static bool has_tried, is_complete;
    if (!has_tried) {
        void *library = dlopen(LIBOPCODES, RTLD_LAZY);
        is_complete = library != NULL;
#define LOAD(function) is_complete = is_complete && (opcodes.function = dlsym(library, #function));
        OPCODES_FUNCTIONS(LOAD)
    }
    has_tried = true;
    return is_complete ? &opcodes : NULL;
}

struct decoder {
    const struct code_dump *dump;
    disassembler_ftype decode;
    struct disassemble_info info;
    char text[TEXT_SIZE];
    bool only_measures; /* Skip formatting the text, which takes most of the time. */
    bool is_invalid;
    bool is_cut; /* The dump ends inside the instruction. */
};

static int put_formatted(struct decoder *decoder, const char *format, va_list arguments)
{
    size_t used = strlen(decoder->text);
    if (decoder->only_measures) {
        /* x86's name for an invalid instruction comes as the one argument of "%s" or "%.*s". */
        int length = strcmp(format, "%.*s") == 0 ? va_arg(arguments, int) : 0;
        if (length > 0 || strcmp(format, "%s") == 0)
            format = va_arg(arguments, const char *);
        decoder->is_invalid |= strstr(format, "(bad)") != NULL;
        return 0;
    }
    return vsnprintf(decoder->text + used, sizeof decoder->text - used, format, arguments);
}

static int put_plain(void *decoder, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    int length = put_formatted(decoder, format, arguments);
    va_end(arguments);
    return length;
}

static int put_styled(void *decoder, enum disassembler_style style, const char *format, ...)
{
    (void)style;
    va_list arguments;
    va_start(arguments, format);
    int length = put_formatted(decoder, format, arguments);
    va_end(arguments);
    return length;
}

static void put_address(bfd_vma address, struct disassemble_info *info)
{
    put_plain(info->stream, "%s0x%llx", (int64_t)address < 0 ? "-" : "",
              (unsigned long long)((int64_t)address < 0 ? -address : address));
}

static int read_dump(bfd_vma address, bfd_byte *bytes, unsigned size, struct disassemble_info *info)
{
    struct decoder *decoder = info->stream;
    decoder->is_cut |= address > decoder->dump->size || size > decoder->dump->size - address;
    if (!decoder->is_cut)
        memcpy(bytes, decoder->dump->bytes + address, size);
    return decoder->is_cut;
}

/* Returns the size of the instruction, whose text is left in the decoder, or 0 if it is cut off. */
static size_t decode_at(struct decoder *decoder, size_t offset)
{
    *decoder->text = '\0';
    decoder->is_cut = decoder->is_invalid = false;
    int size = decoder->decode(offset, &decoder->info);
    return size > 0 && !decoder->is_cut && (size_t)size <= decoder->dump->size - offset
               ? (size_t)size
               : 0;
}

/* The dump may start inside an instruction. Finds the first run of valid instructions that leads
 * exactly to the fault, and returns the offset of its last few. Without one, returns the fault's
 * offset. */
static size_t find_start(struct decoder *decoder)
{
    const struct code_dump *dump = decoder->dump;
    uint8_t starts[CODE_DUMP_LIMIT];
    for (size_t first = 0; first < dump->fault; first += dump->unit_size) {
        size_t at = first, count = 0;
        for (size_t size;
             at < dump->fault && (size = decode_at(decoder, at)) > 0 && !decoder->is_invalid;
             at += size)
            starts[count++] = (uint8_t)at;
        if (at == dump->fault && count > 0)
            return starts[count - MIN(count, SHOWN_BEFORE)];
    }
    return dump->fault;
}

static struct instruction describe(const struct decoder *decoder, size_t offset, size_t size,
                                   struct arena *arena)
{
    const struct code_dump *dump = decoder->dump;
    /* objdump prints a 32-bit instruction as one number for RISC-V, and as two for Thumb. */
    size_t unit = dump->set == SET_RISCV ? size : MIN(dump->unit_size, size), length = 0;
    char *bytes = arena_alloc(arena, 3 * size + 1, 1),
         *text = arena_copy_string(arena, decoder->text);
    for (size_t i = 0; i < size - size % unit; i++)
        length += (size_t)sprintf(bytes + length, "%s%02x", i > 0 && i % unit == 0 ? " " : "",
                                  dump->bytes[offset + i - i % unit + (unit - 1 - i % unit)]);
    for (char *tab = text; (tab = strchr(tab, '\t'));)
        *tab = ' ';
    for (char *end = text + strlen(text); end > text && end[-1] == ' ';)
        *--end = '\0';
    return (struct instruction){offset, bytes, text + strspn(text, " "), offset == dump->fault};
}

static struct listing list_instructions(struct decoder *decoder, struct arena *arena)
{
    struct instruction *items = arena_alloc(arena, SHOWN_BEFORE + 1 + SHOWN_AFTER, sizeof *items);
    size_t count = 0, before = 0, fault = decoder->dump->fault;
    decoder->only_measures = true;
    size_t at = find_start(decoder);
    decoder->only_measures = false;
    for (size_t size; at < decoder->dump->size && count <= MIN(before, SHOWN_BEFORE) + SHOWN_AFTER;
         at += size) {
        size = decode_at(decoder, at);
        if (size == 0 && at != fault)
            break;
        if (size == 0) {
            size = decoder->dump->size - at;
            strcpy(decoder->text, "(cut off)");
        }
        items[count++] = describe(decoder, at, size, arena);
        before += at < fault;
    }
    return (struct listing){items, count};
}

struct listing disassemble_round_fault(const struct code_dump *dump, struct arena *arena)
{
    const struct opcodes *opcodes = load_opcodes();
    const bfd_arch_info_type *machine =
        opcodes ? opcodes->bfd_scan_arch(sets[dump->set].architecture) : NULL;
    struct decoder decoder = {
        dump, .decode = machine ? opcodes->disassembler(machine->arch, false, machine->mach, NULL)
                                : NULL};
    if (!decoder.decode)
        return (struct listing){0};
    struct disassemble_info *info = &decoder.info;
    opcodes->init_disassemble_info(info, &decoder, put_plain, put_styled);
    info->arch = machine->arch;
    info->mach = machine->mach;
    info->endian = info->endian_code = BFD_ENDIAN_LITTLE;
    info->disassembler_options = sets[dump->set].options;
    info->read_memory_func = read_dump;
    info->print_address_func = put_address;
    opcodes->disassemble_init_for_target(info);
    struct listing listing = list_instructions(&decoder, arena);
    opcodes->disassemble_free_target(info);
    return listing;
}
#else
struct listing disassemble_round_fault(const struct code_dump *dump, struct arena *arena)
{
    (void)dump;
    (void)arena;
    return (struct listing){0};
}
#endif
