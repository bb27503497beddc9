#include "cli/option_table.h"

#include "base/compiler.h"
#include "cli/diag.h"

#include <assert.h>
#include <getopt.h>
#include <limits.h>
#include <safe-ctype.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>
#include <sys/param.h>

enum {
    NAME_LIMIT = 96,
    LONGEST_NAME = 32,
    FIRST_ROW = UCHAR_MAX + 1, /* getopt returns this plus its row for a long option */
    HELP_COLUMN = 29,
};

struct getopt_tables {
    char letters[2 * UCHAR_MAX];
    struct option names[NAME_LIMIT + 1];
};

static int kind_of_value(const struct option_row *row)
{
    if (row->value)
        return *row->value == '=' ? required_argument : optional_argument;
    return row->action == OPTION_TRUTH ? optional_argument : no_argument;
}

static void make_getopt_tables(const struct option_table *table, struct getopt_tables *tables)
{
    char *letter = tables->letters;
    struct option *name = tables->names;
    for (size_t i = 0; i < table->count; i++) {
        const struct option_row *row = &table->rows[i];
        int kind = kind_of_value(row);
        for (const char *own = row->letters; own && *own; own++) {
            *letter++ = *own;
            if (kind == required_argument)
                *letter++ = ':';
        }
        assert(name + COUNT_OF(row->names) <= tables->names + NAME_LIMIT);
        for (size_t j = 0; j < COUNT_OF(row->names) && row->names[j]; j++)
            *name++ = (struct option){row->names[j], kind, NULL, FIRST_ROW + (int)i};
    }
    *letter = '\0';
    *name = (struct option){0};
}

/* Returns NULL if no option has the letter. */
static const struct option_row *row_of_letter(const struct option_table *table, int letter)
{
    for (const struct option_row *row = table->rows; row < table->rows + table->count; row++)
        for (const char *own = row->letters; own && *own; own++)
            if (*own == letter)
                return row;
    return NULL;
}

bool option_parse_truth(const char *text, bool *truth)
{
    *truth = strcasecmp(text, "true") == 0 || strcmp(text, "1") == 0;
    return *truth || strcasecmp(text, "false") == 0 || strcmp(text, "0") == 0;
}

static void apply_row(const struct option_row *row, void *options, const char *value)
{
    void *member = (char *)options + row->offset;
    if (row->action == OPTION_CALLS)
        row->apply(options, value);
    else if (row->action == OPTION_STORES)
        *(const char **)member = value;
    else if (!value)
        *(bool *)member = row->action != OPTION_CLEARS;
    else if (!option_parse_truth(value, member))
        diag_fatal("--%s: '%s' is neither 'true' nor 'false'", row->names[0], value);
}

/* Counts the letters to add, drop or change to make the typed text into the name. */
static size_t edit_distance(const char *typed, size_t length, const char *name)
{
    size_t costs[LONGEST_NAME + 1]; /* for each prefix of the text, against the name so far */
    for (size_t i = 0; i <= length; i++)
        costs[i] = i;
    for (; *name; name++) {
        size_t diagonal = costs[0]++;
        for (size_t i = 1; i <= length; i++) {
            size_t changed = diagonal + (TOLOWER(typed[i - 1]) != *name);
            diagonal = costs[i];
            costs[i] = MIN(changed, MIN(costs[i], costs[i - 1]) + 1);
        }
    }
    return costs[length];
}

/* Returns the long option that the word is probably a typo of, or NULL. */
static const char *nearest_name(const struct option_table *table, const char *word)
{
    const char *typed = word + strspn(word, "-"), *nearest = NULL;
    size_t length = strcspn(typed, "="), least = SIZE_MAX;
    if (typed == word || length < 3 || length > LONGEST_NAME)
        return NULL;
    for (const struct option_row *row = table->rows; row < table->rows + table->count; row++) {
        const char *name = row->names[0];
        if (!name || !row->help)
            continue;
        /* The word may also go on past the name, as --executable does. */
        size_t start = MIN(length, strlen(name));
        size_t distance =
            MIN(edit_distance(typed, length, name), edit_distance(typed, start, name) + 1);
        if (distance <= (start + 1) / 3 && distance < least) {
            least = distance;
            nearest = name;
        }
    }
    bool is_spelt_right = nearest && typed == word + 2 && strncmp(typed, nearest, length) == 0;
    return is_spelt_right ? NULL : nearest;
}

/* getopt has printed the error. optind is past the bad word, unless that is a group of letters. */
static _Noreturn void refuse(const struct option_table *table, int argc, char **argv)
{
    bool is_in_group = optopt > 0 && optopt < FIRST_ROW && optind < argc && *argv[optind] == '-' &&
                       strchr(argv[optind], optopt);
    const char *nearest = nearest_name(table, argv[optind - !is_in_group]);
    if (nearest)
        diag_fatal("did you mean --%s?", nearest);
    diag_fatal("--help lists the options of fast-addr2line");
}

/* With one dash, getopt takes a group such as -fi for the start of a name. */
static bool is_group_of_flags(const struct option_table *table, const char *word)
{
    for (const char *letter = word + 1; *letter; letter++) {
        const struct option_row *row = row_of_letter(table, *letter);
        if (!row || kind_of_value(row) == required_argument)
            return false;
    }
    return true;
}

int option_table_apply(const struct option_table *table, void *options, int argc, char **argv)
{
    struct getopt_tables tables;
    make_getopt_tables(table, &tables);
    optind = 0; /* starts a new scan */
    for (int found; (found = (table->takes_one_dash ? getopt_long_only : getopt_long)(
                         argc, argv, tables.letters, tables.names, NULL)) != -1;) {
        const char *word = argv[optind - 1];
        if (found == '?')
            refuse(table, argc, argv);
        else if (found < FIRST_ROW)
            apply_row(row_of_letter(table, found), options, optarg);
        else if (optarg || !is_group_of_flags(table, word))
            apply_row(&table->rows[found - FIRST_ROW], options, optarg);
        else
            while (*++word)
                apply_row(row_of_letter(table, *word), options, NULL);
    }
    return optind;
}

static void print_row(const struct option_row *row)
{
    int column = row->letters ? printf("  -%c, ", *row->letters) : printf("      ");
    column += printf("--%s%s", row->names[0], row->value ? row->value : "");
    if (column >= HELP_COLUMN - 1) {
        putchar('\n');
        column = 0;
    }
    for (const char *line = row->help; *line; column = 0) {
        int length = (int)strcspn(line, "\n");
        printf("%*s%.*s\n", HELP_COLUMN - column, "", length, line);
        line += length + (line[length] == '\n');
    }
}

void option_table_print_help(const struct option_table *table)
{
    for (const struct option_row *row = table->rows; row < table->rows + table->count; row++) {
        if (!row->names[0])
            puts(row->help);
        else if (row->help)
            print_row(row);
    }
}
