/* The parts of a demangled name. */
#ifndef BASE_FUNCTION_NAMES_H
#define BASE_FUNCTION_NAMES_H

#include <stddef.h>

/* The name is cut at its last brackets, unless they belong to a scope, a template or a lambda. */
size_t name_length_without_parameters(const char *name, size_t length);

/* The same for a template's arguments at the end of the name. */
size_t name_length_without_arguments(const char *name, size_t length);

#endif
