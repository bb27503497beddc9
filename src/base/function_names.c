#include "base/function_names.h"

#include <safe-ctype.h>
#include <stdbool.h>
#include <string.h>

static bool follows_operator(const char *name, size_t at)
{
    static const char word[] = "operator";
    size_t start = at;
    while (start > 0 && ISIDNUM(name[start - 1]))
        start--;
    return at - start == strlen(word) && memcmp(name + start, word, strlen(word)) == 0;
}

size_t name_length_without_parameters(const char *name, size_t length)
{
    size_t start = 0, end = length, depth = 0;
    for (size_t i = 0; i < length; i++) {
        if (name[i] == '(' && depth++ == 0) {
            start = i;
            end = length;
        } else if (name[i] == ')' && depth > 0 && --depth == 0) {
            end = i + 1;
        }
    }
    const char *after = name + end;
    size_t rest = length - end;
    if (start == 0 || follows_operator(name, start) || (rest > 0 && *after == '.') ||
        memmem(after, rest, "::", 2) || memchr(after, '>', rest) || memchr(after, '}', rest))
        return length;
    return start - (name[start - 1] == ' ');
}

size_t name_length_without_arguments(const char *name, size_t length)
{
    size_t depth = 0;
    for (size_t i = length; i-- > 1 && name[length - 1] == '>';) {
        depth += name[i] == '>';
        if (name[i] == '<' && --depth == 0)
            return follows_operator(name, i) ? length : i;
    }
    return length;
}
