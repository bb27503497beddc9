#include "modules/module.h"

#include "base/checksum.h"
#include "base/layout.h"
#include "base/log.h"
#include "base/memory.h"
#include "base/settings.h"
#include "cache/writer.h"
#include "symbols/kernel_release.h"

#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

static struct module *create_module(struct object_name name, struct resolver_context context,
                                    enum module_kind kind)
{
    struct module *module = memory_zeroed(1, sizeof *module);
    module->path = arena_copy_string(&module->arena, name.path);
    module->architecture = arena_copy_or_null(&module->arena, name.architecture);
    module->context = context;
    bool is_fixed = kind == MODULE_FIXED;
    stamps_init(&module->stamps, is_fixed ? NULL : context.search.pacer);
    module->stamps.may_check_seldom = is_fixed;
    module->context.search.stamps = is_fixed ? NULL : &module->stamps;
    return module;
}

/* Returns true if the cache gave the module its object. `opened` is the binary's image, or NULL. */
static bool try_cache(struct module *module, const struct image *opened)
{
    const struct settings *settings = module->context.search.settings;
    if (!settings->cache.is_enabled)
        return false;
    struct cache_entry *entry = ARENA_NEW(&module->arena, struct cache_entry);
    struct error error;
    if (cache_entry_locate(entry, (struct object_name){module->path, module->architecture},
                           &module->context.search, &module->arena, &error)) {
        module->entry = entry;
        module->object = cache_entry_use(entry, opened, &module->unread_binary);
    } else {
        log_failed_step(&settings->log, &error.problem, "cache: not used for '%s': ", module->path);
    }
    module->is_from_cache = module->object != NULL;
    return module->is_from_cache;
}

static struct module *finish_opening(struct module *module)
{
    module->image = module->is_from_cache ? &module->unread_binary : &module->object->image;
    stamps_add_open(&module->stamps, module->path, module->image, &module->object->layout);
    module->stamp = file_stamp(&module->image->status);
    if (module->architecture)
        module->stamp ^= checksum_crc64(module->architecture, strlen(module->architecture));
    module->summary = (struct binary_summary){
        .path = module->path,
        .conventions = module->object->layout.conventions,
        .modified = module->image->status.st_mtim,
        .is_from_report = module->context.search.guard != NULL,
    };
    return module;
}

struct module *module_adopt(struct object *object, struct resolver_context context,
                            enum module_kind kind)
{
    struct module *module =
        create_module((struct object_name){object->path, object_slice_name(object)}, context, kind);
    if (!object->has_answers && try_cache(module, &object->image))
        object_close(object);
    else
        module->object = object;
    return finish_opening(module);
}

struct module *module_open(struct object_name name, struct resolver_context context,
                           enum module_kind kind, struct error *error)
{
    struct module *module = create_module(name, context, kind);
    if (try_cache(module, NULL))
        return finish_opening(module);
    const struct settings *settings = context.search.settings;
    struct object_choice choice = {settings->target, name.architecture,
                                   .default_architecture = settings->default_architecture};
    struct object *object = object_open(name.path, &choice, &settings->log, error);
    if (object && object->is_slice == (name.architecture != NULL)) {
        module->object = object;
        return finish_opening(module);
    }
    /* The cache keys a slice by path and architecture, and any other file by path alone. The key
     * tried above was the wrong kind for this file, so module_adopt tries the cache again. */
    module_close(module);
    return object ? module_adopt(object, context, kind) : NULL;
}

void module_close(struct module *module)
{
    if (!module)
        return;
    demangle_cache_free(module->demangled);
    resolver_close(module->resolver);
    object_close(module->object);
    object_close(module->binary);
    resolver_close(module->abandoned_resolver);
    object_close(module->abandoned_object);
    image_close(&module->unread_binary);
    stamps_clear(&module->stamps);
    arena_free(&module->arena);
    free(module);
}

void module_open_resolver(struct module *module)
{
    module->resolver = resolver_open(module->object, &module->context, &module->stamps);
    /* Start the cache writer before the first answer, as a client may time out and kill us. */
    if (module->entry && !module->object->has_answers)
        cache_request_writer(module->entry, resolver_info(module->resolver)->size);
}

void module_leave_cache(struct module *module)
{
    module->is_from_cache = false;
    struct object *binary = cache_entry_abandon(module->entry, module->object, module->image);
    if (!binary)
        return;
    module->abandoned_object = module->object;
    module->abandoned_resolver = module->resolver;
    module->object = binary;
    module_open_resolver(module);
}

struct object *module_binary(struct module *module)
{
    if (module->is_from_cache && !module->binary)
        module->binary = cache_entry_open_binary(module->entry, module->object, module->image);
    return module->is_from_cache ? module->binary : module->object;
}

const char *module_kernel_release(struct module *module)
{
    if (!module->has_read_release)
        module->kernel_release =
            kernel_release_read(module->object, module_symbols(module), &module->arena);
    module->has_read_release = true;
    return module->kernel_release;
}

void module_verify(struct module *module)
{
    if (module->is_from_cache && !cache_entry_is_intact(module->object))
        module_leave_cache(module);
}

enum file_change module_check(struct module *module)
{
    /* A fixed module need not watch its entry in the cache, as truncation ends the run at once. */
    module->is_overwritten |= module->is_from_cache && module->context.search.stamps &&
                              image_head_has_changed(&module->object->image);
    enum file_change change = stamps_check(&module->stamps, module->stamps.urgency);
    module->is_overwritten |= change == FILE_OVERWRITTEN;
    return module->is_overwritten ? FILE_OVERWRITTEN : change;
}

const char *module_overwritten_path(const struct module *module)
{
    return module->stamps.change == FILE_OVERWRITTEN ? stamps_changed_subject(&module->stamps)
                                                     : module->path;
}

static void add_image(struct footprint *footprint, const struct image *image)
{
    if (image->reserved)
        footprint->allocated += image->size;
    else
        footprint->address_space += image->size;
}

struct footprint module_footprint(struct module *module)
{
    enum { LEAST_MEMORY = 128 << 10, DWARF_BYTES_PER_TABLE_BYTE = 3, ARENA_SLACK = 16 << 20 };
    const struct debug_info *info = resolver_info(module_resolver(module));
    struct footprint footprint = {.allocated = LEAST_MEMORY + info->copied_size +
                                               info->size / DWARF_BYTES_PER_TABLE_BYTE};
    add_image(&footprint, &module->object->image);
    add_image(&footprint, &module->unread_binary);
    if (info->separate.object)
        add_image(&footprint, &info->separate.object->image);
    if (info->supplement.object)
        add_image(&footprint, &info->supplement.object->image);
    /* Arenas reserve more than they use. */
    footprint.address_space += footprint.allocated + MIN(info->size, ARENA_SLACK);
    return footprint;
}

bool module_is_cheap(struct module *module)
{
    const struct debug_info *info = resolver_info(module_resolver(module));
    return module->image->is_on_heap && module->stamps.items.count == 1 &&
           !debug_info_is_damaged(info);
}

void module_expect_names(struct module *module, size_t answer_count)
{
    enum { NAMES_PER_ANSWER = 2 };
    if (!module->demangled)
        module->demangled = demangle_cache_create(module->object->leading_char,
                                                  module->context.search.settings->demangler);
    demangle_cache_expect(module->demangled, NAMES_PER_ANSWER * answer_count);
}
