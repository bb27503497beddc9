/* The parts of a demangled name. */
#ifndef BASE_FUNCTION_NAMES_H
#define BASE_FUNCTION_NAMES_H

#include <stddef.h>

/* Returns the length up to the last parentheses, unless they belong to a scope, a template or a
 * lambda. */
size_t name_length_without_parameters(const char *name, size_t length);

/* Returns the length without any template arguments at the end of the name. */
size_t name_length_without_arguments(const char *name, size_t length);

#endif
