/* The header and the load commands of a Mach-O file. Debian's libbfd does not read the format. */
#ifndef FORMAT_MACHO_HEADERS_H
#define FORMAT_MACHO_HEADERS_H

#include "base/cursor.h"
#include "format/stored.h"

#include <stdbool.h>
#include <stdint.h>

enum {
    LC_SEGMENT = 0x1,
    LC_SYMTAB = 0x2,
    LC_SEGMENT_64 = 0x19,
    LC_UUID = 0x1b,
    LC_ENCRYPTION_INFO = 0x21,
    LC_FUNCTION_STARTS = 0x26,
    LC_ENCRYPTION_INFO_64 = 0x2c,
    LC_DYLD_CHAINED_FIXUPS = 0x34,
    LC_TYPE_MASK = 0x7fffffff, /* The top bit says that a loader must know the command. */
};

enum { MACHO_OBJECT = 1, MACHO_PROGRAM = 2, MACHO_CORE = 4, MACHO_DSYM = 10 };

struct macho_header {
    bool is_64_bit;
    uint32_t cpu_type, cpu_subtype, file_type, flags;
    struct cursor commands; /* It has the file's byte order. */
};

/* Returns false if the bytes do not start as a Mach-O file does. */
bool macho_read_header(struct cursor bytes, struct macho_header *header);

/* Returns a load command's type, or 0 at the end. `body` gets what follows its type and size. */
uint32_t macho_take_command(struct cursor *commands, struct cursor *body);

/* Returns the bytes of the UUID. There are none if it is absent. */
struct cursor macho_find_uuid(const struct macho_header *header);

struct macho_file {
    struct stored_file stored;
    struct macho_header header;
    struct cursor symbols, names, function_starts;
    bool has_chained_pointers;
};

#endif
