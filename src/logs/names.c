#include "logs/names.h"

#include "base/compiler.h"

#include <stddef.h>

enum { FEWEST_BARE_DIGITS = 3, LONGEST_SUFFIX = 5 };

static bool is_name_char(char c)
{
    return is_visible(c) && !is_one_of(c, "()[]<>{}=,;|@*!`");
}

static bool starts_as_path(struct text text)
{
    bool has_drive = text_length(text) > 3 && is_letter(text.start[0]) && text.start[1] == ':';
    if (has_drive)
        text.start += 2;
    else if (!take_literal(&text, ".."))
        take_literal(&text, ".");
    return text_length(text) > 1 && text_starts_with_one_of(text, "/\\") && text.start[1] != '/';
}

bool is_file_name(struct text word)
{
    static const char *const suffixes[] = {".so",    ".dll",  ".exe", ".sys", ".elf",
                                           ".dylib", ".node", ".pyd", ".efi", ".pdb"};
    if (starts_as_path(word) || text_contains(word, ".so."))
        return true;
    bool has_suffix = text_contains(word, ".") && is_letter(word.end[-1]);
    for (size_t i = 0; i < COUNT_OF(suffixes) && has_suffix; i++)
        if (drop_any_case(&word, suffixes[i]))
            return !text_is_empty(word);
    return false;
}

/* Strips a label or grep's "FILE:LINE:" that is joined to the name without a blank. */
static struct text without_label(struct text word)
{
    drop_literal(&word, ":");
    for (const char *at = word.end; at > word.start; at--) {
        if (at[-1] != ':')
            continue;
        if (at - word.start >= 2 && at[-2] == ':')
            at--;
        else if (!(at - word.start == 2 && starts_as_path(word)))
            return (struct text){at, word.end};
    }
    return word;
}

static bool is_between_names(char c)
{
    return !is_name_char(c);
}

struct text first_file_name(struct text text)
{
    while (!text_is_empty(text)) {
        take_while(&text, is_between_names);
        struct text word = without_label(take_while(&text, is_name_char));
        if (is_file_name(word))
            return word;
    }
    return text;
}

struct text last_file_name(struct text text)
{
    while (!text_is_empty(text)) {
        drop_while(&text, is_between_names);
        struct text word = without_label(drop_while(&text, is_name_char));
        if (is_file_name(word))
            return word;
    }
    return text;
}

bool has_source_line(struct text text)
{
    for (struct text before; take_through(&text, ":", &before);) {
        struct text suffix = drop_while(&before, is_letter);
        if (text_starts_with_one_of(text, "123456789") && text_ends_with(before, ".") &&
            !text_is_empty(suffix) && text_length(suffix) <= LONGEST_SUFFIX)
            return true;
    }
    return false;
}

/* Drops a part in brackets, which may be nested. */
static bool drop_brackets(struct text *text, char open, char close)
{
    size_t depth = 0;
    for (const char *at = text->end; at > text->start; at--) {
        depth += at[-1] == close;
        if (depth == 0)
            return false;
        if (at[-1] == open && --depth == 0) {
            text->end = at - 1;
            return true;
        }
    }
    return false;
}

static bool is_scoped_name_char(char c)
{
    return is_symbol_char(c) || c == ':' || c == '~';
}

/* Drops the likes of "a::b<c, d>::f(int) const". */
static struct text drop_signature(struct text *text)
{
    struct text rest = *text;
    drop_literal(&rest, " const");
    if (!drop_brackets(&rest, '(', ')'))
        return (struct text){text->end, text->end};
    const char *parameters = rest.end;
    do
        drop_while(&rest, is_scoped_name_char);
    while (drop_brackets(&rest, '<', '>'));
    struct text name = {rest.end, rest.end == parameters ? rest.end : text->end};
    *text = rest;
    return name;
}

static bool has_letter(struct text text)
{
    for (const char *at = text.start; at < text.end; at++)
        if (is_letter(*at))
            return true;
    return false;
}

static bool drop_plain_name(struct text *text, struct named_offset *found)
{
    struct text name = without_label(drop_while(text, is_name_char));
    text->end = name.start;
    found->name = name;
    if (is_file_name(name) || text_contains(name, "/") || text_contains(name, "\\"))
        found->kind = NAMES_FILE;
    else if (text_contains(name, "::") || text_starts_with(name, "_Z"))
        found->kind = NAMES_SYMBOL;
    else
        found->kind = NAMES_EITHER;
    return has_letter(name) && (found->kind == NAMES_FILE || !is_digit(*name.start));
}

/* After "module!" all is the symbol, which may be mangled, a template or an operator. */
static bool drop_name_after_module(struct text *text, struct named_offset *found)
{
    struct text name = *text, before;
    if (!take_through(&name, "!", &before) || text_is_empty(name) || !is_visible(*name.start))
        return false;
    struct text rest = name, first_word = take_while(&rest, is_visible);
    if (!text_is_empty(rest) && !text_contains(first_word, "<") &&
        !text_contains(first_word, "`") && !text_ends_with(first_word, "operator"))
        return false;
    found->name = name;
    found->file = drop_while(&before, is_name_char);
    if (!text_is_empty(found->file))
        *text = before;
    return !text_is_empty(found->file);
}

/* Unreal has "module BASE + offset", and Windows loads a module at a multiple of 64 KiB. */
static bool drop_module_with_base(struct text *text, struct named_offset *found)
{
    enum { PADDED_LENGTH = 18, ALIGNMENT = 0x10000 };
    struct text rest = *text;
    uint64_t base;
    if (!drop_address(&rest, &base) || text->end - rest.end != PADDED_LENGTH ||
        base % ALIGNMENT != 0 || !drop_blanks(&rest) || !drop_plain_name(&rest, found))
        return false;
    found->kind = NAMES_FILE;
    *text = rest;
    return true;
}

static bool drop_name(struct text *text, struct named_offset *found)
{
    drop_blanks(text);
    *found = (struct named_offset){.kind = NAMES_SYMBOL};
    if (drop_literal(text, "<unknown function>") || drop_literal(text, "<unknown>") ||
        drop_literal(text, "???"))
        return true;
    if (text_ends_with(*text, " at") || text_equals(*text, "at"))
        return drop_literal(text, "at");
    if (drop_literal(text, " (")) { /* as Wine has it */
        bool is_named = drop_plain_name(text, found);
        found->kind = NAMES_FILE;
        return is_named;
    }
    if (text_ends_with(*text, ")") || text_ends_with(*text, ") const")) {
        bool is_nameless = text_ends_with(*text, "()");
        found->name = drop_signature(text);
        if (text_is_empty(found->name))
            return is_nameless;
    } else if (drop_name_after_module(text, found) || drop_module_with_base(text, found)) {
        return true;
    } else if (!drop_plain_name(text, found)) {
        return false;
    }
    if (drop_literal(text, "!") || drop_literal(text, "`")) {
        found->file = drop_while(text, is_name_char);
        found->kind = NAMES_SYMBOL;
    }
    return true;
}

bool take_named_offset(struct text *text, struct named_offset *found)
{
    /* No name reaches back past the previous offset, which keeps the time linear. */
    const char *last_number = text->start;
    for (struct text rest = *text, before; take_through(&rest, "+", &before);) {
        struct text digits = rest;
        take_blanks(&digits);
        const char *first_digit = digits.start;
        uint64_t offset;
        bool has_prefix = take_address(&digits, &offset);
        if (!has_prefix && !take_hex(&digits, &offset))
            continue;
        before.start = last_number;
        last_number = rest.start = digits.start;
        if (!drop_name(&before, found) || (!has_prefix && found->kind != NAMES_SYMBOL &&
                                           digits.start - first_digit < FEWEST_BARE_DIGITS))
            continue;
        found->whole = (struct text){before.end, digits.start};
        found->offset = offset;
        found->has_prefix = has_prefix;
        *text = rest;
        return true;
    }
    return false;
}

static bool may_precede_name(char c)
{
    return is_blank(c) || is_digit(c) || c == '-' || c == ':' || c == ']' || c == '>';
}

struct text take_function(struct text *text)
{
    static const char *const not_names[] = {"in", "at", "from", "n", "Unknown", "unknown"};
    if (text_ends_with(take_while(text, may_precede_name), "0"))
        return (struct text){0};
    take_literal(text, "in ");
    struct text name = take_while(text, is_scoped_name_char), parameters;
    if (!text_is_empty(name) && text_starts_with(*text, "(") &&
        take_through(text, ")", &parameters))
        name.end = text->start;
    for (size_t i = 0; i < COUNT_OF(not_names); i++)
        if (text_equals(name, not_names[i]))
            name.end = name.start;
    bool is_whole = text_is_empty(*text) || is_blank(*text->start);
    return is_whole && !is_file_name(name) ? name : (struct text){0};
}

/* Finds "[0x7f31c2a41124]" or "(0x7f31c2a41124 in". */
static uint64_t address_after_names(struct text text)
{
    uint64_t address;
    for (struct text before; take_through(&text, "0x", &before);)
        if (text_ends_with_one_of(before, "[(") && take_hex(&text, &address) &&
            text_starts_with(text, before.end[-1] == '[' ? "]" : " in "))
            return address;
    return 0;
}

/* Node names the file as "[node]". */
static struct text final_word_in_brackets(struct text text)
{
    struct text word =
        drop_literal(&text, "]") ? drop_while(&text, is_name_char) : (struct text){0};
    return text_ends_with(text, " [") && !text_is_empty(word) && !is_digit(*word.start)
               ? word
               : (struct text){0};
}

static void set_file(const struct named_offset *found, struct log_frame *frame,
                     struct frame_text *names)
{
    names->file = found->name;
    frame->offset = found->offset;
    frame->offset_kind = OFFSET_FROM_START;
}

/* Without 0x the offset may be decimal, so it is not used. */
static void set_symbol(const struct named_offset *found, struct log_frame *frame,
                       struct frame_text *names)
{
    names->symbol = found->name;
    frame->symbol_offset = found->offset;
    frame->has_symbol_offset = found->has_prefix;
    if (!text_is_empty(found->file))
        names->file = found->file;
}

static void set_only_offset(const struct named_offset *found, struct text other_file,
                            struct log_frame *frame, struct frame_text *names)
{
    bool may_be_file =
        found->kind == NAMES_FILE || (found->kind == NAMES_EITHER && text_is_empty(other_file));
    names->file = other_file;
    if (text_is_empty(found->name)) {
        set_file(found, frame, names);
        names->file = other_file;
        frame->offset_kind = text_is_empty(other_file) ? OFFSET_NONE : OFFSET_LINKED;
        return;
    }
    if (may_be_file)
        set_file(found, frame, names);
    if (found->kind != NAMES_FILE)
        set_symbol(found, frame, names);
    frame->name_is_file_or_symbol = may_be_file && found->kind != NAMES_FILE;
}

/* Takes "BASE + OFFSET" if that is the frame's address, and sets its offset. */
static bool take_base_and_offset(struct text *text, struct log_frame *frame)
{
    struct text rest = *text, before;
    uint64_t base, offset;
    if (!take_through(&rest, "+", &before))
        return false;
    drop_blanks(&before);
    take_blanks(&rest);
    if (!drop_address(&before, &base) || !take_address(&rest, &offset) || base == 0 ||
        base + offset != frame->address)
        return false;
    frame->offset = offset;
    *text = rest;
    return true;
}

void read_frame_names(struct text text, struct log_frame *frame, struct frame_text *names)
{
    struct text rest = text;
    if (take_through_any_case(&rest, "(buildid: ", &text))
        names->build_id = take_while(&rest, is_hex_digit);
    if (frame->address == 0)
        frame->address = address_after_names(text);

    struct named_offset first, second;
    rest = text;
    if (take_base_and_offset(&rest, frame)) {
        names->file = text_is_empty(names->file) ? first_file_name(text) : names->file;
        frame->offset_kind = text_is_empty(names->file) ? OFFSET_NONE : OFFSET_FROM_START;
        return;
    }
    if (!take_named_offset(&rest, &first)) {
        names->file = first_file_name(text);
        if (text_is_empty(names->file))
            names->file = final_word_in_brackets(text);
        names->symbol = take_function(&text);
        return;
    }
    take_while(&rest, is_name_char);
    struct text after_first = rest;
    if (take_named_offset(&rest, &second) &&
        (first.kind == NAMES_FILE) != (second.kind == NAMES_FILE)) {
        set_symbol(first.kind == NAMES_FILE ? &second : &first, frame, names);
        set_file(first.kind == NAMES_FILE ? &first : &second, frame, names);
    } else if (first.kind == NAMES_EITHER && text_starts_with(after_first, "]") &&
               rest.start != after_first.start) {
        set_symbol(&second, frame, names);
        set_file(&first, frame, names);
    } else {
        struct text file = first_file_name(after_first);
        if (text_is_empty(file))
            file = last_file_name((struct text){text.start, first.whole.start});
        set_only_offset(&first, text_is_empty(file) ? names->file : file, frame, names);
    }
}
