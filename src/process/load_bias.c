/* One mapping does not settle the bias: lld and mold put several segments in one page of the file,
 * a debug-only copy has lost offsets, and a core may lack permissions. So each bias that a mapping
 * suggests is tried on all the segments, and the one that explains the most wins. */
#include "process/load_bias.h"

#include <stddef.h>
#include <sys/param.h>

enum { SEGMENT_LIMIT = 32 }; /* The work grows with the square of their number. */

struct bias_search {
    const struct layout *layout;
    const struct mappings *mappings;
    const struct mapping *mapping;
    uint64_t shift; /* what patchelf has added to the offsets of the loaded file, or 0 */
    uint64_t best_bias;
    unsigned best_score;
    bool is_tied;
};

/* How well the mappings support a segment at a given address, from worst to best. */
enum evidence { CONTRADICTED, UNLISTED, POSSIBLE, CONFIRMED };

static uint64_t round_down(uint64_t address, uint64_t page_size)
{
    return address & -page_size;
}

static uint64_t round_up(uint64_t address, uint64_t page_size)
{
    return round_down(address + page_size - 1, page_size);
}

static uint64_t segment_end(const struct segment *segment)
{
    return segment->address + segment->size;
}

static const struct segment *next_segment(const struct layout *layout,
                                          const struct segment *segment)
{
    return segment + 1 < layout->segments + layout->segment_count ? segment + 1 : NULL;
}

static enum evidence check_byte(const struct bias_search *search, const struct segment *segment,
                                uint64_t distance, uint64_t bias)
{
    uint64_t address = bias + segment->address + distance;
    const struct mapping *found = mappings_find(search->mappings, address);
    if (!found)
        return UNLISTED;
    bool permissions_fit = found->content != (segment->is_code ? CONTENT_DATA : CONTENT_CODE);
    /* Some programs move themselves to anonymous huge pages. */
    if (!found->is_file)
        return permissions_fit && (segment->is_code || segment->is_writable) ? POSSIBLE : UNLISTED;
    if (!mappings_share_file(found, search->mapping) || !permissions_fit)
        return CONTRADICTED;
    if (found->has_offset && segment->has_offset &&
        found->offset + (address - found->start) != segment->offset + search->shift + distance)
        return CONTRADICTED;
    return found->content == CONTENT_UNKNOWN ? POSSIBLE : CONFIRMED;
}

/* A mapping ends with its segment's last page, or under musl where the next segment begins. */
static bool code_mapping_ends_near(const struct bias_search *search, const struct segment *segment,
                                   uint64_t bias)
{
    const struct mapping *last = mappings_find(search->mappings, bias + segment_end(segment) - 1);
    if (!last || !last->is_file)
        return true;
    uint64_t page_size = search->mappings->page_size, end = last->end - bias;
    const struct segment *next = next_segment(search->layout, segment);
    return end - segment_end(segment) < page_size || (next && end + page_size > next->address);
}

static enum evidence check_segment(const struct bias_search *search, const struct segment *segment,
                                   uint64_t bias)
{
    uint64_t size = segment->is_writable ? segment->file_size : segment->size;
    enum evidence first = check_byte(search, segment, 0, bias);
    if (size == 0) /* It may be all .bss, which need not be mapped from the file. */
        return segment->has_offset ? POSSIBLE : first;
    enum evidence last = check_byte(search, segment, size - 1, bias);
    if (segment->is_code && ((first == UNLISTED) != (last == UNLISTED) ||
                             !code_mapping_ends_near(search, segment, bias)))
        return CONTRADICTED;
    return MIN(first, last);
}

/* True if, with this bias, the mapping lies within the pages that the segments span. */
static bool covers_mapping(const struct bias_search *search, uint64_t bias)
{
    const struct layout *layout = search->layout;
    uint64_t page_size = search->mappings->page_size;
    uint64_t low = round_down(layout->segments[0].address, page_size);
    uint64_t high = round_up(segment_end(&layout->segments[layout->segment_count - 1]), page_size);
    return search->mapping->start - bias - low < high - low &&
           search->mapping->end - bias - low <= high - low;
}

/* Scores a bias. Returns 0 if any segment contradicts it, or if no code segment is confirmed and
 * some segment is not mapped. */
static unsigned score_bias(const struct bias_search *search, uint64_t bias)
{
    const struct layout *layout = search->layout;
    if (bias % SMALLEST_PAGE_SIZE || (bias && layout->has_fixed_address) ||
        !covers_mapping(search, bias))
        return 0;
    unsigned score = 0;
    bool has_code = false, has_all = true;
    for (size_t i = 0; i < layout->segment_count; i++) {
        enum evidence evidence = check_segment(search, &layout->segments[i], bias);
        if (evidence == CONTRADICTED)
            return 0;
        has_code |= evidence == CONFIRMED && layout->segments[i].is_code;
        has_all &= evidence != UNLISTED;
        score += evidence;
    }
    return has_code || has_all ? score : 0;
}

static void try_bias(struct bias_search *search, uint64_t bias)
{
    if (search->best_score > 0 && bias == search->best_bias)
        return;
    unsigned score = score_bias(search, bias);
    if (score < search->best_score)
        return;
    search->is_tied = score == search->best_score;
    search->best_score = score;
    search->best_bias = bias;
}

static void try_by_offset(struct bias_search *search, const struct mapping *mapping,
                          const struct segment *segment)
{
    if (segment->offset < mapping->offset + (mapping->end - mapping->start) &&
        mapping->offset < segment->offset + segment->file_size)
        try_bias(search, mapping->start - mapping->offset + segment->offset - segment->address);
}

/* Without offsets, a mapping suggests a bias if it has the segment's length for some page size. */
static void try_by_size(struct bias_search *search, const struct mapping *mapping,
                        const struct segment *segment)
{
    const struct segment *next = next_segment(search->layout, segment);
    for (uint64_t page_size = SMALLEST_PAGE_SIZE; page_size <= search->mappings->page_size;
         page_size *= 2) {
        uint64_t start = round_down(segment->address, page_size);
        uint64_t end = start + (mapping->end - mapping->start);
        if (end == round_up(segment_end(segment), page_size) ||
            (next && end == round_down(next->address, page_size)))
            try_bias(search, mapping->start - start);
        if (page_size >= segment->alignment)
            break;
    }
}

/* In a non-PIE program, patchelf makes room by inserting whole pages at the start of the file and
 * mapping them below the rest. An unpatched copy still has the right addresses. */
static void try_as_before_patchelf(struct bias_search *search)
{
    const struct mapping *first =
        mappings_find(search->mappings, search->layout->segments[0].address);
    if (!first || !first->has_offset || first->offset == 0)
        return;
    const struct mapping *added = mappings_find(search->mappings, first->start - first->offset);
    if (added && added->is_file && mappings_share_file(added, first)) {
        search->shift = first->offset;
        try_bias(search, 0);
    }
}

bool load_bias_find(const struct layout *layout, const struct mappings *mappings,
                    const struct mapping *mapping, uint64_t *bias)
{
    if (layout->segment_count == 0 || layout->segment_count > SEGMENT_LIMIT)
        return false;
    struct bias_search search = {.layout = layout, .mappings = mappings, .mapping = mapping};
    const struct mapping *part = mapping;
    do {
        for (size_t i = 0; i < layout->segment_count; i++) {
            const struct segment *segment = &layout->segments[i];
            if (part->has_offset && segment->has_offset)
                try_by_offset(&search, part, segment);
            else if (segment->is_code && part->content != CONTENT_DATA)
                try_by_size(&search, part, segment);
        }
    } while ((part = mappings_previous_of_load(mappings, mapping, part)));
    if (search.best_score == 0 && layout->has_fixed_address)
        try_as_before_patchelf(&search);
    *bias = search.best_bias;
    return search.best_score > 0 && !search.is_tied;
}
