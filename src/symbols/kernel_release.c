#include "symbols/kernel_release.h"

#include "base/c_string.h"
#include "base/cursor.h"
#include "base/layout.h"
#include "format/symbol.h"

#include <string.h>

enum { LONGEST_RELEASE = 64 }; /* as in struct utsname */

/* Returns the word after `prefix`, if the string starts with that. */
static const char *release_in(const char *string, const char *prefix, struct arena *arena)
{
    size_t length = string && take_prefix(&string, prefix) ? strcspn(string, " \n") : 0;
    return length > 0 && length <= LONGEST_RELEASE ? arena_copy_text(arena, string, length) : NULL;
}

/* Returns the release in a module's vermagic, or NULL for an out-of-tree module with modversions.
 * Those can be loaded on other releases, and in practice are, as with RHEL's weak updates. */
static const char *read_vermagic(struct object *module, struct arena *arena)
{
    struct cursor text = object_read_section(module, ".modinfo");
    const char *vermagic = NULL;
    bool is_in_tree = false;
    for (const char *field; cursor_left(&text) > 0 && (field = cursor_string(&text));) {
        vermagic = starts_with(field, "vermagic=") ? field : vermagic;
        is_in_tree |= strcmp(field, "intree=Y") == 0;
    }
    return vermagic && (is_in_tree || !strstr(vermagic, " modversions"))
               ? release_in(vermagic, "vermagic=", arena)
               : NULL;
}

static const char *read_banner(struct object *kernel, struct symbols *symbols, struct arena *arena)
{
    struct symbol_choice choice;
    if (!symbols_choose(symbols, &(struct symbol_query){.name = "linux_banner"}, &choice) ||
        !choice.symbols->section)
        return NULL;
    struct cursor text = object_bytes_at(
        kernel, (struct section_offset){choice.symbols->section, choice.symbols->value});
    return release_in(cursor_string(&text), "Linux version ", arena);
}

const char *kernel_release_read(struct object *object, struct symbols *symbols, struct arena *arena)
{
    if (object->has_answers)
        return object->kernel_release;
    return object->layout.is_relocatable ? read_vermagic(object, arena)
                                         : read_banner(object, symbols, arena);
}
