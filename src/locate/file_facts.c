#include "locate/file_facts.h"

#include "base/checksum.h"
#include "base/compiler.h"
#include "base/layout.h"
#include "base/problem.h"
#include "format/object.h"
#include "format/symbol.h"

#include <limits.h>
#include <string.h>
#include <unistd.h>

static void describe_code(struct object *object, struct file_facts *facts)
{
    struct code_summary summary = object_summarise_code(object);
    facts->has_code = summary.has_code;
    facts->code_crc = summary.checksum;
    for (size_t i = 0; i < object->layout.section_count && !facts->build_id; i++) {
        const struct section *section = &object->layout.sections[i];
        const uint64_t extent[] = {section->address, section->size};
        if (section->is_code)
            facts->layout_crc = checksum_crc32(facts->layout_crc, extent, sizeof extent);
    }
}

static bool has_full_symbols(struct object *object)
{
    struct symbol_table *table = object_open_symbols(object, object, SYMBOLS_MAIN);
    bool is_full = table && table->is_full;
    if (table)
        table->methods->close(table);
    return is_full;
}

struct file_facts file_facts_read(const char *path, const struct log_sink *log, struct arena *arena)
{
    struct error error;
    struct object *object = object_open(path, NULL, log, &error);
    if (!object) {
        log_failed_step(log, &error.problem, "search: tried ");
        return (struct file_facts){0};
    }
    const struct layout *layout = &object->layout;
    struct file_facts facts = {
        .is_binary = true,
        .has_answers = object->has_answers,
        .has_dwarf = object->answers_have_lines || object_has_section(object, ".debug_info"),
        .has_symbols = !object->has_answers && has_full_symbols(object),
        .has_debuglink = object_has_section(object, ".gnu_debuglink"),
        .device = object->image.device,
        .inode = object->image.inode,
        .build_id = build_id_text(layout->build_id, layout->build_id_size, arena),
    };
    describe_code(object, &facts);
    object_close(object);
    return facts;
}

bool file_facts_same_build(const struct file_facts *a, const struct file_facts *b)
{
    if (a->build_id || b->build_id)
        return a->build_id && b->build_id && strcmp(a->build_id, b->build_id) == 0;
    return a->layout_crc == b->layout_crc &&
           (!a->has_code || !b->has_code || a->code_crc == b->code_crc);
}

bool file_facts_stand_alone(const struct file_facts *facts)
{
    return facts->has_answers ? facts->has_dwarf : facts->has_code;
}

/* Only a binary has code, so it beats its debug file, provided that it can find that file. An index
 * is the quickest of all, but one that was made without DWARF can never find any. */
unsigned file_facts_worth(const struct file_facts *facts)
{
    if (facts->has_answers)
        return facts->has_dwarf ? UINT_MAX - !facts->has_code : 0;
    bool leads_to_dwarf = facts->has_dwarf || facts->build_id || facts->has_debuglink;
    const bool merits[] = {leads_to_dwarf, facts->has_code, facts->has_dwarf, facts->has_symbols};
    unsigned worth = 1;
    for (size_t i = 0; i < COUNT_OF(merits); i++)
        worth = 2 * worth + merits[i];
    return worth;
}
