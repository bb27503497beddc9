#include "index/saved_code.h"

#include "index/format.h"
#include "index/packed_table.h"

#include <sys/param.h>

enum { SUMMARY_FLAGS, SUMMARY_CHECKSUM, SUMMARY_COLUMN_COUNT };
enum { SUMMARY_HAS_CODE = 1 };
enum { EXCERPT_LINEAR, EXCERPT_SIZE, EXCERPT_OFFSET, EXCERPT_COLUMN_COUNT };

void code_builder_add_trampoline(struct code_builder *builder, uint64_t linear)
{
    VEC_PUSH(&builder->trampolines) = (struct keyed){linear, 0};
}

void code_builder_add_excerpt(struct code_builder *builder, uint64_t linear, const uint8_t *bytes,
                              size_t size)
{
    VEC_PUSH(&builder->excerpts) = linear;
    VEC_PUSH(&builder->excerpts) = size;
    VEC_PUSH(&builder->excerpts) = builder->bytes.count;
    bytes_put(&builder->bytes, bytes, size);
}

static void write_trampolines(keyed_vec *trampolines, byte_vec *output)
{
    size_t count = sort_keyed_unique(trampolines->items, trampolines->count);
    VEC(uint64_t) rows = {0};
    for (size_t i = 0; i < count; i++)
        VEC_PUSH(&rows) = trampolines->items[i].key;
    packed_table_write(output, rows.items, count, 1);
    VEC_FREE(&rows);
}

void code_builder_write(struct code_builder *builder, struct code_summary summary,
                        struct index_writer *writer)
{
    byte_vec *output = &writer->sections[INDEX_CODE];
    packed_table_write(output,
                       (uint64_t[]){summary.has_code ? SUMMARY_HAS_CODE : 0, summary.checksum}, 1,
                       SUMMARY_COLUMN_COUNT);
    write_trampolines(&builder->trampolines, output);
    packed_table_write(output, builder->excerpts.items,
                       builder->excerpts.count / EXCERPT_COLUMN_COUNT, EXCERPT_COLUMN_COUNT);
    bytes_put(output, builder->bytes.items, builder->bytes.count);
    VEC_FREE(&builder->trampolines);
    VEC_FREE(&builder->excerpts);
    VEC_FREE(&builder->bytes);
}

struct saved_code {
    struct packed_table summary, trampolines, excerpts;
    struct index_extent bytes;
};

static bool open_code(struct saved_code *code, const struct index_file *file)
{
    code->bytes = file->sections[INDEX_CODE];
    return packed_table_open(&code->summary, file, &code->bytes, SUMMARY_COLUMN_COUNT) &&
           packed_table_open(&code->trampolines, file, &code->bytes, 1) &&
           packed_table_open(&code->excerpts, file, &code->bytes, EXCERPT_COLUMN_COUNT);
}

struct code_summary saved_code_summary(const struct index_file *file)
{
    struct saved_code code;
    if (!open_code(&code, file) || !packed_table_verify(&code.summary, file, 0))
        return (struct code_summary){0};
    return (struct code_summary){packed_value(&code.summary, 0, SUMMARY_FLAGS) & SUMMARY_HAS_CODE,
                                 (uint32_t)packed_value(&code.summary, 0, SUMMARY_CHECKSUM)};
}

bool saved_code_is_trampoline(const struct index_file *file, uint64_t linear, bool *is_damaged)
{
    struct saved_code code;
    uint64_t count;
    if (open_code(&code, file) &&
        packed_table_count_up_to(&code.trampolines, file, 0, linear, &count))
        return count > 0 && packed_value(&code.trampolines, count - 1, 0) == linear;
    *is_damaged = true;
    return false;
}

/* Gives the rest of the excerpt that holds an address, if one does. Returns false on damage. */
static bool find_excerpt(const struct index_file *file, uint64_t linear, struct index_extent *rest)
{
    struct saved_code code;
    uint64_t count;
    if (!open_code(&code, file) ||
        !packed_table_count_up_to(&code.excerpts, file, EXCERPT_LINEAR, linear, &count))
        return false;
    if (count == 0)
        return true;
    uint64_t skipped = linear - packed_value(&code.excerpts, count - 1, EXCERPT_LINEAR);
    uint64_t size = packed_value(&code.excerpts, count - 1, EXCERPT_SIZE);
    uint64_t offset = packed_value(&code.excerpts, count - 1, EXCERPT_OFFSET);
    uint64_t room = code.bytes.end - code.bytes.start;
    if (offset > room || size > room - offset)
        return index_damaged(file, code.bytes.start, "code lies outside its section");
    uint64_t start = code.bytes.start + offset;
    *rest = (struct index_extent){start + MIN(skipped, size), start + size};
    return true;
}

struct cursor saved_code_at(const struct index_file *file, uint64_t linear, size_t limit)
{
    struct index_extent rest = {0};
    bool is_intact = find_excerpt(file, linear, &rest);
    rest.end = MIN(rest.end, rest.start + limit);
    struct cursor code = index_cursor(file, rest);
    if (!is_intact)
        cursor_fail(&code);
    return code;
}
