#include "base/build_ids.h"

#include "base/c_string.h"
#include "base/checksum.h"
#include "base/memory.h"
#include "base/sort.h"

#include <libiberty.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

struct id_span {
    uint64_t first_line;
    char *id; /* NULL where no ID applies */
};

struct named_ids {
    uint64_t key;
    VEC(struct id_span) spans; /* Each ends where the next begins. */
    uint64_t stated_line;      /* of the latest statement */
    bool precedes_frames;      /* That statement applied only to the lines below it. */
    bool first_may_be_late, is_listed_in_force;
    /* `anchor` is the hash of the symbol or file last seen at `anchor_address`, or 0. */
    uint64_t anchor, anchor_address;
};

static uint64_t key_of(const char *path)
{
    const char *name = path ? lbasename(path) : "";
    return checksum_crc64(name, strlen(name));
}

/* For build_ids_have, an ID is also its own key, inverted to keep it apart from names. */
static uint64_t key_of_id(const char *id)
{
    return ~key_of(id);
}

static void drop_spans(struct named_ids *named, size_t first, size_t end)
{
    for (size_t i = first; i < end; i++)
        free(named->spans.items[i].id);
    if (end < named->spans.count)
        memmove(named->spans.items + first, named->spans.items + end,
                (named->spans.count - end) * sizeof *named->spans.items);
    named->spans.count -= end - first;
}

void build_ids_free(struct build_ids *ids)
{
    for (size_t i = 0; i < ids->all.count; i++) {
        drop_spans(ids->all.items[i], 0, ids->all.items[i]->spans.count);
        VEC_FREE(&ids->all.items[i]->spans);
    }
    VEC_FREE(&ids->all);
    VEC_FREE(&ids->in_force);
    table_free(&ids->by_name);
    arena_free(&ids->arena);
}

static size_t count_spans_up_to(const struct named_ids *named, uint64_t line)
{
    return count_records_up_to(named->spans.items, named->spans.count, sizeof *named->spans.items,
                               line);
}

static const char *id_at(const struct named_ids *named, uint64_t line)
{
    size_t count = named ? count_spans_up_to(named, line) : 0;
    return count > 0 ? named->spans.items[count - 1].id : NULL;
}

static void begin_span(struct build_ids *ids, struct named_ids *named, uint64_t first_line,
                       const char *id)
{
    drop_spans(named, count_spans_up_to(named, first_line - 1), named->spans.count);
    size_t begun = count_spans_up_to(named, ids->oldest_line);
    if (begun > 1)
        drop_spans(named, 0, begun - 1);
    char *copy = id ? memcpy(memory_zeroed(strlen(id) + 1, 1), id, strlen(id)) : NULL;
    VEC_PUSH(&named->spans) = (struct id_span){first_line, copy};
    named->first_may_be_late &= begun <= 1;
    if (id && !named->is_listed_in_force)
        VEC_PUSH(&ids->in_force) = named;
    named->is_listed_in_force |= id != NULL;
}

static void state_under(struct build_ids *ids, uint64_t key, struct id_statement statement)
{
    struct named_ids *named = table_find(&ids->by_name, key);
    if (!named && ids->all.count == BUILD_ID_NAME_LIMIT) {
        ids->is_cut = true;
        return;
    }
    if (!named) {
        named = VEC_PUSH(&ids->all) = table_intern(&ids->by_name, key, &ids->arena, sizeof *named);
        named->first_may_be_late = statement.kind == ID_ON_ITS_OWN;
        ids->late_count++;
    }
    /* A log that once put a file's ID above its frames is assumed to do so each time. */
    const char *current = id_at(named, UINT64_MAX);
    if (current && named->precedes_frames && statement.kind != ID_OF_FRAME)
        statement.first_line = statement.line;
    uint64_t first_line = MIN(MAX(statement.first_line, named->stated_line + 1), statement.line);
    /* A wrapped line is read again, with the rest of its ID. */
    if (current && named->stated_line == statement.line && starts_with(statement.id, current))
        first_line = VEC_LAST(&named->spans).first_line;
    if (!strings_are_equal(current, statement.id))
        begin_span(ids, named, first_line, statement.id);
    named->stated_line = statement.line;
    named->precedes_frames =
        statement.kind != ID_OF_FRAME && statement.first_line == statement.line;
    named->anchor = 0;
}

void build_ids_state(struct build_ids *ids, struct id_statement statement)
{
    state_under(ids, key_of(statement.name), statement);
    if (statement.kind != ID_OF_FRAME)
        state_under(ids, key_of_id(statement.id), statement);
}

void build_ids_note_place(struct build_ids *ids, const char *name, const char *symbol,
                          uint64_t address, uint64_t line)
{
    struct named_ids *named = ids->all.count > 0 ? table_find(&ids->by_name, key_of(name)) : NULL;
    if (!id_at(named, UINT64_MAX))
        return;
    uint64_t anchor = key_of(symbol) | 1;
    if (named->anchor == anchor && named->anchor_address != address)
        begin_span(ids, named, line, NULL);
    if (named->anchor == 0 || !symbol) {
        named->anchor = anchor;
        named->anchor_address = address;
    }
}

void build_ids_end(struct build_ids *ids, uint64_t stated_by, uint64_t first_line)
{
    if (stated_by <= ids->ended_line)
        return;
    ids->ended_line = stated_by;
    size_t kept = 0;
    for (size_t i = 0; i < ids->in_force.count; i++) {
        struct named_ids *named = ids->in_force.items[i];
        named->is_listed_in_force = named->stated_line > stated_by;
        if (named->is_listed_in_force)
            ids->in_force.items[kept++] = named;
        else
            begin_span(ids, named, first_line, NULL);
    }
    ids->in_force.count = kept;
}

const char *build_ids_find(const struct build_ids *ids, const char *name, uint64_t line)
{
    return ids->all.count > 0 ? id_at(table_find(&ids->by_name, key_of(name)), line) : NULL;
}

const char *build_ids_find_late(const struct build_ids *ids, const char *name, uint64_t line)
{
    const struct named_ids *named = table_find(&ids->by_name, key_of(name));
    return named && named->first_may_be_late && named->spans.items->first_line > line &&
                   ids->ended_line < line
               ? named->spans.items->id
               : NULL;
}

bool build_ids_have(const struct build_ids *ids, const char *id, uint64_t line)
{
    return ids->all.count > 0 && id_at(table_find(&ids->by_name, key_of_id(id)), line);
}

const char *build_id_with_pdb_age(const char *id, struct arena *arena)
{
    enum { GUID_DIGITS = 32, AGE_DIGITS = 8 };
    size_t length = strlen(id);
    if (length % 2 == 0 || length < GUID_DIGITS || length > GUID_DIGITS + AGE_DIGITS)
        return id;
    const char *age = id + GUID_DIGITS;
    return strcmp(age, "1") == 0 ? arena_copy_text(arena, id, GUID_DIGITS)
                                 : arena_printf(arena, "%.32s0%s", id, age);
}
