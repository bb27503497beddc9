/* Demangling, by libiberty or else LLVM, within limits. A name of a few hundred bytes can refer to
 * its own parts so often that it demangles to terabytes, and libiberty would try. */
#ifndef DEMANGLE_DEMANGLE_H
#define DEMANGLE_DEMANGLE_H

#include "base/arena.h"
#include "base/settings.h"

#include <demangle.h>
#include <stdbool.h>

enum {
    MANGLED_SIZE_LIMIT = 16 << 10,
    DEMANGLED_SIZE_LIMIT = 1 << 20,
    DEMANGLED_RATIO_LIMIT = 512, /* keeps the work linear in the size of the names */
};

static inline bool demangler_is_default(struct demangler demangler)
{
    return (demangler.style == unknown_demangling || demangler.style == auto_demangling) &&
           !demangler.lifts_recursion_limit;
}

/* False for most C names, which spares them any further work. `leading_char` is what the name's
 * file puts before every symbol, or 0. */
static inline bool demangle_may_change(const char *name, char leading_char,
                                       struct demangler demangler)
{
    return *name == '_' || *name == '.' || *name == '$' || *name == leading_char ||
           demangler.style == gnat_demangling;
}

/* True if only the main thread is sure to have enough stack to demangle the name. */
bool demangle_needs_large_stack(const char *name, struct demangler demangler);

/* Returns the demangled form in `arena`, or NULL if the name is not mangled or is beyond the
 * limits. */
const char *demangle_name(const char *name, char leading_char, struct demangler demangler,
                          struct arena *arena);

#endif
