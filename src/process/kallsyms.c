#include "process/kallsyms.h"

#include "base/arena.h"
#include "base/bytes.h"
#include "base/c_string.h"
#include "base/checksum.h"
#include "base/compiler.h"
#include "base/hash.h"
#include "base/layout.h"
#include "base/memory.h"
#include "base/settings.h"
#include "base/sort.h"
#include "base/vec.h"

#include <errno.h>
#include <fcntl.h>
#include <libiberty.h>
#include <safe-ctype.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>
#include <sys/utsname.h>
#include <unistd.h>

/* A symbol's size is unknown if it is the last of its module, or if the next is over LONGEST_SYMBOL
 * away. It is then assumed to cover LAST_SYMBOL_REACH bytes. */
enum { LAST_SYMBOL_REACH = 2 * SMALLEST_PAGE_SIZE, LONGEST_SYMBOL = 64 << 20, READ_SIZE = 1 << 20 };

struct function_owner {
    uint64_t key; /* the hash of its name */
    const char *module;
};

struct kallsyms {
    byte_vec text;
    VEC(struct kallsyms_symbol) symbols; /* by address */
    struct table owners;
    bool has_owners;
    uint64_t lowest_code;
    const char *release;
    struct arena arena;
};

/* Files in /proc have no size, and the path may be a pipe's. Returns an errno value, or 0. */
static int read_text(const char *path, byte_vec *text)
{
    int descriptor = open(path, O_RDONLY | O_CLOEXEC), error = descriptor < 0 ? errno : 0;
    for (ssize_t size = 1; error == 0 && size != 0;) {
        VEC_RESERVE(text, text->count + READ_SIZE + 1);
        size = read(descriptor, text->items + text->count, READ_SIZE);
        text->count += size > 0 ? (size_t)size : 0;
        error = size < 0 && errno != EINTR ? errno : text->count > KALLSYMS_SIZE_LIMIT ? EFBIG : 0;
    }
    if (descriptor >= 0)
        close(descriptor);
    VEC_PUSH(text) = '\0';
    return error;
}

/* NUL-terminates the next word in place and returns it. Returns "" at the end of the line. */
ALWAYS_INLINE char *take_word(char **line)
{
    char *word = *line;
    while (ISSPACE(*word))
        word++;
    char *end = word;
    while ((unsigned char)*end > ' ')
        end++;
    *line = end + (*end != '\0');
    *end = '\0';
    return word;
}

/* Parses "ADDRESS TYPE NAME [MODULE]". Skips absolute and undefined symbols, and local labels. */
static void add_line(struct kallsyms *table, char *line)
{
    uint64_t address = 0;
    for (line += starts_with(line, "\xef\xbb\xbf") ? 3 : 0; ISSPACE(*line);)
        line++;
    for (; ISXDIGIT(*line); line++)
        address = address << 4 | ((*line & 0xfU) + 9U * (*line >> 6));
    if (!ISSPACE(*line))
        return;
    char *type = take_word(&line), *name = take_word(&line), *module = take_word(&line),
         kind = (char)TOLOWER(*type);
    if (!*name || type[1] || kind == 'a' || kind == 'u' || kind == 'n' || kind == '?' ||
        *name == '$' || starts_with(name, ".L"))
        return;
    if (*module == '[')
        module[strcspn(module, "]")] = '\0';
    VEC_PUSH(&table->symbols) = (struct kallsyms_symbol){
        address, .name = name, .module = *module ? module + (*module == '[') : NULL,
        .is_code = kind == 't' || kind == 'w'};
}

/* Among aliases, the kernel prints a plain function name in preference to a linker symbol. */
static bool is_better_name(const struct kallsyms_symbol *a, const struct kallsyms_symbol *b)
{
    return a->is_code != b->is_code ? a->is_code : strspn(a->name, "_") < strspn(b->name, "_");
}

static void choose_names_and_sizes(struct kallsyms *table)
{
    struct kallsyms_symbol *symbols = table->symbols.items;
    for (size_t first = 0, end; first < table->symbols.count; first = end) {
        size_t best = first;
        for (end = first + 1;
             end < table->symbols.count && symbols[end].address == symbols[first].address; end++)
            best = is_better_name(&symbols[end], &symbols[best]) ? end : best;
        struct kallsyms_symbol chosen = symbols[best];
        if (end < table->symbols.count && strings_are_equal(symbols[end].module, chosen.module) &&
            symbols[end].address - chosen.address <= LONGEST_SYMBOL)
            chosen.size = symbols[end].address - chosen.address;
        symbols[best] = symbols[end - 1];
        symbols[end - 1] = chosen;
    }
}

static const char *release_of(const char *path, struct arena *arena)
{
    struct utsname system;
    const char *name = lbasename(path);
    if (strcmp(path, RUNNING_KALLSYMS) == 0 && uname(&system) == 0)
        return arena_copy_string(arena, system.release);
    return take_prefix(&name, "System.map-") && ISDIGIT(*name) ? arena_copy_string(arena, name)
                                                               : NULL;
}

struct kallsyms *kallsyms_read(const char *path, bool may_be_zeroed, struct error *error)
{
    struct kallsyms *table = memory_zeroed(1, sizeof *table);
    int failure = read_text(path, &table->text);
    for (char *rest = (char *)table->text.items; !failure && rest;)
        add_line(table, strsep(&rest, "\n"));
    /* The kernel's own symbols are the majority and come sorted, so sort only the tail. */
    size_t sorted = 1;
    struct kallsyms_symbol *symbols = table->symbols.items;
    while (sorted < table->symbols.count && symbols[sorted - 1].address <= symbols[sorted].address)
        sorted++;
    uint64_t lowest = UINT64_MAX;
    for (size_t i = sorted; i < table->symbols.count; i++)
        lowest = MIN(lowest, symbols[i].address);
    if (sorted < table->symbols.count) {
        sorted = count_records_up_to(symbols, sorted, sizeof *symbols, lowest);
        sort_records(symbols + sorted, table->symbols.count - sorted, sizeof *symbols, false);
    }
    size_t first_code = 0;
    while (first_code < table->symbols.count && !table->symbols.items[first_code].is_code)
        first_code++;
    bool is_usable = false;
    if (failure)
        error_set(error, failure == EFBIG ? PROBLEM_KALLSYMS_TOO_LARGE : PROBLEM_CANNOT_READ,
                  .error_number = failure, .subject = path, .limit = KALLSYMS_SIZE_LIMIT);
    else if (first_code == table->symbols.count)
        error_set(error, PROBLEM_KALLSYMS_EMPTY, .subject = path);
    else if (VEC_LAST(&table->symbols).address == 0 && !may_be_zeroed)
        error_set(error, PROBLEM_KALLSYMS_ZEROED, .subject = path);
    else
        is_usable = true;
    if (!is_usable) {
        kallsyms_free(table);
        return NULL;
    }
    table->lowest_code = MAX(table->symbols.items[first_code].address, 1);
    table->release = release_of(path, &table->arena);
    choose_names_and_sizes(table);
    return table;
}

void kallsyms_free(struct kallsyms *table)
{
    if (!table)
        return;
    VEC_FREE(&table->text);
    VEC_FREE(&table->symbols);
    table_free(&table->owners);
    arena_free(&table->arena);
    free(table);
}

static bool marks_an_end(const char *name)
{
    return strcmp(name, "_etext") == 0 || strcmp(name, "_einittext") == 0 ||
           strcmp(name, "_end") == 0 || strcmp(name, "__per_cpu_end") == 0;
}

const struct kallsyms_symbol *kallsyms_find(const struct kallsyms *table, uint64_t address)
{
    size_t count = count_records_up_to(table->symbols.items, table->symbols.count,
                                       sizeof *table->symbols.items, address);
    const struct kallsyms_symbol *symbol = count > 0 ? &table->symbols.items[count - 1] : NULL;
    /* The offsets of per-CPU variables are listed as if they were low addresses. */
    return symbol && symbol->address >= table->lowest_code && !marks_an_end(symbol->name) &&
                   address - symbol->address < (symbol->size ? symbol->size : LAST_SYMBOL_REACH)
               ? symbol
               : NULL;
}

uint64_t kallsyms_lowest_code(const struct kallsyms *table)
{
    return table->lowest_code;
}

static uint64_t key_of(const char *name)
{
    return checksum_crc64(name, strlen(name));
}

/* Lists the modules' functions, and then disowns those whose name some other code has too. */
static void index_owners(struct kallsyms *table)
{
    const struct kallsyms_symbol *symbols = table->symbols.items,
                                 *end = symbols + table->symbols.count;
    for (const struct kallsyms_symbol *symbol = symbols; symbol < end; symbol++) {
        if (!symbol->is_code || !symbol->module)
            continue;
        struct function_owner *owner =
            table_intern(&table->owners, key_of(symbol->name), &table->arena, sizeof *owner);
        owner->module = symbol->module;
    }
    for (const struct kallsyms_symbol *symbol = symbols;
         symbol < end && table_size(&table->owners) > 0; symbol++) {
        struct function_owner *owner =
            symbol->is_code ? table_find(&table->owners, key_of(symbol->name)) : NULL;
        if (owner && !strings_are_equal(owner->module, symbol->module))
            owner->module = NULL;
    }
    table->has_owners = true;
}

const char *kallsyms_module_of(struct kallsyms *table, const char *name)
{
    if (!table->has_owners)
        index_owners(table);
    const struct function_owner *owner = table_find(&table->owners, key_of(name));
    return owner ? owner->module : NULL;
}

const char *kallsyms_release(const struct kallsyms *table)
{
    return table->release;
}
