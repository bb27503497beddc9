#include "logs/producers.h"

#include "base/c_string.h"
#include "base/compiler.h"
#include "base/problem.h"

#include <libiberty.h>
#include <string.h>

const struct producer producers[PRODUCER_COUNT] = {
    /* Up to Android 10, a tombstone has file offsets instead of addresses. They differ only with
     * lld. */
    [PRODUCER_ANDROID] = {.steps_back = true, .starts_at_pc = true, .other_offset = OFFSET_IN_FILE},
    [PRODUCER_ANDROID_10] = {.steps_back = true, .starts_at_pc = true},
    [PRODUCER_BACKWARD_CPP] = {.steps_back = true},
    [PRODUCER_BREAKPAD] = {.steps_back = true, .starts_at_pc = true},
    [PRODUCER_CRASH] = {.calls = CALLS_MOST, .symbol_holds_address = true},
    [PRODUCER_DART] = {.steps_back = true},
    [PRODUCER_ESP_IDF] = {.steps_back = true},
    [PRODUCER_GFORTRAN] = {.steps_back = true},
    [PRODUCER_JVM] = {.starts_at_pc = true},
    [PRODUCER_KERNEL] = {.calls = CALLS_MOST},
    [PRODUCER_OP_TEE] = {.steps_back = true, .starts_at_pc = true},
    /* perf makes up names for PLT entries, and unwinds through code without frame pointers. */
    [PRODUCER_PERF] = {.calls = CALLS_MOST,
                       .has_own_names = true,
                       .is_profiler = true,
                       .omits_modules = true,
                       .symbol_holds_address = true},
    [PRODUCER_SANITIZER] = {.steps_back = true},
    /* Scripts write a sanitizer's frames to ask about any address. */
    [PRODUCER_SCRIPT] = {.steps_back = true, .calls = CALLS_NONE},
    [PRODUCER_SEASTAR] = {.shift = 1},
    [PRODUCER_STACK_WALKER] = {.steps_back = true},
    /* bpftrace and BCC */
    [PRODUCER_TRACER] = {.calls = CALLS_MOST,
                         .has_own_names = true,
                         .omits_modules = true,
                         .names_programs_as_modules = true},
    [PRODUCER_VALGRIND] = {.steps_back = true,
                           .starts_at_pc = true,
                           .biases = {0x108000, 0x4000000}},
    [PRODUCER_WASM] = {.symbol_holds_address = true},
    [PRODUCER_WINDBG] = {.starts_at_pc = true},
    [PRODUCER_WINE] = {.starts_at_pc = true},
};

static const struct {
    const char *text;
    enum producer_name producer;
} marks[] = {
    {"Stack trace (most recent call last)", PRODUCER_BACKWARD_CPP},
    {" (crashed)", PRODUCER_BREAKPAD},
    {"Found by: ", PRODUCER_BREAKPAD},
    {"isolate_instructions: ", PRODUCER_DART},
    {"Backtrace for this error:", PRODUCER_GFORTRAN},
    {"Error termination. Backtrace:", PRODUCER_GFORTRAN},
    {"Native frames: (", PRODUCER_JVM},
    {"E/TC:", PRODUCER_OP_TEE},
    {"E/LD:", PRODUCER_OP_TEE},
    {" on shard ", PRODUCER_SEASTAR},
    {" RetAddr ", PRODUCER_WINDBG},
    {"=>0 ", PRODUCER_WINE},
};

static bool has_phrase(struct text text, const char *phrase)
{
    return memmem(text.start, text_length(text), phrase, strlen(phrase)) != NULL;
}

const struct producer *producer_recognise(struct text text)
{
    enum { LINES_SEARCHED = 6 };
    const char *start = text.end;
    for (int i = 0; i < LINES_SEARCHED && start; i++)
        start = memrchr(text.start, '\n', (size_t)(start - text.start));
    text.start = start ? start : text.start;
    for (size_t i = 0; i < COUNT_OF(marks); i++)
        if (has_phrase(text, marks[i].text))
            return &producers[marks[i].producer];
    return NULL;
}

bool text_mentions_crash(struct text text)
{
    static const char *const phrases[] = {
        "SIGSEGV", "SIGBUS",   "SIGILL",    "SIGFPE",  "ignal",
        " fault",  "Fault",    "FAULT",     "egfault", "rashed",
        "-abort",  "xception", "EXCEPTION", "CRASH",   "Native stacktrace"};
    for (size_t i = 0; i < COUNT_OF(phrases); i++)
        if (has_phrase(text, phrases[i])) /* A language's exception is raised by a call. */
            return !has_phrase(text, "xception raised") && !has_phrase(text, "throw");
    return false;
}

bool kernel_takes_exceptions(struct text symbol)
{
    static const char *const names[] = {
        "el1h_64_sync",     "el1h_64_irq",        "el1h_64_fiq",         "el1h_64_error",
        "handle_exception", "ret_from_exception", "asm_common_interrupt"};
    for (size_t i = 0; i < COUNT_OF(names); i++)
        if (text_equals(symbol, names[i]))
            return true;
    return text_starts_with(symbol, "asm_exc_") || text_starts_with(symbol, "asm_sysvec_");
}

bool names_c_library(const char *path)
{
    const char *name = lbasename(path);
    return starts_with(name, "libc.so") || starts_with(name, "libc-") ||
           starts_with(name, "libpthread");
}

/* True for the name of a signal trampoline. Windows' kernel has one for each kind of fault. Apple's
 * _sigtramp is left out: its unwinder follows frame records, so the next entry is a return
 * address. */
static bool names_trampoline(const char *symbol)
{
    static const char *const starts[] = {"__restore", "__sigtramp", "KiUserExceptionDispatch"};
    for (size_t i = 0; i < COUNT_OF(starts); i++)
        if (starts_with(symbol, starts[i]))
            return true;
    return strstr(symbol, "sa_restorer") ||
           (starts_with(symbol, "Ki") && (ends_with(symbol, "Fault") || ends_with(symbol, "Trap")));
}

/* Some unwinders name glibc's trampoline after the exported symbol before it. */
static bool may_precede_trampoline(const char *symbol)
{
    return strcmp(symbol, "killpg") == 0 || ends_with(symbol, "sigaction") ||
           strcmp(symbol, "funlockfile") == 0;
}

/* The vDSO calls nothing, so a caller in it is its trampoline. */
static bool is_in_vdso(const struct log_frame *frame)
{
    if (frame->symbol &&
        (starts_with(frame->symbol, "__kernel_") || starts_with(frame->symbol, "__vdso_")))
        return strstr(frame->symbol, "sig") != NULL;
    return frame->file && !frame->symbol && starts_with(frame->file, "linux-vdso") &&
           frame->link < FRAME_STARTS_STACK;
}

void frame_recognise_signal(struct log_frame *frame)
{
    static const struct problem in_vdso = {.code = PROBLEM_FRAME_IN_VDSO};
    const char *symbol = frame->name_is_file_or_symbol ? NULL : frame->symbol;
    if (is_in_vdso(frame))
        frame->problem = &in_vdso;
    if (frame->problem == &in_vdso || (frame->symbol && names_trampoline(frame->symbol)))
        frame->signal = SIGNAL_NAMED;
    else if (symbol && !may_precede_trampoline(symbol))
        frame->signal = SIGNAL_RULED_OUT;
    else if (!frame->file)
        frame->signal = SIGNAL_UNNAMED;
    else if (names_c_library(frame->file))
        frame->signal = SIGNAL_IN_C_LIBRARY;
}
