/* A command line's options as one table, from which getopt's tables and the help are made. */
#ifndef CLI_OPTION_TABLE_H
#define CLI_OPTION_TABLE_H

#include <stdbool.h>
#include <stddef.h>

/* A row that has only help is printed as it is, such as a heading. */
struct option_row {
    const char *letters; /* its short forms, or NULL; they take only a value that is required */
    /* The help shows the first. The rest are synonyms, or abbreviations that a newer option would
     * otherwise make ambiguous. */
    const char *names[4];
    const char *value; /* as the help shows it: "=FILE", "[=DIR]" if it is optional, or NULL */
    const char *help;  /* NULL to leave it out */

    enum {
        OPTION_CALLS,  /* calls `apply` */
        OPTION_SETS,   /* sets the bool at `offset` */
        OPTION_CLEARS, /* clears the bool */
        OPTION_TRUTH,  /* sets the bool to an optional value of true or false */
        OPTION_STORES, /* stores the value in the pointer at `offset` */
    } action;
    size_t offset;
    void (*apply)(void *options, const char *value);
};

struct option_table {
    const struct option_row *rows;
    size_t count;
    bool takes_one_dash; /* before a long name */
};

/* Applies the options in order, and returns the index of the first operand. A wrong option ends the
 * program, with the nearest right one as a hint. */
int option_table_apply(const struct option_table *table, void *options, int argc, char **argv);

void option_table_print_help(const struct option_table *table);

/* Returns whether the text is "true" or "1", "false" or "0", and if so sets `*truth`. */
bool option_parse_truth(const char *text, bool *truth);

#endif
