/* An object file of any format: its layout, the bytes of its sections, its symbols, and its links
 * to debug files. To add a format, see format.h. */
#ifndef FORMAT_OBJECT_H
#define FORMAT_OBJECT_H

#include "base/answer.h"
#include "base/arena.h"
#include "base/blob.h"
#include "base/cursor.h"
#include "base/hash.h"
#include "base/image.h"
#include "base/layout.h"
#include "base/log.h"
#include "base/problem.h"
#include "base/sort.h"
#include "base/span_map.h"
#include "base/vec.h"
#include "format/symbol.h"
#include "go/table.h"
#include "machine/machine.h"
#include "pdb/file.h"

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* Archives that stay mapped and listed while their members are open, so that each is read once.
 * Zero is an empty set. */
struct archive_set {
    struct table by_stamp;
    VEC(struct archive *) all;
    struct arena arena;
};

/* Close the objects of all its members first. */
void archive_set_free(struct archive_set *set);

struct object {
    const struct format *format;
    void *state; /* the format's own */

    const char *path;
    struct image image;
    struct archive *archive; /* if a member was chosen, or else NULL */
    uint64_t inflation_left; /* in bytes; UINT64_MAX for a file that the user chose */
    struct damage damage;
    struct arena arena;

    struct layout layout;
    const struct machine *machine;
    bool big_endian;
    char leading_char; /* that the format puts before every symbol, or 0 */
    bool linked_by_gold;
    bool has_only_live_code; /* Its DWARF never describes discarded code. */
    bool is_position_independent;
    bool is_slice; /* of a universal file */

    /* It is a saved index, with finished answers in place of debug information, so no debug file is
     * sought for it. */
    bool has_answers;
    bool answers_have_lines; /* They were made from debug information, not just from symbols. */
    bool dwarf_is_readable;  /* by our own reader; otherwise it is left to libbfd */
    bool dwarf_is_relocated; /* to the sections' flat addresses */
    bool code_is_damaged;    /* Damage was found in an index's saved code. */
    bool is_open_in_libbfd;
    bool has_read_alternatives;
    uint64_t code_origin; /* the base of DWARF's code addresses */

    const char *architecture;   /* as a slice would name it, or NULL */
    const char *kernel_release; /* as an index has saved it, or NULL */

    int64_t modified; /* in seconds; for a member, as its archive has it */

    struct span_map code_map; /* from a DWARF address to the section likeliest to hold code */
    VEC(const struct section *) overlays; /* by address, then in the order of the headers */
    address_vec patched_calls;            /* of a kernel, once `has_read_alternatives` */
};

/* Which object of a file is meant. Zero suits a file that holds just one. */
struct object_choice {
    const char *target; /* a BFD target name */

    /* The first of these that is set picks a slice of a universal file. Only `architecture` can
     * also refuse a file that is not universal. */
    const char *architecture;
    const char *build_id; /* in lower-case hexadecimal */
    const char *default_architecture;
    bool takes_any_slice;

    const char *member;           /* of an archive */
    unsigned namesake_rank;       /* which of the members of that name, from 0 */
    struct archive_set *archives; /* must be set with `member` */

    bool is_from_report; /* A log, maps or a core named it, so its inflated size is capped. */
    bool is_one_of_many; /* Copy the file if it is small, which is quicker than mapping it. */
};

/* True for a name that a slice can have, such as "arm64". */
bool object_is_architecture(const char *name);

/* Reads only headers, and keeps no descriptor. The choice may be NULL. Returns NULL on failure. */
struct object *object_open(const char *path, const struct object_choice *choice,
                           const struct log_sink *log, struct error *error);

/* As object_open, but a file too large for our memory is an error, and does not end the program. */
struct object *object_open_if_room(const char *path, const struct object_choice *choice,
                                   const struct log_sink *log, struct error *error);

/* Opens a compressed file that is stored inside `outer`, or returns NULL. */
struct object *object_open_packed(const struct object *outer, const uint8_t *data, size_t size);

/* Accepts NULL. */
void object_close(struct object *object);

/* Returns a file's build ID in hexadecimal, if its format gives that cheaply enough to ask a whole
 * tree of files. Returns NULL for any other file, and for a compressed one. A universal file has
 * several, separated by spaces. */
const char *object_peek_build_id(const char *path, struct arena *arena);

/* Neither objects nor libbfd are thread-safe, so a worker holds this lock to load a section or read
 * symbols. Opening and closing take it themselves, and it is recursive. Between batches the main
 * thread needs no lock: background threads then at most scan symbol tables that have
 * `is_in_place`. */
void objects_lock(void);
void objects_unlock(void);

/* True if the file stores the section. Here and below, .zdebug_x counts as .debug_x. */
bool object_has_section(const struct object *object, const char *name);

/* Returns a blob that the object owns, inflated and relocated, or NULL if the section is absent or
 * unusable. Sections of the same name are concatenated. */
struct blob *object_load_section(struct object *object, const char *name);

/* A cursor over the whole section, which is empty if there is none. */
struct cursor object_read_section(struct object *object, const char *name);

/* A cursor over the bytes from a position on, as they are stored. It is empty if the position is
 * not in code, or if the file does not keep those bytes, as a debug file does not. */
struct cursor object_code_at(struct object *object, struct section_offset position);

/* The same for a position in any section. */
struct cursor object_bytes_at(struct object *object, struct section_offset position);

/* Returns the address that a pointer holds once the file is loaded where it was linked. */
uint64_t object_read_pointer(struct object *object, struct section_offset position, unsigned size);

/* Sets `*is_trampoline` and returns true if the file has a list of its signal trampolines. */
bool object_lists_trampoline(struct object *object, struct section_offset position,
                             bool *is_trampoline);

/* Tells whether a call ends at `last_byte`, which is the byte before its return address. A call
 * that a kernel patches in at boot counts. */
enum call_evidence object_find_call(struct object *object, struct section_offset last_byte);

/* False if object_find_call can never rule out a call in code, as in a debug-only copy. */
bool object_knows_calls(struct object *object);

/* Appends the flat address of each call's last byte, in order. Returns false if some code could not
 * be examined. */
bool object_list_calls(struct object *object, address_vec *calls);

struct code_summary {
    bool has_code;     /* A debug-only copy has none. */
    uint32_t checksum; /* of the code if there is no build ID, and else 0 */
};

struct code_summary object_summarise_code(struct object *object);

/* Returns a table of `source` with its symbols in the sections of `binary`, or NULL if there is no
 * such table. The caller closes it. */
struct symbol_table *object_open_symbols(struct object *source, struct object *binary,
                                         enum symbol_table_kind kind);

/* True if it has more than the symbols that a dynamic linker needs. */
bool object_has_full_symbols(struct object *object);

/* True if the file has Go code. Without `is_thorough`, it may miss Go releases before 1.13. */
bool object_has_go_code(struct object *object, bool is_thorough);

/* Finds the pclntab, by which Go's runtime names its own code. Returns false if it is of a release
 * that we do not read. The table points into the file and into the arena. */
bool object_find_go_table(struct object *object, struct go_table *table, struct arena *arena);

/* Returns that table's functions as symbols, or NULL. The caller closes it. */
struct symbol_table *object_open_go_symbols(struct object *object);

/* Returns the reader of an object that is a PDB, and else NULL. */
struct pdb *object_pdb(const struct object *object);

/* Returns the architecture if the object is a slice, and else NULL. */
static inline const char *object_slice_name(const struct object *object)
{
    return object->is_slice ? object->architecture : NULL;
}

/* Returns the name under which other files link to this library (DT_SONAME), or NULL. */
const char *object_library_name(struct object *object);

enum debug_link_kind { LINK_BY_CRC, LINK_TO_DSYM, LINK_BY_URL, LINK_TO_PDB };

/* A file's reference to another file that it needs. Members that it omits are NULL or 0. */
struct debug_link {
    enum debug_link_kind kind;
    const char *name;
    const uint8_t *id;
    size_t id_size;
    const char *id_text;
    uint32_t crc;
    bool is_debug_sup; /* The ID is a checksum that .debug_sup states, and not a build ID. */
};

/* Returns the link to the object's separate debug file. */
struct debug_link object_debug_link(struct object *object);

/* Returns the link to the supplementary file, into which dwz moved the shared entries. */
struct debug_link object_supplement_link(struct object *object);

struct debug_map_file {
    const char *path, *member; /* The latter is NULL outside an archive. */
    int64_t modified;          /* in seconds, or 0 if unknown */
};

/* A function or a variable, as it was linked. A variable's size is 0. */
struct debug_map_entry {
    const char *name;
    uint64_t address, size;
    uint32_t file;
};

/* A Mach-O linker leaves the DWARF in the object files, and lists what it took from each. */
struct debug_map {
    VEC(struct debug_map_file) files;
    VEC(struct debug_map_entry) entries;
};

/* The caller frees both arrays, which are empty if the object has no such list. */
struct debug_map object_read_debug_map(struct object *object);

/* True if the object has the ID that the link asks for. */
bool object_fits_link(struct object *object, const struct debug_link *link);

/* Returns the section of `object` that corresponds to one of `other`, or NULL. One of the two files
 * is the other's debug file. */
const struct section *object_match_section(const struct object *object, const struct object *other,
                                           const struct section *section);

/* Lays out a debug file's sections as in `object`, so that both have the same DWARF addresses. */
void object_share_layout(const struct object *object, struct object *debug_file);

/* Returns the section at a DWARF address, or NULL. Of several, it prefers an executable one. */
static inline const struct section *object_code_section(const struct object *object,
                                                        uint64_t dwarf_address)
{
    uint32_t index = span_map_find(&object->code_map, dwarf_address);
    return index == SPAN_NONE ? NULL : &object->layout.sections[index];
}

/* Returns libbfd's target names, ending in NULL. The caller frees the array. */
const char **object_target_names(const struct log_sink *log);

#endif
