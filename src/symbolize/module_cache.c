#include "symbolize/module_cache.h"

#include "base/arena.h"
#include "base/bytes.h"
#include "base/c_string.h"
#include "base/compiler.h"
#include "base/image.h"
#include "base/layout.h"
#include "base/log.h"
#include "base/memory.h"
#include "base/vec.h"
#include "locate/binaries.h"
#include "locate/file_facts.h"
#include "locate/file_names.h"
#include "locate/file_tree.h"
#include "object/object.h"
#include "symbolize/module_internal.h"

#include <hashtab.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>
#include <sys/types.h>

enum { INITIAL_NAME_SLOTS = 7 };

/* A place for an open module. Slots are reused, and never freed. */
struct slot {
    struct module *module; /* NULL if the slot is free */
    uint64_t serial;       /* new for each module, and 0 if there is none */
    dev_t device;
    ino_t inode;
    uint64_t last_use;
    uint64_t footprint;
};

/* What came of a name: a problem, or a module for as long as the slot has this serial. */
struct known_name {
    const uint8_t *key;
    size_t key_size;
    const char *problem;
    struct slot *slot;
    uint64_t serial;
};

/* The module that the user chose. */
struct main_file {
    struct module *module; /* as first opened */
    struct slot *slot;     /* NULL once the file has been overwritten */
    const char *path, *build_id, *release;
    const char *stem, *real_stem; /* of the path, and of the file that it links to */
    bool is_kernel;
};

struct module_cache {
    struct module_options options;
    struct binary_finder *finder;
    struct main_file main;
    struct arena arena;

    VEC(struct slot *) slots;
    bool has_too_much_open;
    uint64_t clock, last_trim; /* The clock ticks at each use of a module. */

    struct htab *names; /* NULL if there is none */
    struct arena name_arena;
    size_t name_memory;
    byte_vec key;
};

struct module_cache *module_cache_create(const struct module_options *options,
                                         const char *const *search_directories,
                                         size_t search_directory_count)
{
    struct module_cache *cache = memory_zeroed(1, sizeof *cache);
    cache->options = *options;
    if (search_directory_count > 0)
        cache->options.search_tree =
            file_tree_create(search_directories, search_directory_count, &options->log);
    cache->finder = binary_finder_create(module_search_options(&cache->options));
    return cache;
}

static void forget_names(struct module_cache *cache)
{
    if (cache->names)
        htab_delete(cache->names);
    cache->names = NULL;
    arena_free(&cache->name_arena);
    cache->name_memory = 0;
}

static void close_slot(struct module_cache *cache, struct slot *slot)
{
    struct module *module = slot->module;
    *slot = (struct slot){0};
    if (slot == cache->main.slot)
        cache->main.slot = NULL;
    else
        module_close(module);
}

void module_cache_free(struct module_cache *cache)
{
    for (size_t i = 0; i < cache->slots.count; i++)
        close_slot(cache, cache->slots.items[i]);
    module_close(cache->main.module);
    forget_names(cache);
    binary_finder_free(cache->finder);
    file_tree_free(cache->options.search_tree);
    VEC_FREE(&cache->slots);
    VEC_FREE(&cache->key);
    arena_free(&cache->arena);
    free(cache);
}

/* Brings has_too_much_open up to date, and returns the first module to close for that. */
static struct slot *check_limits(struct module_cache *cache)
{
    struct slot *oldest = NULL;
    size_t count = 0;
    uint64_t total = 0;
    uint64_t largest = 0;
    for (size_t i = 0; i < cache->slots.count; i++) {
        struct slot *slot = cache->slots.items[i];
        if (!slot->module || slot == cache->main.slot)
            continue;
        if (slot->last_use > cache->last_trim)
            slot->footprint = module_footprint(slot->module);
        count++;
        total += slot->footprint;
        largest = MAX(largest, slot->footprint);
        if (!oldest || slot->last_use < oldest->last_use)
            oldest = slot;
    }
    cache->has_too_much_open =
        count > OPEN_MODULE_LIMIT || total - largest > OPEN_MODULE_MEMORY_LIMIT;
    return oldest;
}

/* Returns false if the module had to be closed. That happens only at its first use after a trim,
 * when the caller no longer holds it. */
static bool use_slot(struct module_cache *cache, struct slot *slot)
{
    if (slot->last_use <= cache->last_trim && module_overwritten_file(slot->module)) {
        close_slot(cache, slot);
        binary_finder_forget_contents(cache->finder);
        return false;
    }
    slot->last_use = ++cache->clock;
    return true;
}

static struct slot *unused_slot(struct module_cache *cache)
{
    for (size_t i = 0; i < cache->slots.count; i++)
        if (!cache->slots.items[i]->module)
            return cache->slots.items[i];
    return VEC_PUSH(&cache->slots) = ARENA_NEW(&cache->arena, struct slot);
}

static struct slot *add_slot(struct module_cache *cache, struct module *module)
{
    struct slot *slot = unused_slot(cache);
    uint64_t now = ++cache->clock;
    *slot = (struct slot){
        .module = module,
        .serial = now,
        .device = module_image(module)->device,
        .inode = module_image(module)->inode,
        .last_use = now,
    };
    check_limits(cache);
    return slot;
}

/* Takes over the object, and closes it if its file is open already. */
static struct slot *slot_for(struct module_cache *cache, struct object *object)
{
    const struct image *image = &object->image;
    for (size_t i = 0; i < cache->slots.count; i++) {
        struct slot *slot = cache->slots.items[i];
        if (slot->module && slot->device == image->device && slot->inode == image->inode &&
            use_slot(cache, slot)) {
            object_close(object);
            return slot;
        }
    }
    return add_slot(cache, module_adopt(object, &cache->options));
}

static struct module *open_main_module(struct module_cache *cache, const char *path,
                                       const char *build_id, struct error *error)
{
    const struct module_options *options = &cache->options;
    struct wanted_binary wanted = {.path = path};
    if (build_id) {
        wanted.build_id = to_lower_case(arena_copy_string(&cache->arena, build_id));
    } else if (path) {
        struct module *module = module_open(path, options, error);
        if (module || error->kind != ERROR_NO_FILE || !options->search_tree)
            return module;
    }
    struct object *object = binary_finder_find(cache->finder, &wanted, error);
    return object ? module_adopt(object, options) : NULL;
}

static bool is_kernel(const struct layout *layout, const char *stem)
{
    return !layout->is_relocatable &&
           (starts_with(stem, KERNEL_NAME) || layout_find_section(layout, ".init.text") ||
            layout_find_section(layout, "__ksymtab"));
}

/* This is put off until the first name is looked up, as most runs look up none. */
static void describe_main(struct main_file *chosen, struct arena *arena)
{
    const struct layout *layout = module_layout(chosen->module);
    chosen->path = module_path(chosen->module);
    char *resolved = realpath(chosen->path, NULL);
    const char *real_path = resolved ? resolved : chosen->path;
    chosen->stem = file_name_stem(chosen->path, arena);
    chosen->real_stem = file_name_stem(real_path, arena);
    chosen->release = file_name_kernel_release(real_path, arena);
    chosen->build_id = build_id_text(layout->build_id, layout->build_id_size, arena);
    chosen->is_kernel = is_kernel(layout, chosen->stem);
    free(resolved);
}

struct module *module_cache_open_main(struct module_cache *cache, const char *path,
                                      const char *build_id, struct error *error)
{
    struct module *module = open_main_module(cache, path, build_id, error);
    if (module)
        cache->main = (struct main_file){.module = module, .slot = add_slot(cache, module)};
    return module;
}

static const char *unless_empty(const char *text)
{
    return text && *text ? text : NULL;
}

static struct wanted_binary wanted_for(const struct main_file *chosen,
                                       const struct module_name *name, struct arena *arena)
{
    struct wanted_binary wanted = {
        .path = unless_empty(name->path),
        .local_path = unless_empty(name->local_path),
        .build_id = unless_empty(name->build_id),
        .release = unless_empty(name->kernel_release) ? name->kernel_release : chosen->release,
        .kernel_path = chosen->is_kernel ? chosen->path : NULL,
    };
    if (name->kind == MODULE_KERNEL) {
        wanted.kind = BINARY_KERNEL;
        wanted.path = KERNEL_NAME;
    } else if (name->kind == MODULE_KERNEL_MODULE) {
        wanted.kind = BINARY_KERNEL_MODULE;
        wanted.path = wanted.path ? arena_printf(arena, "%s.ko", wanted.path) : NULL;
    }
    return wanted;
}

static bool names_main(const struct main_file *chosen, const struct wanted_binary *wanted,
                       struct arena *arena)
{
    if (!chosen->module)
        return false;
    if (wanted->kind == BINARY_KERNEL)
        return chosen->is_kernel;
    if (!wanted->path)
        return !wanted->build_id;
    const char *stem = file_name_stem(wanted->path, arena);
    return strcmp(stem, chosen->stem) == 0 || strcmp(stem, chosen->real_stem) == 0;
}

/* The user chose this kernel, and a file can be misnamed, so it is still used. */
static void check_release(const struct module_cache *cache, const char *release)
{
    const struct main_file *chosen = &cache->main;
    if (chosen->release && strcmp(chosen->release, release) != 0)
        log_warning(&cache->options.log, "%s is named for kernel %s, but the log is from %s",
                    chosen->path, chosen->release, release);
}

static struct slot *find_slot(struct module_cache *cache, struct wanted_binary wanted,
                              struct arena *arena, struct error *error)
{
    struct main_file *chosen = &cache->main;
    bool is_named = names_main(chosen, &wanted, arena);
    bool fits = wanted.build_id ? chosen->build_id && strcmp(wanted.build_id, chosen->build_id) == 0
                                : is_named;
    if (chosen->slot && use_slot(cache, chosen->slot) && fits) {
        if (wanted.kind == BINARY_KERNEL && !wanted.build_id)
            check_release(cache, wanted.release);
        return chosen->slot;
    }
    if (is_named && chosen->slot)
        wanted.other_build = chosen->path;
    else if (is_named) /* It was overwritten, perhaps by the build that is wanted. */
        wanted = (struct wanted_binary){
            .path = chosen->path, .local_path = chosen->path, .build_id = wanted.build_id};
    struct object *object = binary_finder_find(cache->finder, &wanted, error);
    return object ? slot_for(cache, object) : NULL;
}

static void resolve_name(struct module_cache *cache, const struct module_name *name,
                         struct known_name *known)
{
    if (cache->main.module && !cache->main.path)
        describe_main(&cache->main, &cache->arena);
    struct arena arena = {0};
    struct error error;
    known->slot = find_slot(cache, wanted_for(&cache->main, name, &arena), &arena, &error);
    arena_free(&arena);
    if (known->slot) {
        known->serial = known->slot->serial;
    } else {
        known->problem = arena_copy_string(&cache->name_arena, error.message);
        cache->name_memory += strlen(known->problem);
    }
}

static hashval_t hash_name(const void *record)
{
    const struct known_name *name = record;
    return iterative_hash(name->key, name->key_size, 0);
}

static int same_name(const void *first, const void *second)
{
    const struct known_name *a = first;
    const struct known_name *b = second;
    return a->key_size == b->key_size && memcmp(a->key, b->key, a->key_size) == 0;
}

/* A key is the kind and each string with its terminator. An empty string is as good as none. */
static struct known_name make_key(struct module_cache *cache, const struct module_name *name)
{
    const char *parts[] = {name->path, name->build_id, name->kernel_release, name->local_path};
    cache->key.count = 0;
    VEC_PUSH(&cache->key) = (uint8_t)name->kind;
    for (size_t i = 0; i < COUNT_OF(parts); i++)
        bytes_put_string(&cache->key, parts[i] ? parts[i] : "");
    return (struct known_name){.key = cache->key.items, .key_size = cache->key.count};
}

static struct known_name *intern_name(struct module_cache *cache, const struct module_name *name)
{
    if (!cache->names)
        cache->names =
            htab_create_alloc(INITIAL_NAME_SLOTS, hash_name, same_name, NULL, memory_zeroed, free);
    struct known_name known = make_key(cache, name);
    void **place = htab_find_slot(cache->names, &known, INSERT);
    if (!*place) {
        known.key = VEC_COPY(&cache->key, &cache->name_arena);
        *place = arena_copy(&cache->name_arena, &known, 1, sizeof known);
        cache->name_memory += sizeof known + known.key_size;
    }
    return *place;
}

struct found_module module_cache_find(struct module_cache *cache, const struct module_name *name)
{
    struct known_name *known = intern_name(cache, name);
    bool is_open =
        known->slot && known->slot->serial == known->serial && use_slot(cache, known->slot);
    if (!is_open && !known->problem)
        resolve_name(cache, name, known);
    return (struct found_module){known->slot ? known->slot->module : NULL, known->problem};
}

bool module_cache_is_full(const struct module_cache *cache)
{
    return cache->has_too_much_open || cache->name_memory > MODULE_NAME_MEMORY_LIMIT;
}

void module_cache_trim(struct module_cache *cache)
{
    for (struct slot *oldest; (oldest = check_limits(cache)) && cache->has_too_much_open;)
        close_slot(cache, oldest);
    if (cache->name_memory > MODULE_NAME_MEMORY_LIMIT)
        forget_names(cache);
    cache->last_trim = cache->clock;
}
