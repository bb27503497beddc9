/* A module: one binary, with whatever describes it. Any number can be open at once. None keeps a
 * file descriptor, prints, or ends the process unless memory runs out. Use modules from one thread.
 *
 * To look addresses up, put them in a batch (symbolize/batch.h). */
#ifndef SYMBOLIZE_MODULE_H
#define SYMBOLIZE_MODULE_H

#include "base/answer.h"
#include "base/error.h"
#include "base/layout.h"
#include "base/log.h"
#include "demangle/demangle.h"

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

struct dependencies;
struct file_tree;

/* Has module_fill_cache called for the binary, with the same options, and does not wait for it. */
typedef bool writer_starter(const void *context, const char *binary, struct error *error);

/* The cache of indexes. A module answers from it if it can, and no answer depends on that. */
struct cache_options {
    bool is_enabled;
    const char *folder; /* NULL for the user's own */
    uint64_t size_limit;
    writer_starter *start_writer;
    const void *context;
};

/* Zero gives the defaults. */
struct module_options {
    const char *target; /* a BFD target name, if the format is not to be recognised */
    const char *const *debug_directories;
    size_t debug_directory_count;
    struct file_tree *search_tree;     /* for a module cache to set */
    struct dependencies *dependencies; /* for module_fill_cache to set */
    struct cache_options cache;
    bool use_debuginfod;
    bool always_use_bfd;
    bool gives_function_details; /* They cost time and memory. */
    struct demangler demangler;
    struct log_sink log;
};

struct module;

/* Reads only the headers: debug files are sought at the first question. Returns NULL on failure.
 * The options must outlive the module. */
struct module *module_open(const char *path, const struct module_options *options,
                           struct error *error);

/* Accepts NULL. All the module's strings and sections go with it. */
void module_close(struct module *module);

const char *module_path(const struct module *module);
const struct layout *module_layout(const struct module *module);

/* Files are read in place, so answers are worthless once the binary or one of its debug files has
 * been written to. Returns that file's path, or NULL. Deleting or replacing a file does no harm. */
const char *module_overwritten_file(const struct module *module);

/* Says how many questions are about to be asked. It affects only speed. */
void module_expect(struct module *module, size_t question_count);

struct module_symbol {
    const struct section *section; /* NULL unless it is in an allocated one */
    uint64_t address;
    uint64_t size;    /* 0 if unknown */
    const char *file; /* the source file of a local symbol, or NULL */
    bool is_defined;
};

/* A place as the kernel prints it: name+offset/size. */
struct symbol_query {
    const char *name; /* as stored, or else demangled; with @VERSION if not the default one */
    uint64_t offset;
    uint64_t size; /* 0 if not given */
    bool is_return_address;
};

struct symbol_choice {
    struct module_symbol symbol;
    /* Those that the query fits as well. They last until the module's next symbol is chosen. */
    const struct module_symbol *others;
    size_t other_count;
    bool size_is_wrong; /* No symbol of the name has it, so this is probably another build. */
    /* As in the query, or because the offset equals the size, as it does after a final call. */
    bool is_return_address;
};

/* Chooses among the symbols of a name: by the size, then by which can hold the offset, then the
 * first. Returns false if there is none. */
bool module_choose_symbol(struct module *module, const struct symbol_query *query,
                          struct symbol_choice *choice);

/* Finds the symbol that covers a place in a section. Returns its name, or NULL if there is none. */
const char *module_symbol_around(struct module *module, struct place place,
                                 struct module_symbol *symbol);

/* True if there is a full symbol table, and not just the exported symbols. */
bool module_has_all_symbols(struct module *module);

/* Returns the demangled form of a name in one of the module's answers, or else the name. */
const char *module_demangle(struct module *module, const char *name);

/* Visits each place at which a line table has a row, in order. Returns why there is no DWARF to
 * list, or REASON_NONE. */
struct reason module_visit_rows(struct module *module, place_visitor *visit, void *context);

/* Returns the names that `target` can take, ending in NULL. The caller frees the array. */
const char **module_target_names(const struct log_sink *log);

#endif
