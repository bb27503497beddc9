/* The constants of the saved index. docs/index-format.md specifies it. Users keep these files, so a
 * number here never changes its meaning. */
#ifndef INDEX_FORMAT_H
#define INDEX_FORMAT_H

#include <stddef.h>
#include <stdint.h>

#define INDEX_MAGIC                                                                                \
    "\x89"                                                                                         \
    "A2LIDX\n"

enum {
    INDEX_MAGIC_SIZE = 8,
    INDEX_VERSION = 1,
    INDEX_HEADER_SIZE = 24,
    INDEX_DIRECTORY_ENTRY_SIZE = 24,
    INDEX_CHUNK_SIZE = 4096, /* Each has a checksum. */
    INDEX_CHECKSUM_SIZE = 4,
    INDEX_PADDING_SIZE = 8, /* of zeros after the last section, so that whole words can be loaded */
};

/* A reader that does not know a section with this flag must refuse the file. */
enum { INDEX_SECTION_IS_REQUIRED = 1 };

enum index_section_id {
    INDEX_LAYOUT,
    INDEX_STRINGS,
    INDEX_FUNCTIONS,
    INDEX_CONTEXTS,
    INDEX_BLOCK_DIRECTORY,
    INDEX_BLOCKS,
    INDEX_ROW_ORDER,
    INDEX_SYMBOLS,
    INDEX_SYMBOL_NAMES,
    INDEX_CODE,
    INDEX_PROVENANCE,
    INDEX_SECTION_COUNT,
};

/* Stands for a null string. Any other reference is one more than an offset in INDEX_STRINGS. */
enum { INDEX_NO_STRING = 0 };

uint32_t index_checksum(const uint8_t *bytes, size_t size);

#endif
