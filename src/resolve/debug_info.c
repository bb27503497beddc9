#include "resolve/debug_info.h"

#include "base/blob.h"
#include "base/compiler.h"
#include "base/image.h"
#include "base/layout.h"
#include "base/log.h"
#include "dwarf/address.h"
#include "object/contents.h"

#include <stddef.h>
#include <stdint.h>

static enum address_rule address_rule_of(const struct object *object)
{
    if (object->layout.address_mask == UINT32_MAX)
        return ADDRESSES_NARROWED;
    return object->machine->sign_extends_addresses ? ADDRESSES_WIDENED : ADDRESSES_AS_STORED;
}

void debug_info_load(struct debug_info *info, struct dwarf_file *file, struct object *object,
                     bool is_split)
{
    dwarf_file_init(file, &info->arenas, &object->damage, object->big_endian, is_split);
    file->address_rule = address_rule_of(info->object);
    for (enum dwarf_section_id id = 0; id < DEBUG_SECTION_COUNT; id++) {
        const char *name = dwarf_section_name(file, id);
        struct blob *blob = name ? contents_load(object, name) : NULL;
        if (blob)
            file->sections[id] = blob;
    }
}

/* Other formats have their own ways with DWARF, which BFD knows. */
static bool is_readable_format(const struct layout *layout)
{
    return layout->is_elf || (layout->is_coff && !layout->is_relocatable);
}

/* Stabs, DWARF 1 and ECOFF tables inside ELF. */
static bool has_older_format(const struct object *object)
{
    return contents_exist(object, ".stab") || contents_exist(object, ".debug") ||
           contents_exist(object, ".mdebug");
}

static struct object *find_dwarf_object(struct debug_info *info)
{
    struct object *object = info->object;
    if (!is_readable_format(&object->layout))
        return NULL;
    if (contents_exist(object, ".debug_info")) {
        log_detail(info->search->log, "debug information: using the DWARF in '%s'", object->path);
        return object;
    }
    info->separate = debug_files_find_separate(object, info->search);
    if (info->separate.object && info->separate.object->index) {
        info->saved = info->separate.object;
        return NULL;
    }
    if (info->separate.object)
        object_share_layout(object, info->separate.object);
    return info->separate.object;
}

void debug_info_open(struct debug_info *info, struct object *object,
                     const struct search_options *search)
{
    *info = (struct debug_info){.object = object, .search = search};
    if (object->index) {
        log_detail(search->log, "debug information: using the saved index '%s'", object->path);
        info->saved = object;
        return;
    }
    info->dwarf_object = find_dwarf_object(info);
    info->is_kernel_module = object->layout.is_relocatable && contents_exist(object, ".modinfo");
    info->has_other_format = !object->layout.is_elf ||
                             has_older_format(info->dwarf_object ? info->dwarf_object : object);
    if (!info->dwarf_object)
        return;

    debug_info_load(info, &info->dwarf, info->dwarf_object, false);
    info->supplement = debug_files_find_supplement(info->dwarf_object, search);
    if (info->supplement.object) {
        debug_info_load(info, &info->supplement_dwarf, info->supplement.object, false);
        info->dwarf.supplement = &info->supplement_dwarf;
    }
}

void debug_info_close(struct debug_info *info)
{
    if (info->supplement.object)
        dwarf_file_destroy(&info->supplement_dwarf);
    if (info->dwarf_object)
        dwarf_file_destroy(&info->dwarf);
    object_close(info->supplement.object);
    object_close(info->separate.object);
    arena_pool_free(&info->arenas);
}

bool debug_info_is_damaged(const struct debug_info *info)
{
    return info->object->damage.found || (info->dwarf_object && info->dwarf_object->damage.found) ||
           (info->supplement.object && info->supplement.object->damage.found);
}

const char *debug_info_overwritten_file(const struct debug_info *info)
{
    const struct object *files[] = {info->separate.object, info->supplement.object, info->package};
    for (size_t i = 0; i < COUNT_OF(files); i++)
        if (files[i] && image_was_overwritten(&files[i]->image, files[i]->path))
            return files[i]->path;
    return NULL;
}
