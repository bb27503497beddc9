/* How the user wants files found and read. Every layer can see these, and none changes them. */
#ifndef BASE_SETTINGS_H
#define BASE_SETTINGS_H

#include "base/log.h"
#include "base/vec.h"

#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

/* Zero is the default: any style, with libiberty's limit on recursion. */
struct demangler {
    int style; /* one of libiberty's styles */
    bool lifts_recursion_limit;
};

/* The cache of indexes. A module answers from it if it can, with the same answers as without it. */
struct cache_settings {
    bool is_enabled;
    const char *folder; /* NULL for the user's own */
    uint64_t size_limit;
    /* The argv that makes this program fill the cache with the same settings, ending in NULL. The
     * binary's path is appended to the last argument, because as a word of its own it could be
     * taken for @FILE. */
    const char *const *writer_command;
};

/* Zero gives the defaults. */
struct settings {
    const char *target;               /* a BFD target name, if the format is not to be recognised */
    const char *default_architecture; /* for a universal file, or NULL */
    VEC(const char *) debug_directories;
    VEC(const char *) search_directories; /* Files are also sought anywhere below these. */
    VEC(const char *) other_binaries;     /* that the user gave beside the main file */
    struct cache_settings cache;
    bool use_debuginfod;
    bool always_use_bfd;
    bool gives_function_details; /* These three cost time and memory. */
    bool gives_source_checksums;
    bool reads_call_sites; /* Use DWARF's call sites where a debug file has no code. */
    struct demangler demangler;
    struct log_sink log;
};

#define RUNNING_KALLSYMS "/proc/kallsyms"

/* The process whose run-time addresses are asked. */
struct process_origin {
    enum { PROCESS_NONE, PROCESS_MAPS, PROCESS_LIVE, PROCESS_CORE } kind;
    const char *path;
    pid_t pid;
};

#endif
