#include "search/file_identity.h"

#include "base/checksum.h"
#include "base/compiler.h"
#include "base/layout.h"
#include "base/problem.h"
#include "format/object.h"

#include <limits.h>
#include <string.h>

static void describe_code(struct object *object, struct file_identity *identity)
{
    struct code_summary summary = object_summarise_code(object);
    identity->has_code = summary.has_code;
    identity->code_crc = summary.checksum;
    for (size_t i = 0; i < object->layout.section_count && !identity->build_id; i++) {
        const struct section *section = &object->layout.sections[i];
        const uint64_t extent[] = {section->address, section->size};
        if (section->is_code)
            identity->layout_crc = checksum_crc32(identity->layout_crc, extent, sizeof extent);
    }
}

struct file_identity file_identity_of(struct object *object, struct arena *arena)
{
    const struct layout *layout = &object->layout;
    struct file_identity identity = {
        .is_binary = true,
        .has_answers = object->has_answers,
        .has_dwarf = object->answers_have_lines || object_has_section(object, ".debug_info") ||
                     object_pdb(object),
        .has_symbols = !object->has_answers && object_has_full_symbols(object),
        .has_debuglink = object_has_section(object, ".gnu_debuglink"),
        .is_slice = object->is_slice,
        .build_id = build_id_text(layout->build_id, layout->build_id_size, arena),
    };
    describe_code(object, &identity);
    return identity;
}

struct file_identity file_identity_read(const char *path, const char *build_id,
                                        const struct log_sink *log, struct arena *arena)
{
    struct error error;
    struct object_choice choice = {.build_id = build_id, .takes_any_slice = true};
    struct object *object = object_open_if_room(path, &choice, log, &error);
    if (!object) {
        log_failed_step(log, &error.problem, "search: tried ");
        return (struct file_identity){.error_number = error.problem.error_number};
    }
    struct file_identity identity = file_identity_of(object, arena);
    object_close(object);
    return identity;
}

bool file_identity_same_build(const struct file_identity *a, const struct file_identity *b)
{
    if (a->build_id || b->build_id)
        return a->build_id && b->build_id && strcmp(a->build_id, b->build_id) == 0;
    return a->layout_crc == b->layout_crc &&
           (!a->has_code || !b->has_code || a->code_crc == b->code_crc);
}

bool file_identity_is_self_contained(const struct file_identity *identity)
{
    return identity->has_answers ? identity->has_dwarf : identity->has_code;
}

/* An index of DWARF is the quickest, and ranks first. An index made without DWARF cannot lead to a
 * debug file, and ranks last. In between, a binary outranks its debug file because it has the code,
 * provided that it has DWARF, a build ID or a debug link. */
unsigned file_identity_rank(const struct file_identity *identity)
{
    if (identity->has_answers) {
        if (!identity->has_dwarf)
            return 0;
        return identity->has_code ? UINT_MAX : UINT_MAX - 1;
    }
    bool leads_to_dwarf = identity->has_dwarf || identity->build_id || identity->has_debuglink;
    /* Each outweighs all those after it. */
    const bool merits[] = {leads_to_dwarf, identity->has_code, identity->has_dwarf,
                           identity->has_symbols};
    unsigned rank = 1;
    for (size_t i = 0; i < COUNT_OF(merits); i++)
        rank = 2 * rank + merits[i];
    return rank;
}
