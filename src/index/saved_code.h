/* The INDEX_CODE section: what is known of the indexed file's instructions. */
#ifndef INDEX_SAVED_CODE_H
#define INDEX_SAVED_CODE_H

#include "base/bytes.h"
#include "base/cursor.h"
#include "base/sort.h"
#include "base/vec.h"
#include "index/file.h"
#include "index/writer.h"

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

struct code_summary {
    bool has_code; /* as a debug file does not */
    uint32_t checksum;
};

/* Zero is an empty builder. */
struct code_builder {
    keyed_vec trampolines;
    VEC(uint64_t) excerpts;
    byte_vec bytes;
};

void code_builder_add_trampoline(struct code_builder *builder, uint64_t linear);

/* Add them in order of address. */
void code_builder_add_excerpt(struct code_builder *builder, uint64_t linear, const uint8_t *bytes,
                              size_t size);

/* Frees the builder too. */
void code_builder_write(struct code_builder *builder, struct code_summary summary,
                        struct index_writer *writer);

/* It is zero on damage. */
struct code_summary saved_code_summary(const struct index_file *file);

/* On damage this sets `*is_damaged`, which it otherwise leaves alone. */
bool saved_code_is_trampoline(const struct index_file *file, uint64_t linear, bool *is_damaged);

/* Returns the bytes from a linear address to the end of their excerpt, but at most `limit`. The
 * cursor has failed on damage. */
struct cursor saved_code_at(const struct index_file *file, uint64_t linear, size_t limit);

#endif
