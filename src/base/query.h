/* A question for the symbolizer: which file, which address in it, and what role the address has.
 * Nothing in it has been checked against any file. */
#ifndef BASE_QUERY_H
#define BASE_QUERY_H

#include <stdbool.h>
#include <stdint.h>

enum query_owner {
    OWNER_UNNAMED,    /* the file or the process that the user has chosen */
    OWNER_FILE,       /* `file` is its path, perhaps on another machine, or only its base name */
    OWNER_LOCAL_FILE, /* `file` is its path on this machine, tried before any search */
    OWNER_ARCHIVE_MEMBER, /* `file` is its path inside an archive, not in our file system */
    OWNER_KERNEL,
    OWNER_KERNEL_MODULE, /* `file` is its name, as the kernel prints it */
};

/* What `value` is. */
enum query_form {
    FORM_NOTHING,      /* `value` is unused; the query gets an empty result, in order */
    FORM_RUN_TIME,     /* an address and nothing more, which the symbolizer's options interpret */
    FORM_FILE_ADDRESS, /* an address as the file was linked */
    FORM_RELATIVE_ADDRESS, /* as linked, or from the load base if `has_relative_addresses` */
    FORM_SYMBOL,           /* an offset from `symbol` */
};

enum query_role {
    ROLE_EXACT,
    ROLE_RETURN, /* a return address, so the call before it is wanted */
    ROLE_VARIABLE,
};

/* What is not known is NULL or 0. If the query names its owner, `value` is an address in that
 * file. */
struct query {
    enum query_owner owner;
    enum query_form form;
    enum query_role role;
    bool counts_as_dwarf; /* In WebAssembly, a code address is relative to the code section. */

    const char *file;
    const char *build_id; /* in lower-case hexadecimal; a file with another ID is never used */

    uint64_t value;
    const char *symbol; /* as stored, or else demangled; with @VERSION if not the default one */
    uint64_t symbol_size;
};

#endif
