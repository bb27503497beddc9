#include "cli/llvm/syntax.h"

#include "base/c_string.h"

#include <errno.h>
#include <safe-ctype.h>
#include <stdlib.h>
#include <string.h>

/* A tab is part of a word. */
#define SEPARATORS " \r\n"

static enum llvm_command take_command(const char **text)
{
    if (take_prefix(text, "CODE "))
        return LLVM_CODE;
    if (take_prefix(text, "DATA "))
        return LLVM_DATA;
    return take_prefix(text, "FRAME ") ? LLVM_FRAME : LLVM_CODE;
}

static void skip_separators(const char **text)
{
    *text += strspn(*text, SEPARATORS);
}

static bool take_file(const char **text, struct llvm_file *file)
{
    skip_separators(text);
    file->is_build_id = take_prefix(text, "BUILDID:");
    if (file->is_build_id || take_prefix(text, "FILE:")) {
        skip_separators(text);
        if (take_prefix(text, "BUILDID:") || take_prefix(text, "FILE:"))
            return false;
    }
    bool is_quoted = **text == '"' || **text == '\'';
    const char *end = is_quoted ? strchr(*text + 1, **text) : *text + strcspn(*text, SEPARATORS);
    if (!end)
        return false;
    file->text = *text + is_quoted;
    file->length = (size_t)(end - file->text);
    *text = end + is_quoted;
    return file->is_build_id ? llvm_is_build_id(*file) : file->length > 0;
}

struct llvm_query llvm_query_parse(struct line line, struct llvm_file chosen)
{
    const char *text = skip_byte_order_mark(line.text);
    struct llvm_query query = {.command = take_command(&text), .file = chosen};
    if (chosen.text || take_file(&text, &query.file)) {
        skip_separators(&text);
        query.is_valid = llvm_parse_number(text, strcspn(text, SEPARATORS), &query.address) &&
                         !memchr(line.text, '\0', line.length);
    }
    return query;
}

static bool are_hex_digits(const char *text, size_t length)
{
    for (size_t i = 0; i < length; i++)
        if (!ISXDIGIT(text[i]))
            return false;
    return length > 0;
}

static int take_base(const char **digits)
{
    if (take_prefix(digits, "0x") || take_prefix(digits, "0X"))
        return 16;
    if (take_prefix(digits, "0b") || take_prefix(digits, "0B"))
        return 2;
    return take_prefix(digits, "0o") || **digits == '0' ? 8 : 10;
}

bool llvm_parse_number(const char *word, size_t length, uint64_t *number)
{
    const char *digits = word;
    int base = take_base(&digits);
    /* strtoull would also take a sign, white space and a second prefix. */
    if (!are_hex_digits(digits, length - (size_t)(digits - word)))
        return false;
    char *end;
    errno = 0;
    *number = strtoull(digits, &end, base);
    return errno == 0 && end == word + length;
}

bool llvm_is_build_id(struct llvm_file file)
{
    return are_hex_digits(file.text, file.length);
}
