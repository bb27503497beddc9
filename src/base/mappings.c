#include "base/mappings.h"

#include "base/c_string.h"
#include "base/compiler.h"
#include "base/memory.h"
#include "base/saved_text.h"
#include "base/sort.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <safe-ctype.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>
#include <sys/sysmacros.h>

enum {
    LARGEST_PAGE_SIZE = 256 << 10,
    MAPPINGS_PER_LOAD = 16, /* how far apart in the list two mappings of one loaded file can be */
    LINE_SIZE = 4 * PATH_MAX,
    TEXT_LIMIT = 1 << 30, /* smaps takes about a kilobyte for each mapping */
};

/* True if two overlapping mappings can be the same one. A log may hold one list twice, or the lists
 * of two processes. */
static bool agree(const struct mapping *a, const struct mapping *b)
{
    if (!a->is_file && !b->is_file)
        return true;
    return mappings_share_file(a, b) && a->start - a->offset == b->start - b->offset;
}

static size_t join_overlaps(struct mapping *items, size_t count)
{
    struct mapping *last = items;
    for (const struct mapping *next = items + 1; next < items + count; next++) {
        if (next->start >= last->end) {
            *++last = *next;
            continue;
        }
        if (!agree(last, next))
            *last = (struct mapping){.start = last->start, .end = last->end, .is_disputed = true};
        last->end = MAX(last->end, next->end);
    }
    return (size_t)(last - items) + 1;
}

/* Under the READ_IMPLIES_EXEC personality, which old 32-bit programs get, even writable data is
 * mapped executable. */
static bool everything_is_executable(const struct mapping *items, size_t count)
{
    bool has_variables = false;
    for (size_t i = 0; i < count; i++) {
        if (!items[i].is_file || !items[i].is_writable)
            continue;
        if (items[i].content != CONTENT_CODE)
            return false;
        has_variables = true;
    }
    return has_variables;
}

void mappings_finish(struct mappings *mappings)
{
    if (mappings->all.count == 0)
        return;
    VEC_SORT(&mappings->all, false);
    struct mapping *items = mappings->all.items;
    size_t count = mappings->all.count = join_overlaps(items, mappings->all.count);

    bool has_read_implies_exec = everything_is_executable(items, count);
    uint64_t boundaries = LARGEST_PAGE_SIZE;
    for (size_t i = 0; i < count; i++) {
        boundaries |= items[i].start | items[i].end;
        if (has_read_implies_exec)
            items[i].content = CONTENT_UNKNOWN;
    }
    mappings->page_size = boundaries & -boundaries; /* the lowest bit that is set */
}

const struct mapping *mappings_find(const struct mappings *mappings, uint64_t address)
{
    const struct mapping *items = mappings->all.items;
    size_t passed = count_records_up_to(items, mappings->all.count, sizeof *items, address);
    return passed > 0 && address < items[passed - 1].end ? &items[passed - 1] : NULL;
}

const struct mapping *mappings_file_for(const struct mappings *mappings,
                                        const struct mapping *mapping)
{
    enum { WIDEST_SEGMENT_GAP = 2 << 20 };
    const struct mapping *at = mapping;
    for (; !at->is_file; at--)
        if (at == mappings->all.items || mapping - at >= MAPPINGS_PER_LOAD || at->is_disputed ||
            at->start - at[-1].end > WIDEST_SEGMENT_GAP)
            return NULL;
    return at;
}

const struct mapping *mappings_previous_of_load(const struct mappings *mappings,
                                                const struct mapping *last,
                                                const struct mapping *current)
{
    while (current > mappings->all.items && last - current < MAPPINGS_PER_LOAD)
        if (mappings_share_file(--current, last))
            return current;
    return NULL;
}

void mapping_names_free(struct mapping_names *names)
{
    string_set_free(&names->set);
    arena_free(&names->arena);
}

static bool remove_suffix(char *text, const char *suffix)
{
    if (!ends_with(text, suffix))
        return false;
    text[strlen(text) - strlen(suffix)] = '\0';
    return true;
}

/* A newline is the only byte that the kernel escapes here. */
static void restore_newlines(char *text)
{
    static const char escape[] = "\\012";
    char *to = text;
    for (const char *from = text; *from;) {
        bool is_escape = *from == '\\' && starts_with(from, escape);
        *to++ = (char)(is_escape ? '\n' : *from);
        from += is_escape ? strlen(escape) : 1;
    }
    *to = '\0';
}

/* The kernel lists shared and huge anonymous pages under the names of files that do not exist. */
static bool is_anonymous(const char *name)
{
    static const char *const prefixes[] = {"/dev/zero", "/anon_hugepage", "/SYSV", "//anon"};
    for (size_t i = 0; i < COUNT_OF(prefixes); i++)
        if (starts_with(name, prefixes[i]))
            return true;
    return *name == '\0';
}

void maps_name_mapping(struct mapping *mapping, char *text, struct mapping_names *names)
{
    if (is_anonymous(text))
        return;
    mapping->is_deleted = remove_suffix(text, " (deleted)");
    restore_newlines(text);
    mapping->name = string_set_intern(&names->set, text, &names->arena);
    mapping->is_file = mapping->has_offset = *text != '[';
}

static bool take_field(char **at, int base, uint64_t *value)
{
    if (!ISXDIGIT(**at))
        return false;
    errno = 0;
    *value = strtoull(*at, at, base);
    return errno == 0;
}

static bool take_byte(char **at, char byte)
{
    if (**at != byte)
        return false;
    ++*at;
    return true;
}

static bool skip_blanks(char **at)
{
    size_t count = strspn(*at, " \t");
    *at += count;
    return count > 0;
}

static bool take_rights(char **at, struct mapping *mapping)
{
    if (strspn(*at, "rwxspRWXSP-") != strlen("r-xp"))
        return false;
    mapping->is_writable = TOLOWER((*at)[1]) == 'w';
    mapping->content = TOLOWER((*at)[2]) == 'x' ? CONTENT_CODE : CONTENT_DATA;
    *at += strlen("r-xp");
    return true;
}

/* Takes "start-end rights offset major:minor inode ", which leaves the name. */
static bool take_fields(char **at, struct mapping *mapping)
{
    uint64_t major, minor;
    if (!(take_field(at, 16, &mapping->start) && take_byte(at, '-') &&
          take_field(at, 16, &mapping->end) && skip_blanks(at) && take_rights(at, mapping) &&
          skip_blanks(at) && take_field(at, 16, &mapping->offset) && skip_blanks(at) &&
          take_field(at, 16, &major) && take_byte(at, ':') && take_field(at, 16, &minor) &&
          skip_blanks(at) && take_field(at, 10, &mapping->inode)))
        return false;
    mapping->device = makedev((unsigned)major, (unsigned)minor);
    return (skip_blanks(at) || **at == '\0') && mapping->start < mapping->end;
}

/* The fields may follow any prefix, so each dash is tried as the one between the addresses. */
char *maps_parse_fields(char *line, struct mapping *mapping)
{
    for (char *dash = strchr(line, '-'); dash; dash = strchr(dash + 1, '-')) {
        char *at = dash;
        while (at > line && ISXDIGIT(at[-1]))
            at--;
        *mapping = (struct mapping){0};
        if (take_fields(&at, mapping))
            return at;
    }
    return NULL;
}

static void trim_end(char *line, size_t length)
{
    while (length > 0 && ISSPACE(line[length - 1]))
        length--;
    line[length] = '\0';
}

/* Removes escape sequences and trailing white space. A no-break space may be part of a path, so
 * Unicode spaces are replaced only if the line also has one before the path or at its end. */
static void clean_line(char *line, size_t length)
{
    trim_end(line, saved_text_drop_escapes(line, line, length));
    char plain[LINE_SIZE];
    length = saved_text_plain_blanks(plain, line, strlen(line));
    size_t fields = strcspn(line, "/");
    if (length < fields || memcmp(plain, line, fields) != 0 ||
        (length > 0 && plain[length - 1] == ' '))
        trim_end(memcpy(line, plain, length), length);
}

/* Returns the line's length, or 0 at the end of the file. A line that is too long comes in
 * pieces. */
static size_t read_line(FILE *file, char line[LINE_SIZE])
{
    size_t length = 0;
    for (int byte; length < LINE_SIZE - 1 && (byte = getc_unlocked(file)) != EOF;) {
        line[length++] = (char)byte;
        if (byte == '\n' || byte == '\r')
            break;
    }
    return length;
}

static int read_lines(FILE *file, struct mappings *mappings, struct mapping_names *names)
{
    char line[LINE_SIZE];
    for (size_t total = 0, length; (length = read_line(file, line)) > 0;) {
        total += length;
        if (total > TEXT_LIMIT || mappings->all.count > MAPPING_LIMIT)
            return EFBIG;
        clean_line(line, length);
        struct mapping mapping;
        char *name = maps_parse_fields(line, &mapping);
        if (!name)
            continue;
        maps_name_mapping(&mapping, name, names);
        VEC_PUSH(&mappings->all) = mapping;
    }
    return ferror(file) ? errno : 0;
}

int maps_read(int directory, const char *path, struct mappings *mappings,
              struct mapping_names *names)
{
    int descriptor = openat(directory, path, O_RDONLY | O_CLOEXEC);
    if (descriptor < 0)
        return errno;
    FILE *file = fdopen(descriptor, "r");
    if (!file)
        memory_exhausted();
    int failure = read_lines(file, mappings, names);
    fclose(file);
    mappings_finish(mappings);
    return failure;
}
