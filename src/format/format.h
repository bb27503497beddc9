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

/* The functions of object.h have the contracts. All but `open` and `close` may be NULL. */
struct format {
    /* If it is set, only files that start with it are offered. */
    const char *magic;
    /* True if a file that starts so may be one to answer from. Without it, the magic decides. */
    bool (*may_start)(const uint8_t *start, size_t size);

    /* Sets the object's state, and describes the file in the object's other members. */
    enum open_result (*open)(struct object *object, const char *target, struct error *error);
    /* It is also called if `open` did not succeed. */
    void (*close)(struct object *object);
    /* Without it, a file with the format's magic is opened to read its ID. */
    const char *(*peek_build_id)(const struct image *image, struct arena *arena);

    /* For a format that can do better than a search of the layout. */
    const struct section *(*find_section)(const struct object *object, const char *name);
    bool (*has_section)(const struct object *object, const char *name);
    struct blob *(*load_section)(struct object *object, const char *name);

    struct cursor (*code_at)(struct object *object, struct section_offset position);
    /* For a format that keeps these in place of the code. */
    bool (*is_trampoline)(struct object *object, struct section_offset position);
    enum call_evidence (*find_call)(struct object *object, struct section_offset last_byte);
    bool (*lists_all_calls)(struct object *object);
    struct code_summary (*summarise_code)(const struct object *object);

    const char *(*library_name)(struct object *object);

    struct symbol_table *(*open_symbols)(struct object *source, struct object *binary,
                                         enum symbol_table_kind kind);
};

/* In the order in which a file is offered to them. The last has libbfd recognise all that remains,
 * so a new format goes before it. */
#define FORMATS(X) X(index) X(elf) X(pe)

#define DECLARE_FORMAT(name) extern const struct format name##_format;
FORMATS(DECLARE_FORMAT)

/* For `open` to call once the sections and the machine are known. It gives the sections their
 * flat addresses, and finds the overlays. */
void object_map_sections(struct object *object);

/* Returns the allocated section of the table's binary that one of its source stands for,
 * or NULL. */
const struct section *symbol_table_section(const struct symbol_table *table,
                                           const struct section *section);

#endif
