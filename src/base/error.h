/* Why an operation failed, in words that the caller can show to a user. */
#ifndef BASE_ERROR_H
#define BASE_ERROR_H

#include "base/compiler.h"

#include <inttypes.h>
#include <stdbool.h>

enum error_kind { ERROR_NO_FILE, ERROR_EMPTY_FILE, ERROR_BAD_FILE };

enum { ERROR_MESSAGE_SIZE = 4352 }; /* the longest path, and a sentence */

struct error {
    enum error_kind kind;
    char message[ERROR_MESSAGE_SIZE];
};

/* Returns false, for the failing function to pass on. */
bool error_set(struct error *error, enum error_kind kind, const char *format, ...) PRINTF_LIKE(3);

void error_append(struct error *error, const char *format, ...) PRINTF_LIKE(2);

#endif
