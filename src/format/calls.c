/* Finds where a file's calls end, to distinguish return addresses from other addresses. */
#include "base/answer.h"
#include "base/compiler.h"
#include "base/cursor.h"
#include "base/layout.h"
#include "base/memory.h"
#include "base/sort.h"
#include "base/threads.h"
#include "base/vec.h"
#include "format/format.h"
#include "format/object.h"
#include "machine/machine.h"

#include <stdbool.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

enum { BYTES_PER_TASK = 1 << 20 };

bool object_knows_calls(struct object *object)
{
    const struct format *format = object->format;
    if (format->lists_all_calls)
        return format->lists_all_calls(object);
    for (size_t i = 0; object->machine->follows_call && i < object->layout.section_count; i++) {
        struct cursor code =
            object_code_at(object, (struct section_offset){&object->layout.sections[i], 0});
        if (cursor_left(&code) > 0)
            return true;
    }
    return false;
}

/* `code` is at `address`, and the call would end `length` bytes after that. */
ALWAYS_INLINE bool call_ends_after(const struct object *object, uint64_t address,
                                   const uint8_t *code, uint64_t length)
{
    struct call_end end = {code + length, address + length, object->big_endian, &object->layout};
    uint8_t padded[LONGEST_CALL] = {0};
    if (length < LONGEST_CALL) {
        memcpy(padded + LONGEST_CALL - length, code, (size_t)length);
        end.next = padded + LONGEST_CALL;
    }
    return (end.address & (object->machine->instruction_alignment - 1U)) == 0 &&
           object->machine->follows_call(&end);
}

/* Linux's alternatives: code that replaces other code at boot, depending on the processor. */

/* An entry of .altinstructions starts with two relative addresses: of the code to patch, and of its
 * replacement. The rest has changed between releases, and the file does not say which it has. */
static const struct alternative_shape {
    uint8_t size, replacement_size_at;
} alternative_shapes[] = {{12, 11}, {13, 11}, {14, 13}};

/* Reads a relative address. Returns no position unless it leads to code. */
static struct section_offset take_code_position(const struct layout *layout,
                                                const struct section *section, struct cursor *rest)
{
    uint64_t address = section->address + section->size - cursor_left(rest);
    address += (uint64_t)(int32_t)cursor_u32(rest);
    struct section_offset code = layout_next_position(layout, address & layout->address_mask, NULL);
    return code.section && code.section->is_code ? code : (struct section_offset){0};
}

/* Returns false if the entries do not have this shape. */
static bool read_alternatives(struct object *object, const struct section *section,
                              struct alternative_shape shape, address_vec *calls)
{
    size_t budget = object->image.size; /* Replacements can overlap. */
    struct cursor rest = object_bytes_at(object, (struct section_offset){section, 0});
    while (cursor_left(&rest) >= shape.size) {
        size_t size = (size_t)cursor_peek(rest, shape.replacement_size_at, 1);
        struct section_offset site = take_code_position(&object->layout, section, &rest);
        struct section_offset replacement = take_code_position(&object->layout, section, &rest);
        cursor_skip(&rest, shape.size - 2 * sizeof(int32_t));
        if (size == 0)
            continue;
        struct cursor room = object_code_at(object, site);
        struct cursor code = object_code_at(object, replacement);
        if (!site.section || !replacement.section ||
            size > MIN(budget, MIN(cursor_left(&room), cursor_left(&code))))
            return false;
        budget -= size;
        for (size_t i = 0; i < size; i++)
            if (call_ends_after(object, position_address(replacement), code.at, i + 1))
                VEC_PUSH(calls) = position_flat_address(site) + i;
    }
    return cursor_left(&rest) == 0;
}

/* Returns the flat address of the last byte of each call that an alternative puts in, in order. */
static const address_vec *patched_calls(struct object *object)
{
    address_vec *calls = &object->patched_calls;
    if (object->has_read_alternatives || object->layout.is_relocatable ||
        !object->machine->follows_call)
        return calls;
    object->has_read_alternatives = true;
    const struct section *section = layout_find_section(&object->layout, ".altinstructions");
    for (size_t i = 0; section && i < COUNT_OF(alternative_shapes) &&
                       !read_alternatives(object, section, alternative_shapes[i], calls);
         i++)
        calls->count = 0;
    VEC_SORT(calls, true);
    return calls;
}

static bool has_patched_call(struct object *object, struct section_offset last_byte)
{
    const address_vec *calls = patched_calls(object);
    uint64_t key = position_flat_address(last_byte);
    size_t count = count_up_to(calls->items, calls->count, key);
    return count > 0 && calls->items[count - 1] == key;
}

/* All calls */

enum call_evidence object_find_call(struct object *object, struct section_offset last_byte)
{
    if (!last_byte.section || !last_byte.section->is_code)
        return CALL_ABSENT;
    if (object->format->find_call)
        return object->format->find_call(object, last_byte);
    struct cursor code = object_code_at(object, (struct section_offset){last_byte.section, 0});
    if (!object->machine->follows_call || last_byte.offset >= cursor_left(&code))
        return CALL_UNKNOWN;
    bool has_call =
        call_ends_after(object, last_byte.section->address, code.at, last_byte.offset + 1) ||
        has_patched_call(object, last_byte);
    return has_call ? CALL_PRESENT : CALL_ABSENT;
}

struct call_search {
    const struct object *object;
    const struct section *section;
    struct cursor code;
    address_vec *found; /* for each task */
};

static void search_part(void *context, size_t task, size_t worker)
{
    (void)worker;
    const struct call_search *search = context;
    address_vec found = {0};
    size_t end = MIN((task + 1) * BYTES_PER_TASK, cursor_left(&search->code));
    for (size_t offset = task * BYTES_PER_TASK; offset < end; offset++)
        if (call_ends_after(search->object, search->section->address, search->code.at, offset + 1))
            VEC_PUSH(&found) = search->section->flat_address + offset;
    search->found[task] = found;
}

static void list_section(const struct object *object, const struct section *section,
                         struct cursor code, address_vec *calls)
{
    size_t task_count = howmany(cursor_left(&code), BYTES_PER_TASK);
    address_vec *found = memory_zeroed(task_count, sizeof *found);
    parallel_for(task_count, task_count > 1, search_part,
                 &(struct call_search){object, section, code, found});
    for (size_t task = 0; task < task_count; task++) {
        for (size_t i = 0; i < found[task].count; i++)
            VEC_PUSH(calls) = found[task].items[i];
        VEC_FREE(&found[task]);
    }
    free(found);
}

bool object_list_calls(struct object *object, address_vec *calls)
{
    bool is_complete = true;
    size_t budget = object->image.size; /* Sections can overlap. */
    for (size_t i = 0; i < object->layout.section_count; i++) {
        const struct section *section = &object->layout.sections[i];
        if (!section->is_allocated || !section->is_code || section->size == 0)
            continue;
        struct cursor code = object_code_at(object, (struct section_offset){section, 0});
        if (!object->machine->follows_call || cursor_left(&code) == 0 ||
            cursor_left(&code) > budget) {
            is_complete = false;
            continue;
        }
        budget -= cursor_left(&code);
        list_section(object, section, code, calls);
    }
    const address_vec *patched = patched_calls(object);
    for (size_t i = 0; i < patched->count; i++)
        VEC_PUSH(calls) = patched->items[i];
    if (patched->count > 0)
        VEC_SORT(calls, true);
    return is_complete;
}
