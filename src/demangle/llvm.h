/* LLVM's demangler, which knows the manglings that clang has added since release 18. */
#ifndef DEMANGLE_LLVM_H
#define DEMANGLE_LLVM_H

#include <stddef.h>

/* Returns the text for the caller to free, or NULL: also if it would be longer than about the
 * limit, or if the program was built without that demangler. */
char *demangle_by_llvm(const char *name, size_t limit);

#endif
