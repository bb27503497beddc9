#include "logs/markup.h"

#include "base/c_string.h"
#include "base/compiler.h"
#include "base/layout.h"
#include "base/report.h"
#include "base/sort.h"
#include "logs/reports.h"
#include "logs/rule.h"

#include <limits.h>
#include <string.h>

static bool is_tag_char(char c)
{
    return c >= 'a' && c <= 'z';
}

bool markup_take_element(struct text *text, struct markup_element *element)
{
    for (struct text rest = *text, body; take_through(&rest, "}}}", &body);) {
        const char *start = NULL;
        while (take_through(&body, "{{{", NULL))
            start = body.start - strlen("{{{");
        *element =
            (struct markup_element){{start, rest.start}, .tag = take_while(&body, is_tag_char)};
        if (!start || text_is_empty(element->tag) ||
            !(text_is_empty(body) || text_starts_with(body, ":")))
            continue;
        for (bool has_more = take_literal(&body, ":"); has_more;) {
            struct text *field = &element->fields[element->field_count++];
            *field = body;
            has_more = element->field_count < MARKUP_FIELD_LIMIT && take_through(&body, ":", field);
        }
        *text = rest;
        return true;
    }
    return false;
}

void markup_context_reset(struct markup_context *context)
{
    table_free(&context->modules);
    VEC_FREE(&context->mappings);
    arena_free(&context->arena);
}

static bool parse_integer(struct text text, uint64_t *value)
{
    return (take_address(&text, value) || take_decimal(&text, value)) && text_is_empty(text);
}

/* Only zero may lack its 0x. */
static bool parse_address(struct text text, uint64_t *value)
{
    return parse_integer(text, value) && (*value == 0 || text_starts_with(text, "0x"));
}

static char *copy_field(struct markup_context *context, struct text text)
{
    return arena_copy_text(&context->arena, text.start, text_length(text));
}

const struct markup_module *markup_add_module(struct markup_context *context,
                                              const struct markup_element *element)
{
    const struct text *fields = element->fields;
    struct text digits = fields[3];
    size_t digit_count = text_length(take_while(&digits, is_hex_digit));
    uint64_t id;
    if (element->field_count < 4 || !parse_integer(fields[0], &id) ||
        text_length(fields[1]) >= PATH_MAX || !text_equals(fields[2], "elf") ||
        !text_is_empty(digits) || digit_count == 0 || digit_count % 2 != 0 ||
        digit_count / 2 > BUILD_ID_SIZE_LIMIT || table_find(&context->modules, id) ||
        table_size(&context->modules) == MARKUP_MODULE_LIMIT)
        return NULL;
    struct markup_module *module =
        table_intern(&context->modules, id, &context->arena, sizeof *module);
    module->name = copy_field(context, fields[1]);
    module->build_id = to_lower_case(copy_field(context, fields[3]));
    return module;
}

static bool parse_rights(struct text text, char *rights)
{
    static const char *const letters[] = {"r", "w", "x"};
    bool has_any = !text_is_empty(text);
    for (size_t i = 0; i < COUNT_OF(letters); i++)
        if (take_any_case(&text, letters[i]))
            *rights++ = *letters[i];
    return has_any && text_is_empty(text);
}

static size_t count_mappings_up_to(const struct markup_context *context, uint64_t address)
{
    return count_records_up_to(context->mappings.items, context->mappings.count,
                               sizeof *context->mappings.items, address);
}

const struct markup_mapping *markup_add_mapping(struct markup_context *context,
                                                const struct markup_element *element)
{
    const struct text *fields = element->fields;
    struct markup_mapping mapping = {0};
    uint64_t id;
    if (element->field_count < 6 || !parse_address(fields[0], &mapping.start) ||
        !parse_integer(fields[1], &mapping.size) || !text_equals(fields[2], "load") ||
        !parse_integer(fields[3], &id) || !parse_rights(fields[4], mapping.rights) ||
        !parse_address(fields[5], &mapping.file_address) ||
        !(mapping.module = table_find(&context->modules, id)) ||
        context->mappings.count == MARKUP_MAPPING_LIMIT)
        return NULL;
    size_t count = context->mappings.count, index = count_mappings_up_to(context, mapping.start);
    VEC_RESERVE(&context->mappings, count + 1);
    struct markup_mapping *slot = &context->mappings.items[index];
    if ((index > 0 && mapping.start - slot[-1].start < slot[-1].size) ||
        (index < count && slot->start - mapping.start < mapping.size))
        return NULL;
    memmove(slot + 1, slot, (count - index) * sizeof *slot);
    context->mappings.count++;
    *slot = mapping;
    return slot;
}

bool markup_read_address(const struct markup_context *context, const struct markup_element *element,
                         struct markup_address *found)
{
    const struct text *field = element->fields, *end = field + element->field_count;
    *found = (struct markup_address){0};
    if (text_equals(element->tag, "pc"))
        found->kind = MARKUP_CODE;
    else if (text_equals(element->tag, "data"))
        found->kind = MARKUP_DATA;
    else if (!text_equals(element->tag, "bt") || field == end ||
             !parse_integer(*field++, &found->frame_number))
        return false;
    if (field == end || !parse_address(*field++, &found->address))
        return false;
    found->is_return = found->kind == MARKUP_BACKTRACE;
    if (field < end && found->kind != MARKUP_DATA) {
        found->is_return = text_equals(*field, "ra");
        if (!found->is_return && !text_equals(*field, "pc"))
            return false;
    }

    uint64_t byte = found->address - found->is_return;
    size_t passed = count_mappings_up_to(context, byte);
    const struct markup_mapping *mapping = passed > 0 ? &context->mappings.items[passed - 1] : NULL;
    found->mapping = mapping && byte - mapping->start < mapping->size ? mapping : NULL;
    return true;
}

static void add_frame(struct log_line *line, const struct markup_element *element,
                      const struct markup_address *found)
{
    struct log_frame frame = {.role = found->is_return ? FRAME_RETURN : FRAME_EXACT,
                              .address = found->address};
    struct frame_text names = {0};
    if (found->kind == MARKUP_BACKTRACE)
        names.number = element->fields[0];
    else if (found->kind == MARKUP_DATA)
        frame.role = FRAME_VARIABLE;
    else if (found->is_return)
        frame.role = FRAME_EITHER;
    if (found->mapping) {
        names.file = text_of(found->mapping->module->name);
        names.build_id = text_of(found->mapping->module->build_id);
        frame.offset = markup_file_address(found);
        frame.offset_kind = OFFSET_LINKED;
    }
    if (found->address != 0)
        reports_add_frame(line->reports, frame, names);
}

static bool read_markup(struct log_line *line)
{
    struct markup_context *context = line->state;
    bool has_any = false;
    struct text rest = line->text;
    for (struct markup_element element; markup_take_element(&rest, &element); has_any = true) {
        struct markup_address found;
        if (text_equals(element.tag, "reset")) {
            markup_context_reset(context);
            reports_end(line->reports);
        } else if (text_equals(element.tag, "module")) {
            markup_add_module(context, &element);
        } else if (text_equals(element.tag, "mmap")) {
            markup_add_mapping(context, &element);
        } else if (markup_read_address(context, &element, &found)) {
            add_frame(line, &element, &found);
        }
    }
    return has_any;
}

static void free_context(void *context)
{
    markup_context_reset(context);
}

const struct log_rule markup_rule = {{CUE_BRACKETS},
                                     read_markup,
                                     .state_size = sizeof(struct markup_context),
                                     .free_state = free_context};
