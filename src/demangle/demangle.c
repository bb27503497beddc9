#include "demangle/demangle.h"

#include "base/c_string.h"
#include "base/memory.h"
#include "base/vec.h"
#include "demangle/llvm.h"

#include <setjmp.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

struct demangling {
    char *name; /* our own copy, without the prefix and the suffix that tools add */
    size_t length;
    int flags;
    size_t limit; /* on the size of the output, and on work that produces no output */
    size_t allocated;
    bool has_overflowed;
    VEC(char) text;
    jmp_buf on_overflow;
};

typedef int demangle_function(const char *name, int flags, demangle_callbackref append,
                              void *context);

/* These demanglers keep their state on the stack, so jumping out of them is safe. */
static void append(const char *text, size_t length, void *context)
{
    struct demangling *job = context;
    job->has_overflowed = length > job->limit - job->text.count;
    if (job->has_overflowed)
        longjmp(job->on_overflow, 1);
    VEC_RESERVE(&job->text, job->text.count + length);
    memcpy(job->text.items + job->text.count, text, length);
    job->text.count += length;
}

static bool run(struct demangling *job, demangle_function *demangle, const char *name)
{
    job->text.count = 0;
    if (setjmp(job->on_overflow))
        return false;
    return demangle(name, job->flags, append, job);
}

/* Takes over the result of a demangler that allocates. */
static bool adopt(struct demangling *job, char *text)
{
    job->text.count = 0;
    bool fits = text && strlen(text) <= job->limit;
    if (fits)
        append(text, strlen(text), job);
    free(text);
    return fits;
}

/* In Rust, "FG" or "DG" and a base-62 number bind that many lifetimes, and libiberty counts through
 * them even where it prints nothing. Those letters can be in an identifier too. To tell which, we
 * demangle a copy in which each G before a long number is another letter: that fails unless all of
 * them are in identifiers. */
static bool binds_too_many_lifetimes(struct demangling *job)
{
    enum { HARMLESS_DIGITS = 2 };
    char *probe = NULL;
    for (char *g = strchr(job->name, 'G'); g; g = strchr(g + 1, 'G')) {
        if ((g[-1] != 'F' && g[-1] != 'D') || strcspn(g + 1, "_") <= HARMLESS_DIGITS)
            continue;
        if (!probe)
            probe = memcpy(memory_resize(NULL, job->length + 1, 1), job->name, job->length + 1);
        probe[g - job->name] = 'W';
    }
    bool is_broken = probe && !run(job, rust_demangle_callback, probe);
    free(probe);
    return is_broken;
}

/* A name in Rust's legacy scheme ends in "17h" and a hash. Testing for that first spares each C++
 * name a slow pass. */
static bool demangle_rust(struct demangling *job)
{
    bool is_worth_trying = starts_with(job->name, "_R") ? !binds_too_many_lifetimes(job)
                                                        : strstr(job->name, "17h") != NULL;
    return is_worth_trying && run(job, rust_demangle_callback, job->name);
}

static bool has_two_children(const struct demangle_component *part)
{
    switch (part->type) {
    case DEMANGLE_COMPONENT_BUILTIN_TYPE:
    case DEMANGLE_COMPONENT_CHARACTER:
    case DEMANGLE_COMPONENT_CTOR:
    case DEMANGLE_COMPONENT_DEFAULT_ARG:
    case DEMANGLE_COMPONENT_DTOR:
    case DEMANGLE_COMPONENT_EXTENDED_BUILTIN_TYPE:
    case DEMANGLE_COMPONENT_EXTENDED_OPERATOR:
    case DEMANGLE_COMPONENT_FIXED_TYPE:
    case DEMANGLE_COMPONENT_FUNCTION_PARAM:
    case DEMANGLE_COMPONENT_LAMBDA:
    case DEMANGLE_COMPONENT_NAME:
    case DEMANGLE_COMPONENT_NUMBER:
    case DEMANGLE_COMPONENT_OPERATOR:
    case DEMANGLE_COMPONENT_SUB_STD:
    case DEMANGLE_COMPONENT_TEMPLATE_PARAM:
    case DEMANGLE_COMPONENT_UNNAMED_TYPE:
        return false;
    default:
        return true;
    }
}

/* Counts the parts of a C++ name as often as they are referred to, and stops past the limit. */
static size_t count_parts(const struct demangle_component *root, size_t limit)
{
    VEC(const struct demangle_component *) pending = {0};
    VEC_PUSH(&pending) = root;
    size_t count = 0;
    while (pending.count > 0 && count <= limit) {
        const struct demangle_component *part = pending.items[--pending.count];
        count += part != NULL;
        if (part && part->type == DEMANGLE_COMPONENT_LAMBDA) {
            VEC_PUSH(&pending) = part->u.s_unary_num.sub;
        } else if (part && has_two_children(part)) {
            VEC_PUSH(&pending) = part->u.s_binary.left;
            VEC_PUSH(&pending) = part->u.s_binary.right;
        }
    }
    VEC_FREE(&pending);
    return count;
}

/* Before libiberty prints a C++ pack expansion, it searches the whole pattern. That produces no
 * output, so the callback cannot stop it. */
static bool expands_too_large_a_pack(const struct demangling *job)
{
    const char *name = job->name;
    if (!strstr(name, "Dp") && !strstr(name, "sp") && !strstr(name, "sZ"))
        return false;
    void *memory = NULL;
    const struct demangle_component *root = cplus_demangle_v3_components(name, job->flags, &memory);
    bool is_too_large = root && count_parts(root, job->limit) > job->limit;
    free(root ? memory : NULL);
    return is_too_large;
}

static int java_callback(const char *name, int flags, demangle_callbackref output, void *context)
{
    (void)flags;
    return java_demangle_v3_callback(name, output, context);
}

static bool demangle_itanium(struct demangling *job, demangle_function *demangle)
{
    return !expands_too_large_a_pack(job) && run(job, demangle, job->name);
}

/* Each demangler fails on some names that the other reads. */
static bool demangle_cxx(struct demangling *job)
{
    return demangle_itanium(job, cplus_demangle_v3_callback) ||
           (!job->has_overflowed && adopt(job, demangle_by_llvm(job->name, job->limit)));
}

/* The D demangler has no callback to stop it by, but it allocates for all that it does. Once that
 * passes the limit we blank the name, and the demangler gives up and frees what it has. */
static void count_allocation(void *context, size_t size)
{
    enum { ALLOCATED_PER_BYTE = 16 }; /* It builds each part several times over. */
    struct demangling *job = context;
    job->allocated += size;
    if (job->allocated > ALLOCATED_PER_BYTE * job->limit && *job->name)
        memset(job->name, 0, job->length);
}

static bool demangle_d(struct demangling *job)
{
    memory_watch_libiberty(count_allocation, job);
    char *text = dlang_demangle(job->name, job->flags);
    memory_watch_libiberty(NULL, NULL);
    return adopt(job, text) && *job->name;
}

static bool demangle_in_style(struct demangling *job, enum demangling_styles style)
{
    switch (style) {
    case unknown_demangling:
    case auto_demangling:
        /* Rust's older names are valid C++ names too, so Rust goes first. */
        return demangle_rust(job) || demangle_cxx(job) || demangle_d(job);
    case gnu_v3_demangling:
        return demangle_cxx(job);
    case java_demangling:
        return demangle_itanium(job, java_callback);
    case rust_demangling:
        return demangle_rust(job);
    case dlang_demangling:
        return demangle_d(job);
    case gnat_demangling: /* It takes linear time. */
        return adopt(job, ada_demangle(job->name, job->flags));
    default:
        return false;
    }
}

/* libiberty takes stack for each byte of a name, and for each pair of a template (I or J) and a
 * reference (R or O). */
bool demangle_needs_large_stack(const char *name, struct demangler demangler)
{
    enum { SHORT_NAME = 128, LONG_NAME = 2048, PAIR_LIMIT = 4096 };
    size_t length = strnlen(name, LONG_NAME), templates = 0, references = 0;
    for (size_t i = 0; length > SHORT_NAME && i < length; i++) {
        templates += name[i] == 'I' || name[i] == 'J';
        references += name[i] == 'R' || name[i] == 'O';
    }
    return demangler.lifts_recursion_limit || length == LONG_NAME ||
           templates * references > PAIR_LIMIT;
}

/* As in GNU, leading dots and dollars and a suffix such as @plt stay, and the underscore that some
 * formats put before every name goes. */
const char *demangle_name(const char *name, char leading_char, struct demangler demangler,
                          struct arena *arena)
{
    bool has_leading_char = *name && *name == leading_char;
    const char *prefix = name + has_leading_char;
    const char *undemangled = has_leading_char ? prefix : NULL;
    if (strnlen(prefix, MANGLED_SIZE_LIMIT + 1) > MANGLED_SIZE_LIMIT)
        return undemangled;
    const char *mangled = prefix + strspn(prefix, ".$");
    const char *suffix = strchrnul(mangled, '@');

    char copy[MANGLED_SIZE_LIMIT + 1];
    int flags =
        DMGL_PARAMS | DMGL_ANSI | (demangler.lifts_recursion_limit ? DMGL_NO_RECURSE_LIMIT : 0);
    struct demangling job = {.name = copy, .length = (size_t)(suffix - mangled), .flags = flags};
    job.limit = MIN(DEMANGLED_RATIO_LIMIT * (job.length + 1), DEMANGLED_SIZE_LIMIT);
    copy_and_terminate(copy, mangled, job.length);

    char *result = NULL;
    if (demangle_in_style(&job, demangler.style)) {
        size_t prefix_length = (size_t)(mangled - prefix);
        result = arena_alloc(arena, prefix_length + job.text.count + strlen(suffix) + 1, 1);
        char *end = mempcpy(result, prefix, prefix_length);
        if (job.text.count > 0)
            end = mempcpy(end, job.text.items, job.text.count);
        stpcpy(end, suffix);
    }
    VEC_FREE(&job.text);
    return result ? result : undemangled;
}
