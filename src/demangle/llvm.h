/* LLVM's demangler, which knows the manglings that clang has added since release 18. */
#ifndef DEMANGLE_LLVM_H
#define DEMANGLE_LLVM_H

#include <stddef.h>

/* Returns the text for the caller to free. Returns NULL if the name is not mangled, if the text
 * would be longer than about `limit`, or if the program was built without this demangler. */
char *demangle_by_llvm(const char *name, size_t limit);

#endif
