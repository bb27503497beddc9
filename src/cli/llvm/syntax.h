/* The syntax of one line of llvm-symbolizer's input:
 *
 *     [CODE|DATA|FRAME] [[FILE:]PATH | BUILDID:HEX] ADDRESS
 *
 * A path or a build ID may be in single or double quotes. */
#ifndef CLI_LLVM_SYNTAX_H
#define CLI_LLVM_SYNTAX_H

#include "cli/input.h"

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum llvm_command { LLVM_CODE, LLVM_DATA, LLVM_FRAME };

/* A path or a build ID, which need not end in a NUL. */
struct llvm_file {
    const char *text;
    size_t length;
    bool is_build_id;
};

struct llvm_query {
    bool is_valid;
    enum llvm_command command;
    struct llvm_file file; /* as far as it was read, even if the line is not valid */
    uint64_t address;
};

/* `chosen` is the file from the command line. If its text is not NULL, the line must name no
 * file. */
struct llvm_query llvm_query_parse(struct line line, struct llvm_file chosen);

/* Reads a word as LLVM does: in decimal, unless it starts with 0x, 0b, 0o or, for octal, 0. A space
 * or a NUL must follow it. */
bool llvm_parse_number(const char *word, size_t length, uint64_t *number);

bool llvm_is_build_id(struct llvm_file file);

#endif
