/* What went wrong, as a code and its facts. Only a front end puts that into words. */
#ifndef BASE_PROBLEM_H
#define BASE_PROBLEM_H

#include "base/arena.h"

#include <limits.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum problem_code {
    /* Opening a file, which is the subject. */
    PROBLEM_NO_SUCH_FILE,
    PROBLEM_CANNOT_STAT,
    PROBLEM_IS_DIRECTORY,
    PROBLEM_NOT_ORDINARY_FILE,
    PROBLEM_EMPTY_FILE,
    PROBLEM_CANNOT_READ,
    PROBLEM_UNPACKS_TOO_LARGE,
    PROBLEM_LIBBFD_CHANGED,
    PROBLEM_ARCHIVE,
    PROBLEM_NOT_RECOGNISED, /* The detail is libbfd's, and `other` lists any formats that match. */
    PROBLEM_NOT_IN_STATIC_BUILD, /* The detail is libbfd's. */
    PROBLEM_FOREIGN_FORMAT,      /* The detail says what it is. */
    PROBLEM_BAD_HEADERS,         /* The detail is its format. */
    /* The detail lists the architectures of a universal file, and `other` is the one asked for. */
    PROBLEM_NO_SUCH_SLICE,
    PROBLEM_NO_SUCH_MEMBER, /* `other` is its name. */
    PROBLEM_INDEX_DAMAGED,
    PROBLEM_INDEX_TRUNCATED,
    PROBLEM_INDEX_SECTION_TOO_NEW,
    PROBLEM_INDEX_TOO_NEW, /* The number is its version, and the limit ours. */

    /* Reading a file. */
    PROBLEM_DAMAGED, /* The detail says what is wrong, at offset `number` of the section `other`. */
    PROBLEM_OVERWRITTEN,
    /* The subject was sought for the binary `other`. The detail is the unit that a .dwp lacks. */
    PROBLEM_DEBUG_FILE_OF_OTHER_BUILD,
    PROBLEM_OBJECT_NEWER,           /* The subject is an object of the debug map of `other`. */
    PROBLEM_LIBBFD_CANNOT_RELOCATE, /* The number is the ELF machine. */
    PROBLEM_NO_MULTIARCH_LIBBFD,    /* The detail is dlerror's, or NULL if libbfd has changed. */

    /* Finding a file. For the first four, the number is 1 if there were directories to search. */
    PROBLEM_NO_FILE_FOR_PATH,
    PROBLEM_NO_FILE_FOR_BUILD_ID,
    PROBLEM_NO_FILE_FOR_KERNEL, /* The subject is the release, if that is known. */
    PROBLEM_NO_FILE_FOR_MODULE, /* The detail is the kernel's release. */
    PROBLEM_NO_FILE_NAMED,
    PROBLEM_NOT_A_BUILD_ID,
    PROBLEM_NOT_A_BINARY,
    PROBLEM_OFF_LIMITS,
    PROBLEM_NO_ROOM_FOR_MODULE,
    PROBLEM_TWO_BUILDS,      /* The subject and `other` fit equally well. */
    PROBLEM_TOO_MANY_BUILDS, /* As above, with more builds than the limit. */
    PROBLEM_WRONG_BUILD_ID,
    PROBLEM_WRONG_RELEASE,
    PROBLEM_KERNEL_MISNAMED, /* The file name has release `other`; the log has the detail. */
    PROBLEM_CANNOT_SEARCH,
    PROBLEM_TREE_TOO_LARGE,
    PROBLEM_TREE_TOO_DEEP,
    PROBLEM_DEBUGINFOD_STATIC,
    PROBLEM_DEBUGINFOD_NOT_BUILT,
    PROBLEM_DEBUGINFOD_NO_SERVER,
    PROBLEM_DEBUGINFOD_NO_LIBRARY, /* The detail is dlerror's. */

    /* Opening a process, whose ID is the number, or its maps or core, which are the subject. */
    PROBLEM_NO_SUCH_PROCESS,
    PROBLEM_PROCESS_FORBIDDEN,
    PROBLEM_CANNOT_READ_PROCESS,
    PROBLEM_PROCESS_EMPTY,
    PROBLEM_MAPS_EMPTY,
    PROBLEM_TOO_MANY_MAPPINGS,
    PROBLEM_CORE_NOT_ORDINARY_FILE,
    PROBLEM_CORE_NOT_ELF,
    PROBLEM_CORE_IS_BINARY,
    PROBLEM_CORE_TRUNCATED,
    PROBLEM_CORE_LACKS_END, /* It has `number` of its `limit` bytes. */
    PROBLEM_CORE_LISTS_NO_FILES,

    /* Options that do not fit the main file, which is the subject. */
    PROBLEM_NO_SUCH_SECTION, /* `other` is its name. */
    PROBLEM_NOT_LOADABLE,
    PROBLEM_LOAD_ADDRESS_TOO_LARGE,

    /* An address of a process. */
    PROBLEM_NOT_MAPPED,
    PROBLEM_MAPPED_TWICE,
    PROBLEM_IN_VDSO,
    PROBLEM_IN_HEAP,
    PROBLEM_IN_STACK,
    PROBLEM_IN_ANONYMOUS_CODE,
    PROBLEM_IN_ANONYMOUS_DATA,
    PROBLEM_MAPPED_FILE_GONE,
    PROBLEM_MAPPED_FILE_NEWER,
    PROBLEM_MAPPING_MISFITS,
    PROBLEM_BETWEEN_SEGMENTS,

    /* An address or a symbol of the main file. */
    PROBLEM_SECTION_NOT_LOADED, /* The subject is the section. */
    PROBLEM_OUTSIDE_SECTION,    /* The subject is the section, and the limit its size. */
    PROBLEM_OUTSIDE_OBJECT,
    PROBLEM_BETWEEN_SECTIONS,    /* The sections are the subject and `other`. */
    PROBLEM_OUTSIDE_FILE,        /* Its sections range from the number to the limit. */
    PROBLEM_OUTSIDE_LOADED_FILE, /* As above, when a load address was given. */
    PROBLEM_FILE_ADDRESS_OUTSIDE,
    PROBLEM_OFFSET_NOT_LOADED,
    PROBLEM_SYMBOL_NEEDS_FILE,
    PROBLEM_UNKNOWN_SYMBOL, /* The subject is its name. The number is 1 if the file is stripped. */
    PROBLEM_SYMBOL_UNDEFINED,
    PROBLEM_OUTSIDE_SYMBOLS_SECTION,

    /* Reverse look-up. The subject is the file or the function. */
    PROBLEM_NO_CODE_AT_LINE, /* The number is the next line with code, or 0. */
    PROBLEM_NO_CODE_FROM_FILE,
    PROBLEM_NO_CODE_OF_FUNCTION,

    /* A table of the kernel's symbols, which is the subject. */
    PROBLEM_KALLSYMS_EMPTY,
    PROBLEM_KALLSYMS_ZEROED,
    PROBLEM_KALLSYMS_TOO_LARGE,
    PROBLEM_NOT_IN_KALLSYMS,

    /* A frame of a log. The subject is its file, and `other` its symbol. */
    PROBLEM_FRAME_NEEDS_FILE,
    PROBLEM_FRAME_NEEDS_LOAD_ADDRESS,
    PROBLEM_FRAME_NEEDS_KALLSYMS,
    PROBLEM_FRAME_NEEDS_CODE,
    PROBLEM_FRAME_NOT_LISTED,
    PROBLEM_FRAME_IN_VDSO,
    PROBLEM_FRAME_UNKNOWN_SYMBOL,
    PROBLEM_FRAME_WRONG_SIZE,
    PROBLEM_FRAME_BEYOND_SIZE,
    PROBLEM_FRAME_SYMBOL_MOVED,
    PROBLEM_FRAME_BESIDE_MISFIT,
    PROBLEM_FRAME_FOLLOWS_NO_CALL,
    PROBLEM_FRAME_SPLITS_INSTRUCTION,
    PROBLEM_FRAME_MAPPING_MISFITS,
    PROBLEM_FRAME_OUTSIDE_MAIN,
    PROBLEM_FRAME_OUTSIDE_LOADED,
    PROBLEM_FRAME_OUTSIDE_SECTIONS,
    PROBLEM_FRAME_NOT_IN_CODE,
    PROBLEM_FRAME_OTHER_RELEASE, /* `other` is the file's release, and the detail the log's. */
    PROBLEM_FRAME_OTHER_LINK_TIME,
    PROBLEM_FRAME_OTHER_MACHINE, /* `other` is the machine that the log names. */
    PROBLEM_FRAME_UNCONFIRMED,

    /* Doubts about the lines of a frame, whose file is the subject. */
    PROBLEM_FRAME_AMBIGUOUS,
    PROBLEM_FRAME_MAY_BE_CRASH_SITE,
    PROBLEM_TWO_BUILDS_FIT, /* `other` is the less likely build. */
    PROBLEM_NEWER_THAN_LOG,
    PROBLEM_LINES_DISPROVED,

    PROBLEM_END_OF_REPORT, /* Not an error: the reply to a client's end-of-report line. */

    PROBLEM_CODE_DUMP, /* Not an error: the line has bytes of code, and no address. */

    /* A log that exceeds one of our limits. */
    PROBLEM_LINE_TOO_LONG,
    PROBLEM_TOO_MANY_FRAMES,
    PROBLEM_TOO_MANY_NAMESAKES,
    PROBLEM_LIST_TOO_LONG,
    PROBLEM_SEARCH_TOO_LONG,
    PROBLEM_CALLERS_CUT,

    /* A source file, which is the subject, of the binary `other`. */
    PROBLEM_SOURCE_NOT_A_LANGUAGE,
    PROBLEM_SOURCE_OUTSIDE,
    PROBLEM_SOURCE_DIFFERS,
    PROBLEM_SOURCE_AMBIGUOUS, /* The detail is another file that fits as well. */
    PROBLEM_SOURCE_UNRELATED,
    PROBLEM_SOURCE_NEWER,

    /* Saving an index. The subject is the output. */
    PROBLEM_CANNOT_WRITE,
    PROBLEM_OUTPUT_NOT_ORDINARY_FILE,
    PROBLEM_OUTPUT_NOT_AN_INDEX,
    PROBLEM_OUTPUT_IS_BROKEN_LINK,
    PROBLEM_OUTPUT_IS_BETTER,
    PROBLEM_TOO_MANY_NAMES,

    /* Indexing a binary, which is the subject. */
    PROBLEM_ALREADY_INDEX,
    PROBLEM_ONLY_LIBBFD_READS,
    PROBLEM_INLINED_TOO_DEEP,
    PROBLEM_INPUT_DAMAGED,

    /* The cache of indexes. */
    PROBLEM_CACHE_BYPASSED,
    PROBLEM_CACHE_NO_PROGRAM_ID,
    PROBLEM_CACHE_NO_HOME,
    PROBLEM_CACHE_NO_LASTING_PATH,
    PROBLEM_CACHE_FOLDER_UNUSABLE, /* For these three, the subject is the folder. */
    PROBLEM_CACHE_FOLDER_FOREIGN,
    PROBLEM_CACHE_FOLDER_SHARED,
    PROBLEM_CACHE_BINARY_GONE,
    PROBLEM_CACHE_WRITER_FAILED,
    PROBLEM_CACHE_INPUT_OFF_LIMITS,
    PROBLEM_CACHE_BUSY, /* The limit is how many writers there may be. */
    PROBLEM_CACHE_CANNOT_LOCK,
    PROBLEM_CACHE_AWAITS_SERVER,
    PROBLEM_CACHE_INDEX_TOO_LARGE, /* The number is its size. */
    PROBLEM_CACHE_INPUT_CHANGED,
};

/* Members that a code does not use are NULL or 0. */
struct problem {
    enum problem_code code;
    int error_number; /* from errno */
    const char *subject, *other, *detail;
    uint64_t number, limit;
};

/* PROBLEM(code, .subject = path) lasts until the end of the enclosing block. */
#define PROBLEM(...) (&(const struct problem){.code = __VA_ARGS__})

/* The copy has its strings in the arena too. */
const struct problem *problem_copy(const struct problem *problem, struct arena *arena);

/* Returns how many bytes problem_copy takes, with the strings. */
size_t problem_size(const struct problem *problem);

/* Storage for the problem of a failing function. It points into itself, so it cannot move. */
struct error {
    struct problem problem;
    char strings[3][PATH_MAX];
};

/* Copies the problem into the error, cutting strings that are too long. Returns false, for the
 * failing function to pass on. */
bool error_keep(struct error *error, const struct problem *problem);

#define error_set(error, ...) error_keep((error), PROBLEM(__VA_ARGS__))

#endif
