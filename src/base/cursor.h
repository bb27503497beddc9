/* A bounds-checked reader. A read past the end returns 0 and is remembered in `failed`, so parsing
 * code reads straight on and checks once. */
#ifndef BASE_CURSOR_H
#define BASE_CURSOR_H

#include "base/compiler.h"

#include <endian.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

struct cursor {
    const uint8_t *start; /* offsets count from here */
    const uint8_t *at;
    const uint8_t *end;
    bool big_endian;
    bool failed;
};

ALWAYS_INLINE void cursor_fail(struct cursor *cursor)
{
    cursor->at = cursor->end;
    cursor->failed = true;
}

ALWAYS_INLINE size_t cursor_left(const struct cursor *cursor)
{
    return (size_t)(cursor->end - cursor->at);
}

ALWAYS_INLINE uint64_t cursor_offset(const struct cursor *cursor)
{
    return (uint64_t)(cursor->at - cursor->start);
}

/* For a pass over megabytes: the processor's own prefetching stops at the end of each page. A pass
 * that jumps asks for several cache lines at a time. */
ALWAYS_INLINE void cursor_prefetch(const struct cursor *cursor, size_t line_count)
{
    for (size_t line = 0; line < line_count; line++)
        /* NOLINTNEXTLINE(performance-no-int-to-ptr): a pointer may not be moved past the end. */
        __builtin_prefetch((const void *)((uintptr_t)cursor->at + 2048 + 64 * line));
}

/* Moves on by `size` bytes, if they are there. */
ALWAYS_INLINE bool cursor_skip(struct cursor *cursor, uint64_t size)
{
    if (__builtin_expect(size > cursor_left(cursor), 0)) {
        cursor_fail(cursor);
        return false;
    }
    cursor->at += size;
    return true;
}

ALWAYS_INLINE struct cursor cursor_make(const uint8_t *data, size_t size, uint64_t offset,
                                        bool big_endian)
{
    const uint8_t *start = data ? data : (const uint8_t *)"";
    struct cursor cursor = {start, start, start + size, big_endian, false};
    cursor_skip(&cursor, offset);
    return cursor;
}

/* Splits off the next `size` bytes as a cursor of their own. */
ALWAYS_INLINE struct cursor cursor_take(struct cursor *cursor, uint64_t size)
{
    struct cursor part = *cursor;
    if (cursor_skip(cursor, size))
        part.end = cursor->at;
    else
        cursor_fail(&part);
    return part;
}

ALWAYS_INLINE uint8_t cursor_u8(struct cursor *cursor)
{
    return cursor_skip(cursor, 1) ? cursor->at[-1] : 0;
}

/* Reads an unsigned integer of 1 to 8 bytes. */
ALWAYS_INLINE uint64_t cursor_uint(struct cursor *cursor, unsigned size)
{
    uint64_t word = 0;
    if (__builtin_expect(cursor_left(cursor) >= sizeof word, 1))
        memcpy(&word, cursor->at, sizeof word);
    else if (cursor_left(cursor) >= size)
        for (unsigned i = 0; i < size; i++)
            word |= htole64((uint64_t)cursor->at[i] << 8 * i);
    cursor_skip(cursor, size);
    unsigned unused = (64 - 8 * size) % 64;
    return cursor->big_endian ? be64toh(word) >> unused : le64toh(word) << unused >> unused;
}

ALWAYS_INLINE uint16_t cursor_u16(struct cursor *cursor)
{
    return (uint16_t)cursor_uint(cursor, 2);
}

ALWAYS_INLINE uint32_t cursor_u32(struct cursor *cursor)
{
    return (uint32_t)cursor_uint(cursor, 4);
}

ALWAYS_INLINE uint64_t cursor_u64(struct cursor *cursor)
{
    return cursor_uint(cursor, 8);
}

/* Reads the integer that lies `distance` bytes ahead, without moving. */
ALWAYS_INLINE uint64_t cursor_peek(struct cursor cursor, uint64_t distance, unsigned size)
{
    cursor_skip(&cursor, distance);
    return cursor_uint(&cursor, size);
}

/* Reads LEB128. Bits beyond the 64th are dropped. */
ALWAYS_INLINE uint64_t cursor_leb(struct cursor *cursor, bool is_signed)
{
    uint8_t byte = cursor_u8(cursor);
    uint64_t value = byte & 0x7f;
    unsigned shift = 7;
    while (__builtin_expect(byte & 0x80, 0)) {
        byte = cursor_u8(cursor);
        if (shift < 64) {
            value |= (uint64_t)(byte & 0x7f) << shift;
            shift += 7;
        }
    }
    if (is_signed && shift < 64)
        value -= (uint64_t)(byte >> 6) << shift;
    return value;
}

ALWAYS_INLINE uint64_t cursor_uleb(struct cursor *cursor)
{
    return cursor_leb(cursor, false);
}

ALWAYS_INLINE int64_t cursor_sleb(struct cursor *cursor)
{
    return (int64_t)cursor_leb(cursor, true);
}

/* Returns the string in place, or NULL if it has no terminator. */
ALWAYS_INLINE const char *cursor_string(struct cursor *cursor)
{
    const char *text = (const char *)cursor->at;
    return cursor_skip(cursor, strnlen(text, cursor_left(cursor)) + 1) ? text : NULL;
}

/* Takes a string literal's bytes, which may include zeros, if they come next. */
#define CURSOR_MATCH(cursor, literal) cursor_match((cursor), (literal), sizeof(literal) - 1)

ALWAYS_INLINE bool cursor_match(struct cursor *cursor, const char *bytes, size_t size)
{
    return cursor_left(cursor) >= size && memcmp(cursor->at, bytes, size) == 0 &&
           cursor_skip(cursor, size);
}

/* Returns a cursor for `size` bytes that start `offset` bytes ahead, with offsets that count from
 * there. It is marked as failed unless all those bytes exist. */
ALWAYS_INLINE struct cursor cursor_part(struct cursor cursor, uint64_t offset, uint64_t size)
{
    cursor_skip(&cursor, offset);
    struct cursor part = cursor_take(&cursor, size);
    part.start = part.at;
    return part;
}

/* Ends a string table at its last terminator, so that every offset in it starts a whole string. */
static inline struct cursor cursor_whole_strings(struct cursor table)
{
    const uint8_t *last = memrchr(table.at, '\0', cursor_left(&table));
    table.end = last ? last + 1 : table.at;
    return table;
}

/* Returns the string that starts `distance` bytes ahead, or NULL. */
ALWAYS_INLINE const char *cursor_string_at(struct cursor cursor, uint64_t distance)
{
    cursor_skip(&cursor, distance);
    return cursor_string(&cursor);
}

/* Takes a ULEB128 size, and then that many bytes. */
ALWAYS_INLINE struct cursor cursor_block(struct cursor *cursor)
{
    return cursor_take(cursor, cursor_uleb(cursor));
}

#endif
