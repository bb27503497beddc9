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
#include "format/object.h"
#include "format/symbol.h"

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum open_result {
    OPEN_DONE,
    OPEN_FAILED, /* The error says why. */
    OPEN_OTHER_FORMAT,
};

/* The functions of object.h have the contracts. All but `has_magic`, `open` and `close` may be
 * NULL. */
struct format {
    /* True for a file that starts as this format's do. Only those are offered to it. */
    bool (*has_magic)(struct cursor start);
    /* True if a file that starts so may be one to answer from. Without it, the magic decides. */
    bool (*may_start)(const uint8_t *start, size_t size);

    /* Sets the object's state, and describes the file in the object's other members. */
    enum open_result (*open)(struct object *object, const struct object_choice *choice,
                             struct error *error);
    /* It is also called if `open` did not succeed. */
    void (*close)(struct object *object);
    /* Without it, a file with the format's magic is opened to read its ID. */
    const char *(*peek_build_id)(const struct image *image, struct arena *arena);

    /* The names of sections that only Go's linker makes: since 1.13, and before. Without them, the
     * data is searched. */
    const char *go_sections[2];

    /* For a format that can do better than a search of the layout. */
    const struct section *(*find_section)(const struct object *object, const char *name);
    bool (*has_section)(const struct object *object, const char *name);
    struct blob *(*load_section)(struct object *object, const char *name);

    struct cursor (*bytes_at)(struct object *object, struct section_offset position);
    /* Returns the address that a pointer stands for, given what the file stores in its place. */
    uint64_t (*resolve_pointer)(struct object *object, uint64_t address, uint64_t stored);
    /* For a format that keeps these in place of the code. */
    bool (*is_trampoline)(struct object *object, struct section_offset position);
    enum call_evidence (*find_call)(struct object *object, struct section_offset last_byte);
    bool (*lists_all_calls)(struct object *object);
    struct code_summary (*summarise_code)(const struct object *object);

    const char *(*library_name)(struct object *object);
    /* Changes a link that has the object's build ID, and any .gnu_debuglink. */
    void (*describe_debug_link)(struct object *object, struct debug_link *link);
    void (*read_debug_map)(struct object *object, struct debug_map *map);

    struct symbol_table *(*open_symbols)(struct object *source, struct object *binary,
                                         enum symbol_table_kind kind);
};

/* In the order in which a file is offered to them. The last also gets all that remains, for libbfd
 * to recognise, so a new format goes before it. */
#define FORMATS(X) X(index) X(elf) X(macho) X(wasm) X(pdb) X(pe)

#define DECLARE_FORMAT(name) extern const struct format name##_format;
FORMATS(DECLARE_FORMAT)

/* For `open` to call once the sections and the machine are known. It gives the sections their
 * flat addresses, and finds the overlays. */
void object_map_sections(struct object *object);

#define OLD_PDB "a PDB in the format of before 2002"

/* Says what a file is that no format has taken, as in "a minidump", or returns NULL. */
const char *describe_foreign_file(struct cursor start);

/* Returns the allocated section of the table's binary that one of its source stands for,
 * or NULL. */
const struct section *symbol_table_section(const struct symbol_table *table,
                                           const struct section *section);

/* The `close` of a table that is one allocation, and owns nothing else. */
void symbol_table_free(struct symbol_table *table);

/* Ends a string table at its last terminator, so that every offset in it starts a whole string. */
struct cursor whole_strings(struct cursor table);

#endif
