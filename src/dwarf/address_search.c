#include "dwarf/address_search.h"

#include "base/blob.h"
#include "base/byte_vector.h"
#include "base/cursor.h"
#include "base/threads.h"
#include "base/vec.h"

#include <dwarf.h>
#include <sys/param.h>

enum { PART_SIZE = 4 << 20, STRIDE = 64, PREFETCH_DISTANCE = 4096, HIT_LIMIT = 4096 };

/* Only the low 32 bits of an address are compared, so its size need not be known. */
struct search {
    const uint8_t *info;
    size_t size;
    const struct image *image;
    uint32_t first, last; /* They have the same top byte. */
    address_vec hits[PARALLEL_MAX_WORKERS];
};

static bool is_in_range(const struct search *search, uint64_t address)
{
    return (uint32_t)address - search->first <= search->last - search->first;
}

/* A compiler that merges globals into one block locates each as the block's address plus a
 * constant. With a second constant, we assume a hit. */
static bool is_moved_into_range(const struct search *search, struct cursor rest, uint32_t address)
{
    return cursor_u8(&rest) == DW_OP_plus_uconst &&
           (is_in_range(search, address + cursor_uleb(&rest)) ||
            cursor_u8(&rest) == DW_OP_plus_uconst);
}

/* Tests the operand of the DW_OP_addr at `offset`, both as a 4-byte and as an 8-byte address. */
static bool is_hit(const struct search *search, size_t offset)
{
    struct cursor cursor = cursor_make(search->info, search->size, offset + 1, false);
    uint32_t address = cursor_u32(&cursor);
    if (is_in_range(search, address) || is_moved_into_range(search, cursor, address))
        return true;
    cursor_skip(&cursor, sizeof(uint32_t));
    return is_moved_into_range(search, cursor, address);
}

/* Returns a bit for each of the next STRIDE offsets that may be a hit. It looks for DW_OP_addr,
 * followed by an address whose third and fourth bytes are in range, or by any address and
 * DW_OP_plus_uconst. */
static uint64_t find_candidates(const uint8_t *start, uint32_t first, uint32_t last)
{
    uint8_t top = (uint8_t)(first >> 24), low = (uint8_t)(first >> 16),
            span = (uint8_t)((last >> 16) - low);
    uint64_t candidates = 0;
#pragma GCC unroll 4
    for (size_t i = 0; i < STRIDE; i += VECTOR_SIZE) {
        const uint8_t *at = start + i;
        byte_vector is_near =
            (byte_vector)((vector_load(at + 4) == top) & (vector_load(at + 3) - low <= span));
        byte_vector is_moved =
            (byte_vector)((vector_load(at + 1 + sizeof(uint32_t)) == DW_OP_plus_uconst) |
                          (vector_load(at + 1 + sizeof(uint64_t)) == DW_OP_plus_uconst));
        candidates |=
            vector_bits((byte_vector)(vector_load(at) == DW_OP_addr) & (is_near | is_moved)) << i;
    }
    return candidates;
}

static void search_part(void *context, size_t part, size_t worker)
{
    struct search *search = context;
    address_vec *hits = &search->hits[worker];
    const uint8_t *info = search->info;
    uint32_t first = search->first, last = search->last;
    size_t start = part * PART_SIZE, end = MIN(start + PART_SIZE, search->size);
    size_t tested_end = search->size - MIN(search->size, 2 * (size_t)STRIDE);
    for (size_t offset = start; offset < end; offset += STRIDE) {
        __builtin_prefetch(info + MIN(offset + PREFETCH_DISTANCE, end));
        for (uint64_t candidates = offset < tested_end ? find_candidates(info + offset, first, last)
                                                       : UINT64_MAX;
             candidates; candidates &= candidates - 1) {
            size_t at = offset + (size_t)__builtin_ctzll(candidates);
            if (at < end && info[at] == DW_OP_addr && hits->count < HIT_LIMIT && is_hit(search, at))
                VEC_PUSH(hits) = at;
        }
    }
    if ((uintptr_t)info - (uintptr_t)search->image->data < search->image->size)
        image_evict(search->image, info + start, end - start);
}

bool address_search(struct dwarf_file *file, const struct image *image, uint64_t first,
                    uint64_t last, address_vec *units)
{
    if (file->big_endian || file->sections[DEBUG_ADDR]->size > 0 || first >> 24 != last >> 24)
        return false;
    struct blob *info = file->sections[DEBUG_INFO];
    struct search search = {info->data, blob_whole(info), image, .first = (uint32_t)first,
                            .last = (uint32_t)last};
    /* Listing the units touches pages all over the section, so do it before the search evicts
     * them. */
    dwarf_unit_offsets(file, &(size_t){0});
    parallel_for(howmany(search.size, PART_SIZE), true, search_part, &search);

    bool is_complete = true;
    for (address_vec *hits = search.hits; hits < search.hits + PARALLEL_MAX_WORKERS; hits++) {
        is_complete &= hits->count < HIT_LIMIT;
        uint64_t unit;
        for (size_t i = 0; i < hits->count; i++)
            if (dwarf_unit_offset_around(file, hits->items[i], &unit))
                VEC_PUSH(units) = unit;
        VEC_FREE(hits);
    }
    VEC_SORT(units, true);
    return is_complete;
}
