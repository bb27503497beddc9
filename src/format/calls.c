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

/* `code` is the section's first byte, and the call would end `length` bytes after that. */
ALWAYS_INLINE bool call_ends_after(const struct object *object, const struct section *section,
                                   const uint8_t *code, uint64_t length)
{
    struct call_end end = {code + length, section->address + length, object->big_endian,
                           &object->layout};
    uint8_t padded[LONGEST_CALL] = {0};
    if (length < LONGEST_CALL) {
        memcpy(padded + LONGEST_CALL - length, code, (size_t)length);
        end.next = padded + LONGEST_CALL;
    }
    return (end.address & (object->machine->instruction_alignment - 1U)) == 0 &&
           object->machine->follows_call(&end);
}

enum call_evidence object_find_call(struct object *object, struct section_offset last_byte)
{
    if (!last_byte.section || !last_byte.section->is_code)
        return CALL_ABSENT;
    if (object->format->find_call)
        return object->format->find_call(object, last_byte);
    struct cursor code = object_code_at(object, (struct section_offset){last_byte.section, 0});
    if (!object->machine->follows_call || last_byte.offset >= cursor_left(&code))
        return CALL_UNKNOWN;
    return call_ends_after(object, last_byte.section, code.at, last_byte.offset + 1) ? CALL_PRESENT
                                                                                     : CALL_ABSENT;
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
        if (call_ends_after(search->object, search->section, search->code.at, offset + 1))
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
    return is_complete;
}
