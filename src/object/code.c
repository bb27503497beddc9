#include "object/code.h"

#include "base/c_string.h"
#include "base/checksum.h"
#include "base/compiler.h"
#include "base/cursor.h"
#include "base/log.h"
#include "machine/machine.h"
#include "object/contents.h"
#include "object/symbol_names.h"
#include "object/symbol_table.h"

#include <string.h>

static struct cursor whole_section(const struct object *object, const struct section *section)
{
    return contents_at(object, (struct place){section->is_code ? section : NULL, 0});
}

static bool is_in_code(struct place place)
{
    return place.section && place.section->is_code;
}

uint32_t code_instruction_at(const struct object *object, struct place place, bool *is_damaged)
{
    if (!is_in_code(place))
        return 0;
    struct cursor code =
        object->index
            ? saved_code_at(object->index, place.section->linear + place.offset, sizeof(uint32_t))
            : contents_at(object, place);
    *is_damaged |= object->index && code.failed;
    code.big_endian = object->big_endian;
    return cursor_u32(&code);
}

/* These are the names in glibc and in musl. */
static bool names_trampoline(const struct layout *layout, const char *name)
{
    static const char *const names[] = {"__restore_rt", "__restore", "__default_rt_sa_restorer",
                                        "__default_sa_restorer"};
    for (size_t i = 0; i < COUNT_OF(names); i++)
        if (starts_with(name, names[i]) && symbol_name_length(layout, name) == strlen(names[i]))
            return true;
    return false;
}

/* For a debug file, which has no code to look at. */
static bool is_named_trampoline(const struct object *object, struct symbols *symbols,
                                struct place place)
{
    struct symbol_group here = symbols_starting_at(symbols, place.section, place.offset);
    for (size_t i = 0; i < here.count; i++)
        if (names_trampoline(&object->layout, symbol_group_member(here, i)->name))
            return true;
    return false;
}

static bool is_trampoline_in_file(const struct object *object, struct symbols *symbols,
                                  struct place place)
{
    struct cursor code = contents_at(object, place);
    if (cursor_left(&code) == 0)
        return is_named_trampoline(object, symbols, place);
    const struct trampoline *trampolines = object->machine->trampolines;
    for (size_t i = 0; i < object->machine->trampoline_count; i++)
        if (cursor_left(&code) >= trampolines[i].size &&
            memcmp(code.at, trampolines[i].code, trampolines[i].size) == 0)
            return true;
    return false;
}

bool code_is_trampoline(const struct object *object, struct symbols *symbols, struct place place,
                        bool *is_damaged)
{
    if (!is_in_code(place))
        return false;
    return object->index ? saved_code_is_trampoline(
                               object->index, place.section->linear + place.offset, is_damaged)
                         : is_trampoline_in_file(object, symbols, place);
}

struct code_summary code_summarise(const struct object *object)
{
    if (object->index)
        return saved_code_summary(object->index);
    struct code_summary summary = {0};
    size_t budget = object->layout.build_id ? 0 : object->image.size; /* Sections can overlap. */
    for (size_t i = 0; i < object->layout.section_count; i++) {
        struct cursor code = whole_section(object, &object->layout.sections[i]);
        size_t size = cursor_left(&code);
        summary.has_code |= size > 0;
        if (size > budget)
            continue;
        budget -= size;
        summary.checksum = checksum_crc32(summary.checksum, code.at, size);
    }
    return summary;
}

static void save_section(const struct machine *machine, uint64_t linear, struct cursor code,
                         struct code_builder *builder)
{
    if (machine->reads_calls)
        code_builder_add_excerpt(builder, linear, code.at, cursor_left(&code));
    const struct trampoline *trampolines = machine->trampolines;
    for (size_t i = 0; i < machine->trampoline_count; i++) {
        for (const uint8_t *at = code.at;
             (at = memmem(at, (size_t)(code.end - at), trampolines[i].code, trampolines[i].size));
             at++)
            code_builder_add_trampoline(builder, linear + (uint64_t)(at - code.at));
    }
}

static void save_named_trampolines(const struct object *object, struct symbols *symbols,
                                   struct code_builder *builder)
{
    const symbol_vec *all = symbols_all(symbols);
    for (size_t i = 0; i < all->count; i++) {
        const struct symbol *symbol = &all->items[i];
        struct place place = {symbol->section, symbol->value};
        if (is_in_code(place) && names_trampoline(&object->layout, symbol->name) &&
            is_trampoline_in_file(object, symbols, place))
            code_builder_add_trampoline(builder, symbol->section->linear + symbol->value);
    }
}

void code_save(const struct object *object, struct symbols *symbols, struct index_writer *writer)
{
    struct code_builder builder = {0};
    uint64_t budget = reread_limit(object->image.size);
    for (size_t i = 0; i < object->layout.section_count; i++) {
        const struct section *section = &object->layout.sections[i];
        struct cursor code = whole_section(object, section);
        size_t size = cursor_left(&code);
        if (!section->is_allocated || size == 0 || size > budget)
            continue;
        budget -= size;
        save_section(object->machine, section->linear, code, &builder);
    }
    save_named_trampolines(object, symbols, &builder);
    code_builder_write(&builder, code_summarise(object), writer);
}
