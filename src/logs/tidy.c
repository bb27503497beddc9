#include "logs/tidy.h"

#include "base/compiler.h"
#include "base/saved_text.h"

#include <limits.h>
#include <safe-ctype.h>
#include <stdbool.h>
#include <stdint.h>
#include <string.h>
#include <sys/param.h>

enum { ESCAPE = 0x1b };

/* Takes what follows a backslash in JSON or in C, and gives the byte that it stands for. */
static bool take_backslash_escape(struct text *text, char *byte)
{
    static const char letters[] = "nrt/\\\"'", bytes[] = "\n\r\t/\\\"'";
    static const struct {
        const char *code;
        char byte;
    } codes[] = {{"u001b", ESCAPE}, {"x1b", ESCAPE}, {"033", ESCAPE}, {"u000a", '\n'},
                 {"u000d", '\r'},   {"u0009", '\t'}, {"u00a0", ' '},  {"u002b", '+'},
                 {"u003c", '<'},    {"u003e", '>'},  {"u0026", '&'},  {"u0027", '\''},
                 {"u002f", '/'},    {"u003d", '='}};
    const char *letter =
        text_is_empty(*text) || !*text->start ? NULL : strchr(letters, *text->start);
    if (letter) {
        text->start++;
        *byte = bytes[letter - letters];
        return true;
    }
    for (size_t i = 0; i < COUNT_OF(codes); i++) {
        if (take_any_case(text, codes[i].code)) {
            *byte = codes[i].byte;
            return true;
        }
    }
    return false;
}

/* True if the line's backslashes are escapes. That takes some evidence, as a Windows path such as
 * "bin\native.dll" can look escaped. */
static bool has_backslash_escapes(struct text line, bool is_json)
{
    size_t weight = is_json || text_contains(line, "=\"") ? 1 : 0;
    struct text before;
    for (char byte; take_through(&line, "\\", &before);) {
        if (text_ends_with(before, ":") && text_length(before) >= 2 && ISUPPER(before.end[-2]) &&
            (text_length(before) == 2 || !is_word_char(before.end[-3])) &&
            !text_starts_with(line, "\\"))
            return false;
        if (take_backslash_escape(&line, &byte))
            weight += byte == '/' || byte == ESCAPE ? 2 : 1;
        else if (!is_json)
            return false;
    }
    return weight >= 2;
}

/* rsyslog writes a control byte as "#012". As a word of its own, that is a frame number instead. */
static bool take_syslog_escape(struct text *text, bool follows_blank, char *byte)
{
    static const char codes[][4] = {"011", "012", "015", "033"}, bytes[] = "\t\n\r\033";
    struct text rest = *text;
    for (size_t i = 0; i < COUNT_OF(codes); i++) {
        if (!take_literal(&rest, codes[i]))
            continue;
        if (follows_blank && (take_literal(&rest, " ") || take_literal(&rest, ":")) &&
            !text_starts_with(rest, " "))
            return false;
        text->start += strlen(codes[i]);
        *byte = bytes[i];
        return true;
    }
    return false;
}

/* Takes what follows "&" in an entity of HTML. */
static bool take_entity(struct text *text, char *byte)
{
    static const struct {
        const char *name;
        char byte;
    } entities[] = {{"amp;", '&'},  {"lt;", '<'},    {"gt;", '>'},   {"quot;", '"'},
                    {"nbsp;", ' '}, {"apos;", '\''}, {"plus;", '+'}, {"#160;", ' '}};
    for (size_t i = 0; i < COUNT_OF(entities); i++) {
        if (take_literal(text, entities[i].name)) {
            *byte = entities[i].byte;
            return true;
        }
    }
    struct text rest = *text;
    uint64_t code;
    if (!take_literal(&rest, "#") ||
        !(take_any_case(&rest, "x") ? take_hex : take_decimal)(&rest, &code) || code == 0 ||
        code > SCHAR_MAX || !take_literal(&rest, ";"))
        return false;
    *byte = (char)code;
    *text = rest;
    return true;
}

/* Takes what follows "<" in an HTML tag that separates lines. */
static bool take_tag(struct text *text)
{
    static const char *const tags[] = {"br>",   "br/>",  "br />",  "p>",   "/p>",  "pre>",
                                       "/pre>", "code>", "/code>", "div>", "/div>"};
    for (size_t i = 0; i < COUNT_OF(tags); i++)
        if (take_any_case(text, tags[i]))
            return true;
    return false;
}

/* Looks for a backslash before punctuation that would not follow one in a Windows path. */
static bool has_markdown_escapes(struct text line)
{
    bool has_drive = text_contains(line, ":\\");
    while (take_through(&line, "\\", NULL))
        if (text_starts_with_one_of(line, "+])<>*") || text_starts_with(line, "[0x") ||
            (!has_drive && text_starts_with_one_of(line, "_#[(")))
            return true;
    return false;
}

/* Takes what follows "=" in quoted-printable. A space is encoded only at a line's end. */
static bool take_mail_escape(struct text *text, char *byte)
{
    if (take_literal(text, "3D"))
        return true;
    if (!take_literal(text, "09") && !take_literal(text, "C2=A0") &&
        !(text_length(*text) <= strlen("20\r") && take_literal(text, "20")))
        return false;
    *byte = ' ';
    return true;
}

bool log_line_is_from_mail(struct text line)
{
    while (take_through(&line, "=", NULL))
        if (text_starts_with(line, "3D0x") || text_starts_with(line, "C2=A0") ||
            text_starts_with(line, "3D=3D"))
            return true;
    return false;
}

/* Each string of JSON becomes a line, but a key stays with the number that it labels. */
static char replace_json_quote(struct text *after)
{
    if (!take_literal(after, ":"))
        return '\n';
    struct text value = *after;
    take_while(&value, is_blank);
    struct text rest = value;
    if (take_literal(&rest, "\"") && take_address(&rest, &(uint64_t){0}) &&
        text_starts_with(rest, "\""))
        after->start = value.start + 1;
    return ':';
}

static size_t decode_escapes(char *to, struct text line, bool is_from_mail)
{
    bool is_json = text_contains(line, "\":");
    bool has_backslashes = has_backslash_escapes(line, is_json);
    bool is_markdown = !has_backslashes && has_markdown_escapes(line);
    size_t length = 0;
    while (!text_is_empty(line)) {
        char byte = *line.start++;
        if (byte == '\\' && has_backslashes)
            take_backslash_escape(&line, &byte);
        else if (byte == '\\' && is_markdown && !text_is_empty(line) && ISPUNCT(*line.start))
            byte = *line.start++;
        else if (byte == '&')
            take_entity(&line, &byte);
        else if (byte == '<' && take_tag(&line))
            byte = '\n';
        else if (byte == '=' && is_from_mail)
            take_mail_escape(&line, &byte);
        else if (byte == '#')
            take_syslog_escape(&line, length == 0 || is_blank(to[length - 1]), &byte);
        else if (byte == '"' && is_json)
            byte = replace_json_quote(&line);
        to[length++] = byte;
    }
    return length;
}

#define ANONYMOUS_NAMESPACE "`anonymous namespace'" /* as Microsoft's tools write it */

/* Returns the size of the quoting mark that starts `rest`, or 0. Between two letters, as in lldb's
 * "a.out`main", a mark quotes nothing. */
static size_t quoting_mark_at(struct text rest, bool follows_word)
{
    static const char *const curly[] = {"\u2018", "\u2019", "\u201c", "\u201d"};
    if (*rest.start == '"' || *rest.start == '\'' || *rest.start == '`')
        return !(follows_word && text_length(rest) > 1 && is_word_char(rest.start[1]));
    for (size_t i = 0; *rest.start == *curly[0] && i < COUNT_OF(curly); i++)
        if (text_starts_with(rest, curly[i]))
            return strlen(curly[i]);
    return 0;
}

/* WinDbg separates the halves of an address with a backtick. */
static bool is_inside_address(struct text before, struct text rest)
{
    enum { HALF = 8 };
    before.start = before.end - MIN(text_length(before), HALF);
    return take_literal(&rest, "`") && text_length(drop_while(&before, is_hex_digit)) == HALF &&
           text_length(take_while(&rest, is_hex_digit)) == HALF;
}

/* Turns tabs and quoting marks into blanks. A CR, or a mark that closes an item of a list, becomes
 * a newline. */
static size_t replace_marks(char *text, size_t length)
{
    size_t kept = 0;
    for (struct text rest = {text, text + length}; !text_is_empty(rest);) {
        if (!is_one_of(*rest.start, "\"'`\t\r\xe2")) {
            text[kept++] = *rest.start++;
            continue;
        }
        if (is_inside_address((struct text){text, text + kept}, rest))
            rest.start++;
        if (take_literal(&rest, ANONYMOUS_NAMESPACE)) {
            memcpy(text + kept, ANONYMOUS_NAMESPACE, sizeof ANONYMOUS_NAMESPACE - 1);
            kept += sizeof ANONYMOUS_NAMESPACE - 1;
            continue;
        }
        size_t size = quoting_mark_at(rest, kept > 0 && is_word_char(text[kept - 1]));
        char byte = *rest.start;
        rest.start += MAX(size, 1);
        if (size > 0 && take_literal(&rest, ","))
            byte = text_is_empty(rest) || text_starts_with(rest, " ") ? ' ' : '\n';
        else if (size > 0 || byte == '\t')
            byte = ' ';
        if (size > 0 && text_length(rest) > 1 && *rest.start == ' ' &&
            quoting_mark_at((struct text){rest.start + 1, rest.end}, false))
            byte = '\n';
        text[kept++] = (char)(byte == '\r' ? '\n' : byte);
    }
    return kept;
}

size_t log_line_tidy(char *to, struct text line, bool is_from_mail)
{
    size_t length = saved_text_drop_escapes(to, line.start, text_length(line));
    length = saved_text_plain_blanks(to, to, length);
    length = decode_escapes(to, (struct text){to, to + length}, is_from_mail);
    return replace_marks(to, saved_text_drop_escapes(to, to, length));
}
