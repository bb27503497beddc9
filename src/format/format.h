/* What a format implements. To add one, define a `struct format` in a folder of its own and give it
 * a line in FORMATS. Only this folder sees this header. */
#ifndef FORMAT_FORMAT_H
#define FORMAT_FORMAT_H

#include "base/answer.h"
#include "base/arena.h"
#include "base/blob.h"
#include "base/cursor.h"
#include "base/image.h"
#include "base/layout.h"
#include "base/problem.h"
#include "base/vec.h"
#include "format/object.h"
#include "format/symbol.h"

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

struct archive_member {
    uint64_t name_hash;
    struct cursor contents;
    int64_t modified;
};

/* A file of an archive_set. The format lists the members when it first opens one. Until then the
 * object owns `image`, so a file that is not an archive does not stay mapped. */
struct archive {
    uint64_t stamp;
    struct image image;
    const uint8_t *listed;              /* the start of the slice that `members` lists, or NULL */
    VEC(struct archive_member) members; /* sorted */
};

enum open_result {
    OPEN_DONE,
    OPEN_FAILED, /* The error says why. */
    OPEN_OTHER_FORMAT,
};

/* The functions of object.h have the contracts. All but `has_magic`, `open` and `close` may be
 * NULL. */
struct format {
    /* True for a file that starts as this format's do. Only such files are passed to `open`. */
    bool (*has_magic)(struct cursor start);
    /* True if a compressed file that unpacks to these first bytes is worth unpacking whole. If it
     * is NULL, `has_magic` decides. */
    bool (*may_start)(const uint8_t *start, size_t size);

    /* Sets the object's state, and describes the file in the object's other members. */
    enum open_result (*open)(struct object *object, const struct object_choice *choice,
                             struct error *error);
    /* It is also called if `open` did not succeed. */
    void (*close)(struct object *object);
    /* If it is NULL, the file is opened to read its ID. */
    const char *(*peek_build_id)(const struct image *image, struct arena *arena);

    /* Names of sections that only Go's linker makes: one since Go 1.13, and one for older releases.
     * If they are NULL, the data sections are searched for Go's build information. */
    const char *go_sections[2];

    /* For a format that can do better than a search of the layout. */
    const struct section *(*find_section)(const struct object *object, const char *name);
    bool (*has_section)(const struct object *object, const char *name);
    struct blob *(*load_section)(struct object *object, const char *name);

    struct cursor (*bytes_at)(struct object *object, struct section_offset position);
    /* Returns the address that a pointer has once loaded, given the value that the file stores. */
    uint64_t (*resolve_pointer)(struct object *object, uint64_t address, uint64_t stored);
    /* For a format that stores these answers in place of the code, as an index does. */
    bool (*is_trampoline)(struct object *object, struct section_offset position);
    enum call_evidence (*find_call)(struct object *object, struct section_offset last_byte);
    bool (*lists_all_calls)(struct object *object);
    struct code_summary (*summarise_code)(const struct object *object);

    const char *(*library_name)(struct object *object);
    /* Amends `link`, which comes filled in from the build ID and any .gnu_debuglink. */
    void (*describe_debug_link)(struct object *object, struct debug_link *link);
    void (*read_debug_map)(struct object *object, struct debug_map *map);

    struct symbol_table *(*open_symbols)(struct object *source, struct object *binary,
                                         enum symbol_table_kind kind);
};

/* In the order in which a file is offered to them. The last also gets every file that the others
 * reject, for libbfd to recognise, so a new format goes before it. */
#define FORMATS(X) X(index) X(elf) X(macho) X(wasm) X(pdb) X(pe)

#define DECLARE_FORMAT(name) extern const struct format name##_format;
FORMATS(DECLARE_FORMAT)

/* For `open` to call once the sections and the machine are known. It gives the sections their
 * flat addresses, and finds the overlays. */
void object_map_sections(struct object *object);

#define OLD_PDB "a PDB in the format of before 2002"

/* Describes a file that no format accepts, as in "a minidump", or returns NULL. */
const char *describe_foreign_file(struct cursor start);

/* Maps a section of the table's source to the same section of its binary. Returns NULL unless that
 * exists and is allocated. */
const struct section *symbol_table_section(const struct symbol_table *table,
                                           const struct section *section);

/* The `close` of a table that is one allocation, and owns nothing else. */
void symbol_table_free(struct symbol_table *table);

#endif
