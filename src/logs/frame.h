/* A frame as a log states it. Nothing here has been checked against any file. */
#ifndef LOGS_FRAME_H
#define LOGS_FRAME_H

#include <stdbool.h>
#include <stdint.h>

/* What `value` is. */
enum frame_form {
    FORM_SYMBOL,       /* an offset from `symbol` */
    FORM_FILE_ADDRESS, /* an address as the file was linked */
    FORM_MAPPED,       /* a run-time address, in the executable mapping that the frame describes */
    FORM_RUN_TIME,     /* an address in a process or on a device, and nothing more */
};

enum frame_role {
    ROLE_EXACT,  /* also where the producer has already stepped back into the call */
    ROLE_RETURN, /* The call is the instruction before. */
    ROLE_VARIABLE,
};

enum frame_owner {
    OWNER_UNNAMED, /* the program or firmware that the user names */
    OWNER_FILE,    /* `file` is its path, or only its base name */
    OWNER_KERNEL,
    OWNER_KERNEL_MODULE, /* `file` is its name, as the kernel prints it */
};

/* What the log does not give is NULL or 0. */
struct log_frame {
    enum frame_form form;
    enum frame_role role;
    enum frame_owner owner;
    const char *file;
    const char *build_id; /* in lower-case hexadecimal */
    uint64_t value;

    const char *symbol;
    uint64_t symbol_size;
    uint64_t run_time_address; /* where the log gives that beside the symbol */

    uint64_t mapping_start, mapping_size;
    bool has_file_offset;
    uint64_t file_offset;
};

#endif
