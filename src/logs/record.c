#include "logs/record.h"

#include "base/arena.h"
#include "base/build_ids.h"
#include "base/compiler.h"
#include "base/layout.h"
#include "logs/names.h"
#include "logs/producers.h"

#include <safe-ctype.h>
#include <string.h>
#include <sys/param.h>

enum {
    HEX = TRAIT_HEXADECIMAL,
    JSON = TRAIT_JSON_ONLY,
    VAGUE = TRAIT_VAGUE,
    LONGEST_KEY = 32,
    FEWEST_ID_DIGITS = 16,
    UUID_DIGITS = 32,
};

/* Of two names for one field, the earlier is the more specific, and wins. */
static const struct field_name field_names[] = {
    {"instructionaddr", FIELD_ADDRESS, JSON | TRAIT_PC_LAST}, /* Sentry */
    {"instructionaddress", FIELD_ADDRESS, JSON},
    {"frameaddress", FIELD_ADDRESS, JSON},
    {"returnaddress", FIELD_ADDRESS, JSON},
    {"address", FIELD_ADDRESS, VAGUE},
    {"addr", FIELD_ADDRESS, JSON | VAGUE},
    {"pc", FIELD_ADDRESS, JSON | VAGUE},
    {"ip", FIELD_ADDRESS, JSON | VAGUE},
    {"a", FIELD_ADDRESS, JSON | HEX | VAGUE}, /* MongoDB */

    {"imageoffset", FIELD_OFFSET, TRAIT_PC_FIRST},                 /* Apple's .ips */
    {"offsetintobinarytextsegment", FIELD_OFFSET, TRAIT_PC_FIRST}, /* MetricKit */
    {"faultoffset", FIELD_OFFSET, HEX | TRAIT_PC_FIRST},           /* Windows */
    {"exceptionoffset", FIELD_OFFSET, HEX | TRAIT_PC_FIRST},
    {"moduleoffset", FIELD_OFFSET, 0},
    {"rva", FIELD_OFFSET, 0},
    {"relpc", FIELD_OFFSET, 0},
    {"offset", FIELD_OFFSET, VAGUE},
    {"o", FIELD_OFFSET, JSON | HEX | VAGUE},

    {"objectaddr", FIELD_BASE, TRAIT_PC_FIRST}, /* KSCrash */
    {"imageaddr", FIELD_BASE, 0},
    {"imageaddress", FIELD_BASE, 0},
    {"imagebase", FIELD_BASE, 0},
    {"modulebase", FIELD_BASE, 0},
    {"isolatedsobase", FIELD_BASE, HEX}, /* Dart */
    {"macholoadaddress", FIELD_BASE, 0},
    {"loadaddress", FIELD_BASE, 0},
    {"loadaddr", FIELD_BASE, 0},
    {"loadbase", FIELD_BASE, 0},
    {"startaddress", FIELD_BASE, 0},
    {"baseaddress", FIELD_BASE, 0},
    {"baseaddr", FIELD_BASE, 0},
    {"base", FIELD_BASE, VAGUE},
    {"start", FIELD_BASE, VAGUE},
    {"b", FIELD_BASE, JSON | HEX | VAGUE},
    {"endaddress", FIELD_END, 0},
    {"endaddr", FIELD_END, 0},
    {"end", FIELD_END, VAGUE},
    {"imagesize", FIELD_SIZE, 0},
    {"size", FIELD_SIZE, VAGUE},

    {"imageindex", FIELD_INDEX, JSON},
    {"moduleindex", FIELD_INDEX, JSON},
    {"s+", FIELD_SYMBOL_OFFSET, JSON | HEX},
    {"timestamp", FIELD_LINK_TIME, HEX},
    {"lineno", FIELD_SOURCE_LINE, JSON},
    {"line", FIELD_SOURCE_LINE, JSON},

    {"codefile", FIELD_MODULE, 0},
    {"modulepath", FIELD_MODULE, 0},
    {"modulename", FIELD_MODULE, 0},
    {"binaryname", FIELD_MODULE, 0},
    {"objectname", FIELD_MODULE, 0},
    {"imagename", FIELD_MODULE, 0},
    {"machofile", FIELD_MODULE, 0},
    {"package", FIELD_MODULE, JSON},
    {"module", FIELD_MODULE, 0},
    {"library", FIELD_MODULE, 0},
    {"binary", FIELD_MODULE, 0},
    {"image", FIELD_MODULE, 0},
    {"object", FIELD_MODULE, VAGUE},
    {"path", FIELD_MODULE, VAGUE},
    {"filename", FIELD_MODULE, VAGUE},
    {"file", FIELD_MODULE, VAGUE},
    {"name", FIELD_MODULE, VAGUE},

    {"buildid", FIELD_ID, 0},
    {"codeid", FIELD_ID, 0},
    {"codeidentifier", FIELD_ID, 0},
    {"moduleid", FIELD_ID, 0},
    {"binaryuuid", FIELD_ID, 0},
    {"machouuid", FIELD_ID, 0},
    {"uuid", FIELD_ID, 0},
    {"debugid", FIELD_ID, VAGUE},

    {"s", FIELD_SYMBOL, JSON},
    {"symbol", FIELD_SYMBOL, JSON | VAGUE},
    {"type", FIELD_FORMAT, JSON},
    {"addrmode", FIELD_MODE, JSON},
    {"inline", FIELD_IS_INLINE, JSON},
    {"missingsymbols", FIELD_TRUST,
     JSON | TRAIT_PC_FIRST | TRAIT_STEPS_BACK}, /* minidump-stackwalk */
    {"executable", FIELD_PROGRAM, 0},           /* coredumpctl */
};

const struct field_name *field_named(struct text key)
{
    char letters[LONGEST_KEY + 1] = "";
    size_t length = 0;
    for (; !text_is_empty(key) && length < LONGEST_KEY; key.start++)
        if (ISALNUM(*key.start) || *key.start == '+')
            letters[length++] = (char)TOLOWER(*key.start);
    for (const struct field_name *name = field_names; name < field_names + COUNT_OF(field_names);
         name++)
        if (memcmp(name->letters, letters, 2) == 0 && strcmp(name->letters, letters) == 0)
            return name;
    return NULL;
}

static bool is_vague(const struct record *record, enum field field)
{
    return record_has(record, field) && record->names[field]->traits & TRAIT_VAGUE;
}

static bool has_better(const struct record *record, const struct field_name *name)
{
    return record_has(record, name->field) && record->names[name->field] < name;
}

void record_set_number(struct record *record, const struct field_name *name, uint64_t value)
{
    record->traits |= name->traits;
    if (has_better(record, name))
        return;
    record->names[name->field] = name;
    record->values[name->field] = value;
}

/* A value of only digits is decimal, unless it has a leading zero, is as wide as an address, or is
 * a base that would not be page-aligned in decimal. */
static bool take_value(const struct field_name *name, struct text text, uint64_t *value)
{
    struct text rest = text;
    size_t length = text_length(text);
    bool is_decimal = !(name->traits & TRAIT_HEXADECIMAL) && take_decimal(&rest, value) &&
                      text_is_empty(rest) && *text.start != '0' &&
                      (name->field == FIELD_BASE      ? *value % SMALLEST_PAGE_SIZE == 0
                       : name->field == FIELD_ADDRESS ? length % 4 != 0
                                                      : true);
    return is_decimal ||
           ((take_address(&text, value) || take_hex(&text, value)) && text_is_empty(text));
}

static bool is_id_char(char c)
{
    return is_hex_digit(c) || c == '-';
}

/* The code ID of a PE file is its time and its size, and is shorter. */
static bool is_id(const struct field_name *name, struct text text)
{
    size_t length = text_length(text);
    take_while(&text, is_id_char);
    return text_is_empty(text) && length <= BUILD_ID_DIGIT_LIMIT &&
           length >= FEWEST_ID_DIGITS + (strcmp(name->letters, "buildid") != 0);
}

bool record_set_text(struct record *record, const struct field_name *name, struct text value)
{
    uint64_t number = record->texts->count;
    if (name->field < FIELD_MODULE ? !take_value(name, value, &number)
                                   : text_is_empty(value) || text_length(value) > LONGEST_NAME ||
                                         (name->field == FIELD_ID && !is_id(name, value)))
        return false;
    record_set_number(record, name, number);
    if (name->field >= FIELD_MODULE && record->names[name->field] == name) {
        bytes_put(record->texts, value.start, text_length(value));
        VEC_PUSH(record->texts) = '\0';
    }
    return true;
}

struct text record_text(const struct record *record, enum field field)
{
    return text_of(record_has(record, field)
                       ? (const char *)record->texts->items + record->values[field]
                       : "");
}

/* An ELF file's debug ID is only derived from its build ID. Breakpad gives it the age 0. */
static struct text id_of(const struct record *record, struct arena *arena)
{
    struct text text = record_text(record, FIELD_ID);
    char *id = arena_alloc(arena, text_length(text) + 1, 1), *end = id;
    for (; !text_is_empty(text); text.start++)
        if (*text.start != '-')
            *end++ = *text.start;
    if (is_vague(record, FIELD_ID) && (text_equals(record_text(record, FIELD_FORMAT), "elf") ||
                                       (end - id == UUID_DIGITS + 1 && end[-1] == '0')))
        return text;
    return build_id_without_padding(text_of(build_id_with_pdb_age(id, arena)));
}

static void set_place(const struct record *record, struct log_frame *frame)
{
    uint64_t base = record->values[FIELD_BASE], offset = record->values[FIELD_OFFSET];
    bool has_offset = record_has(record, FIELD_OFFSET);
    frame->address = record->values[FIELD_ADDRESS];
    /* Some releases of MetricKit put the load address where the offset should be. */
    if (offset > UINT32_MAX && offset % SMALLEST_PAGE_SIZE == 0 && frame->address >= offset) {
        base = offset;
        has_offset = false;
    }
    /* A field named just "offset" may count from the symbol instead of the file. */
    if (is_vague(record, FIELD_OFFSET) &&
        (frame->address ? (frame->address - offset) % SMALLEST_PAGE_SIZE != 0
                        : is_vague(record, FIELD_SYMBOL) && base == 0))
        has_offset = false;
    if (frame->address == 0 && base != 0 && has_offset)
        frame->address = base + offset;
    if (!has_offset && base != 0 && frame->address >= base) {
        offset = frame->address - base;
        has_offset = true;
    }
    uint64_t index = record->values[FIELD_INDEX];
    struct text mode = record_text(record, FIELD_MODE);
    bool is_relative = take_literal(&mode, "rel:") && take_decimal(&mode, &index);
    if (is_relative) {
        offset = frame->address;
        frame->address = 0;
    }
    if (is_relative || (has_offset && record_has(record, FIELD_INDEX)))
        frame->listed_number = (uint32_t)MIN(index, LISTED_ENTRY_LIMIT) + 1;
    frame->offset = offset;
    frame->offset_kind = has_offset || is_relative ? OFFSET_FROM_START : OFFSET_NONE;
}

/* An inlined call may have a record of its own, which is skipped: the next has the same address. */
bool record_add_frame(const struct record *record, struct reports *reports, struct log_frame frame,
                      struct frame_text text)
{
    if (record->values[FIELD_SOURCE_LINE] != 0 || record_has(record, FIELD_IS_INLINE))
        return false;
    struct arena arena = {0};
    set_place(record, &frame);
    text.build_id = id_of(record, &arena);
    text.file = record_text(record, FIELD_MODULE);
    if (frame.listed_number || (is_vague(record, FIELD_MODULE) && !is_file_name(text.file)))
        text.file.end = text.file.start;
    bool is_named =
        frame.listed_number || !text_is_empty(text.file) || !text_is_empty(text.build_id);
    if (!is_named)
        frame.offset_kind = OFFSET_NONE;
    if ((frame.has_symbol_offset =
             record_has(record, FIELD_SYMBOL_OFFSET) && record_has(record, FIELD_SYMBOL))) {
        frame.symbol_offset = record->values[FIELD_SYMBOL_OFFSET];
        text.symbol = record_text(record, FIELD_SYMBOL);
    }
    if (record->traits & (TRAIT_PC_FIRST | TRAIT_PC_LAST) || !text_is_empty(text.build_id) ||
        (record_has(record, FIELD_BASE) && record_has(record, FIELD_OFFSET)) ||
        (text.is_record && is_named && !is_vague(record, FIELD_MODULE)))
        frame.certainty = FRAME_CERTAIN;
    frame.producer =
        &producers[record->traits & TRAIT_STEPS_BACK ? PRODUCER_STACK_WALKER : PRODUCER_UNKNOWN];
    frame.link_time = text.is_record ? 0 : (uint32_t)record->values[FIELD_LINK_TIME];
    bool is_added = (frame.address != 0 || frame.offset_kind != OFFSET_NONE) &&
                    reports_add_frame(reports, frame, text);
    arena_free(&arena);
    return is_added;
}

void record_list_module(const struct record *record, struct reports *reports)
{
    struct listed_module module = {
        .start = record->values[record_has(record, FIELD_BASE) ? FIELD_BASE : FIELD_ADDRESS],
        .end = record->values[FIELD_END]};
    if (module.end == 0 && record->values[FIELD_SIZE] != 0)
        module.end = module.start + record->values[FIELD_SIZE];
    struct arena arena = {0};
    reports_list_module(reports, module, record_text(record, FIELD_MODULE), id_of(record, &arena));
    arena_free(&arena);
}
