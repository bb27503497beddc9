/* llvm-symbolizer's command line, read after $ADDR2LINE_OPTIONS and $LLVM_SYMBOLIZER_OPTS. */
#ifndef CLI_LLVM_OPTIONS_H
#define CLI_LLVM_OPTIONS_H

#include "cli/llvm/syntax.h"
#include "cli/options.h"

#include <stdbool.h>
#include <stdint.h>

struct llvm_options {
    /* The operands, the format, `inlines`, and the symbolizer's options. The rest is unused. */
    struct options common;
    /* It comes from --obj or --build-id. If its text is NULL, each line names a file. */
    struct llvm_file file;
    enum llvm_style { STYLE_LLVM, STYLE_GNU, STYLE_JSON } style;
    bool short_names;
    bool filters_markup, has_relative_addresses;
    uint64_t adjustment; /* what has been added to the input's addresses */

    char **environment_words;
};

/* Exits on --help, --version and errors. */
void llvm_options_parse(struct llvm_options *options, int argc, char **argv);
void llvm_options_free(struct llvm_options *options);

#endif
