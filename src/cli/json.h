/* JSON values that are valid whatever bytes they are made from. */
#ifndef CLI_JSON_H
#define CLI_JSON_H

#include "cli/output.h"

#include <stddef.h>
#include <stdint.h>

/* What is not valid UTF-8 becomes U+FFFD. */
void json_string(struct output *output, const char *text, size_t length);

/* These write null for what is unknown: NULL, an empty string, or 0. */
void json_string_or_null(struct output *output, const char *text);
void json_number_or_null(struct output *output, uint32_t number);

#endif
