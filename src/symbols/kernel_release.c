#include "symbols/kernel_release.h"

#include "base/c_string.h"
#include "base/cursor.h"
#include "base/layout.h"
#include "format/symbol.h"

#include <string.h>

enum { LONGEST_RELEASE = 64 }; /* as in struct utsname */

/* Takes a string, and returns the word after `prefix` if the string starts with that. */
static const char *take_release(struct cursor *text, const char *prefix, struct arena *arena)
{
    const char *string = cursor_string(text);
    size_t length = string && take_prefix(&string, prefix) ? strcspn(string, " \n") : 0;
    return length > 0 && length <= LONGEST_RELEASE ? arena_copy_text(arena, string, length) : NULL;
}

static const char *read_vermagic(struct object *module, struct arena *arena)
{
    struct cursor text = object_read_section(module, ".modinfo");
    const char *release = NULL;
    while (!release && !text.failed && cursor_left(&text) > 0)
        release = take_release(&text, "vermagic=", arena);
    return release;
}

static const char *read_banner(struct object *kernel, struct symbols *symbols, struct arena *arena)
{
    struct symbol_choice choice;
    if (!symbols_choose(symbols, &(struct symbol_query){.name = "linux_banner"}, &choice) ||
        !choice.symbols->section)
        return NULL;
    struct cursor text = object_bytes_at(
        kernel, (struct section_offset){choice.symbols->section, choice.symbols->value});
    return take_release(&text, "Linux version ", arena);
}

const char *kernel_release_read(struct object *object, struct symbols *symbols, struct arena *arena)
{
    if (object->has_answers)
        return object->kernel_release;
    return object->layout.is_relocatable ? read_vermagic(object, arena)
                                         : read_banner(object, symbols, arena);
}
