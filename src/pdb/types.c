#include "pdb/types.h"

#include "base/bytes.h"
#include "base/cursor.h"
#include "base/log.h"
#include "base/sort.h"
#include "base/vec.h"
#include "pdb/file.h"

#include <stdbool.h>
#include <string.h>

enum {
    LF_MODIFIER = 0x1001,
    LF_POINTER = 0x1002,
    LF_ARRAY = 0x1503,
    LF_CLASS = 0x1504,
    LF_STRUCTURE = 0x1505,
    LF_UNION = 0x1506,
    LF_ENUM = 0x1507,
    LF_INTERFACE = 0x1519,
    LF_FUNC_ID = 0x1601,
    LF_MFUNC_ID = 0x1602,
    LF_SUBSTR_LIST = 0x1604,
    LF_STRING_ID = 0x1605,
    LF_CLASS2 = 0x1608,
    LF_STRUCTURE2 = 0x1609,
};

enum { FIRST_TYPE = 0x1000, JOINED_NAME_LIMIT = 1 << 17 };

struct type_entry {
    uint32_t offset;            /* in its group */
    _Atomic(const char *) name; /* of a function, once it has been asked */
};

/* Records vary in length, so the hash stream says where one starts every 8 KiB or so. */
struct type_group {
    uint64_t first_index;
    uint64_t start, end;
    struct once read;
    struct cursor records;
    struct type_entry *entries;
    size_t count;
};

static void list_groups(struct pdb *pdb, struct pdb_types *types)
{
    /* Offsets in the stream's header. A mark is a type's index and the offset of its record. */
    enum { RECORDS_OFFSET = 4, FIRST_INDEX = 8, RECORDS_SIZE = 16, HASH_STREAM = 20 };
    enum { MARKS_OFFSET = 40, MARKS_SIZE = 44, HEADER_SIZE = 56 };
    struct cursor header = msf_read(types->stream, 0, HEADER_SIZE);
    uint64_t start = cursor_peek(header, RECORDS_OFFSET, 4);
    uint64_t end = start + cursor_peek(header, RECORDS_SIZE, 4);
    struct cursor marks =
        msf_read(msf_stream(&pdb->msf, cursor_peek(header, HASH_STREAM, 2)),
                 cursor_peek(header, MARKS_OFFSET, 4), cursor_peek(header, MARKS_SIZE, 4));
    VEC(struct type_group) groups = {0};
    VEC_PUSH(&groups) = (struct type_group){cursor_peek(header, FIRST_INDEX, 4), start, .end = end};
    while (cursor_left(&marks) > 0) {
        uint64_t index = cursor_u32(&marks), offset = start + cursor_u32(&marks);
        struct type_group *last = &VEC_LAST(&groups);
        if (index <= last->first_index || offset <= last->start || offset >= end)
            continue;
        last->end = offset;
        VEC_PUSH(&groups) = (struct type_group){index, offset, .end = end};
    }
    types->groups = PDB_KEEP(pdb, &groups);
    types->group_count = groups.count;
    VEC_FREE(&groups);
}

static void read_group(struct pdb *pdb, struct pdb_types *types, struct type_group *group)
{
    struct cursor records = group->records =
        msf_read(types->stream, group->start, group->end - group->start);
    VEC(struct type_entry) entries = {0};
    for (; cursor_left(&records) > 0; take_record(&records))
        VEC_PUSH(&entries) = (struct type_entry){.offset = (uint32_t)cursor_offset(&records)};
    if (records.failed)
        damage_report(pdb->damage, "the type records", group->start, "bad record");
    group->entries = PDB_KEEP(pdb, &entries);
    group->count = entries.count;
    VEC_FREE(&entries);
}

/* The record has kind 0 if there is none. `entry` may be NULL. */
static struct record find_record(struct pdb *pdb, struct pdb_types *types, uint32_t index,
                                 struct type_entry **entry)
{
    if (once_begin(&types->listed)) {
        list_groups(pdb, types);
        once_end(&types->listed);
    }
    size_t passed =
        count_records_up_to(types->groups, types->group_count, sizeof *types->groups, index);
    struct type_group *group = passed ? &types->groups[passed - 1] : NULL;
    if (group && once_begin(&group->read)) {
        read_group(pdb, types, group);
        once_end(&group->read);
    }
    if (!group || index - group->first_index >= group->count)
        return (struct record){.body = cursor_make(NULL, 0, 0, false)};
    struct type_entry *found = &group->entries[index - group->first_index];
    if (entry)
        *entry = found;
    struct cursor records = group->records;
    cursor_skip(&records, found->offset);
    return take_record(&records);
}

/* Takes a numeric leaf: a small number is the value itself, and a large one is a tag that gives the
 * size of the value that follows. */
static uint64_t take_number(struct cursor *cursor)
{
    enum { FIRST_TAG = 0x8000 };
    static const uint8_t sizes[] = {1, 2, 2, 4, 4, [9] = 8, 8};
    unsigned number = cursor_u16(cursor);
    if (number < FIRST_TAG)
        return number;
    number -= FIRST_TAG;
    if (number >= sizeof sizes || sizes[number] == 0) {
        cursor_fail(cursor);
        return 0;
    }
    return cursor_uint(cursor, sizes[number]);
}

/* Returns the size of an aggregate, and leaves the record's cursor at its name. For any other type
 * it returns 0, and the cursor fails. */
static uint64_t take_aggregate_size(struct record *type)
{
    switch (type->kind) {
    case LF_CLASS:
    case LF_STRUCTURE:
    case LF_INTERFACE:
        cursor_skip(&type->body, 16);
        break;
    case LF_CLASS2:
    case LF_STRUCTURE2:
        cursor_skip(&type->body, 16);
        take_number(&type->body); /* the count of members */
        break;
    case LF_UNION:
    case LF_ARRAY:
        cursor_skip(&type->body, 8);
        break;
    default:
        cursor_fail(&type->body);
    }
    return take_number(&type->body);
}

/* Returns the name of a type that has methods, or NULL. In Rust, an enum can have them. */
static const char *owner_name(struct record type)
{
    if (type.kind == LF_ENUM)
        cursor_skip(&type.body, 12);
    else
        take_aggregate_size(&type);
    return cursor_string(&type.body);
}

static void put_text(byte_vec *name, const char *text)
{
    if (text && name->count < JOINED_NAME_LIMIT)
        bytes_put(name, text, strlen(text));
}

static const char *string_of(struct record id)
{
    return id.kind == LF_STRING_ID ? cursor_string_at(id.body, 4) : NULL;
}

/* Appends the text of an LF_STRING_ID, whose start is in a list of substrings if it is long.
 * Returns the size of that list, for the caller to count as work. */
static size_t put_namespace(struct pdb *pdb, byte_vec *name, struct record id)
{
    struct record list = find_record(pdb, &pdb->ids, (uint32_t)cursor_peek(id.body, 0, 4), NULL);
    size_t size = list.kind == LF_SUBSTR_LIST ? cursor_left(&list.body) : 0;
    for (uint32_t left = size ? cursor_u32(&list.body) : 0; left > 0 && !list.body.failed; left--)
        put_text(name, string_of(find_record(pdb, &pdb->ids, cursor_u32(&list.body), NULL)));
    put_text(name, string_of(id));
    return size;
}

/* Many functions can be members of one class with a huge name, so the total is bounded. */
static const char *qualified_name(struct pdb *pdb, struct record function)
{
    uint32_t scope = cursor_u32(&function.body);
    const char *own = cursor_string_at(function.body, 4);
    if (!own || scope < FIRST_TYPE)
        return own;
    if (pdb->ids.joined_size > reread_limit(cursor_left(&pdb->msf.file))) {
        damage_report(pdb->damage, "the type records", 0, "too many long names");
        return own;
    }
    byte_vec name = {0};
    if (function.kind == LF_MFUNC_ID)
        put_text(&name, owner_name(find_record(pdb, &pdb->types, scope, NULL)));
    else
        pdb->ids.joined_size += put_namespace(pdb, &name, find_record(pdb, &pdb->ids, scope, NULL));
    if (name.count > 0)
        bytes_put(&name, "::", 2);
    bytes_put_string(&name, own);
    pdb->ids.joined_size += name.count;
    const char *kept = PDB_KEEP(pdb, &name);
    VEC_FREE(&name);
    return kept;
}

/* Two threads may each make the name, and either copy will do. */
const char *pdb_function_name(struct pdb *pdb, uint32_t id)
{
    struct type_entry *entry = NULL;
    struct record function = find_record(pdb, &pdb->ids, id, &entry);
    if (!entry || (function.kind != LF_FUNC_ID && function.kind != LF_MFUNC_ID))
        return NULL;
    if (!entry->name)
        entry->name = qualified_name(pdb, function);
    return entry->name;
}

/* The index of a primitive type has the kind of pointer, if any, above the byte that names the
 * type. */
static uint64_t primitive_size(uint32_t type)
{
    enum { POINTER_32 = 4, POINTER_64 = 6 };
    static const uint8_t sizes[] = {
        [0x08] = 4,                           /* HRESULT */
        [0x10] = 1,  2,  4,  8,  16,          /* signed */
        [0x20] = 1,  2,  4,  8,  16,          /* unsigned */
        [0x30] = 1,  2,  4,  8,               /* bool */
        [0x40] = 4,  8,  10, 16,              /* floating */
        [0x68] = 1,  1,                       /* 8-bit integers */
        [0x70] = 1,  2,  2,  2,  4,  4, 8, 8, /* char, wchar_t, and integers by width */
        [0x78] = 16, 16, 2,  4,  1, /* the last three are char16_t, char32_t and char8_t */
    };
    uint32_t pointer_kind = type >> 8;
    if (pointer_kind == POINTER_32)
        return 4;
    if (pointer_kind == POINTER_64)
        return 8;
    return type < sizeof sizes ? sizes[type] : 0;
}

uint64_t pdb_type_size(struct pdb *pdb, uint32_t type)
{
    enum { LINK_LIMIT = 8, POINTER_SIZE_SHIFT = 13, POINTER_SIZE_MASK = 0x3f };
    for (int links = 0; type >= FIRST_TYPE && links < LINK_LIMIT; links++) {
        struct record record = find_record(pdb, &pdb->types, type, NULL);
        if (record.kind == LF_POINTER)
            return cursor_peek(record.body, 4, 4) >> POINTER_SIZE_SHIFT & POINTER_SIZE_MASK;
        if (record.kind != LF_MODIFIER && record.kind != LF_ENUM)
            return take_aggregate_size(&record);
        type = (uint32_t)cursor_peek(record.body, record.kind == LF_ENUM ? 4 : 0, 4);
    }
    return primitive_size(type);
}
