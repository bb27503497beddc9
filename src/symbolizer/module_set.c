#include "symbolizer/module_set.h"

#include "base/arena.h"
#include "base/bytes.h"
#include "base/c_string.h"
#include "base/compiler.h"
#include "base/image.h"
#include "base/layout.h"
#include "base/log.h"
#include "base/memory.h"
#include "base/vec.h"
#include "dwarf/scratch.h"
#include "format/object.h"
#include "locate/binaries.h"
#include "locate/file_names.h"
#include "locate/file_tree.h"
#include "source/debug_info.h"
#include "symbolizer/symbolizer.h"

#include <hashtab.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

enum { INITIAL_NAME_SLOTS = 7 };

/* Room for an open module. Slots are reused, and never freed. */
struct slot {
    struct module *module; /* NULL if the slot is free */
    uint64_t serial;       /* new for each module, and 0 if there is none */

    uint64_t last_use;
    uint64_t footprint;
};

/* What came of a name: a problem, or a module for as long as the slot has this serial. */
struct known_name {
    const uint8_t *key;
    size_t key_size;
    const struct problem *problem;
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

struct module_set {
    struct resolver_context context;
    struct scratch_pool scratch;
    struct binary_finder *finder;
    struct main_file main;
    struct arena arena;

    VEC(struct slot *) slots;
    bool has_too_much_open;
    uint64_t clock, last_trim; /* The clock ticks at each use of a module. */

    struct htab *names;        /* NULL if there is none */
    struct known_name *latest; /* The next name is likely to be the same. */
    struct arena name_arena;
    size_t name_memory;
    byte_vec key;
};

struct module_set *module_set_create(const struct settings *settings)
{
    struct module_set *set = memory_zeroed(1, sizeof *set);
    set->context.scratch = &set->scratch;
    set->context.search.settings = settings;
    if (settings->search_directories.count > 0)
        set->context.search.tree = file_tree_create(
            settings->search_directories.items, settings->search_directories.count, &settings->log);
    set->finder = binary_finder_create(set->context.search);
    return set;
}

static void forget_names(struct module_set *set)
{
    if (set->names)
        htab_delete(set->names);
    set->names = NULL;
    set->latest = NULL;
    arena_free(&set->name_arena);
    set->name_memory = 0;
}

static void close_slot(struct module_set *set, struct slot *slot)
{
    struct module *module = slot->module;
    *slot = (struct slot){0};
    if (slot == set->main.slot)
        set->main.slot = NULL;
    else
        module_close(module);
}

void module_set_free(struct module_set *set)
{
    for (size_t i = 0; i < set->slots.count; i++)
        close_slot(set, set->slots.items[i]);
    module_close(set->main.module);
    forget_names(set);
    binary_finder_free(set->finder);
    file_tree_free(set->context.search.tree);
    scratch_pool_free(&set->scratch);
    VEC_FREE(&set->slots);
    VEC_FREE(&set->key);
    arena_free(&set->arena);
    free(set);
}

/* Brings has_too_much_open up to date, and returns the first module to close for that. */
static struct slot *check_limits(struct module_set *set)
{
    struct slot *oldest = NULL;
    size_t count = 0;
    uint64_t total = 0;
    uint64_t largest = 0;
    for (size_t i = 0; i < set->slots.count; i++) {
        struct slot *slot = set->slots.items[i];
        if (!slot->module || slot == set->main.slot)
            continue;
        if (slot->last_use > set->last_trim)
            slot->footprint = module_footprint(slot->module);
        count++;
        total += slot->footprint;
        largest = MAX(largest, slot->footprint);
        if (!oldest || slot->last_use < oldest->last_use)
            oldest = slot;
    }
    set->has_too_much_open =
        count > OPEN_MODULE_LIMIT || total - largest > OPEN_MODULE_MEMORY_LIMIT;
    return oldest;
}

/* Returns false if the module had to be closed. That happens only at its first use after a trim,
 * when the caller no longer holds it. */
static bool use_slot(struct module_set *set, struct slot *slot)
{
    if (slot->last_use <= set->last_trim && watched_files_find_overwritten(&slot->module->files)) {
        close_slot(set, slot);
        binary_finder_forget_contents(set->finder);
        return false;
    }
    slot->last_use = ++set->clock;
    return true;
}

static struct slot *unused_slot(struct module_set *set)
{
    for (size_t i = 0; i < set->slots.count; i++)
        if (!set->slots.items[i]->module)
            return set->slots.items[i];
    return VEC_PUSH(&set->slots) = ARENA_NEW(&set->arena, struct slot);
}

static struct slot *add_slot(struct module_set *set, struct module *module)
{
    struct slot *slot = unused_slot(set);
    uint64_t now = ++set->clock;
    *slot = (struct slot){
        .module = module,
        .serial = now,

        .last_use = now,
    };
    check_limits(set);
    return slot;
}

/* Takes over the object, and closes it if its file is open already. */
static struct slot *slot_for(struct module_set *set, struct object *object)
{
    for (size_t i = 0; i < set->slots.count; i++) {
        struct slot *slot = set->slots.items[i];
        if (slot->module && images_are_same_file(slot->module->image, &object->image) &&
            use_slot(set, slot)) {
            object_close(object);
            return slot;
        }
    }
    return add_slot(set, module_adopt(object, &set->context));
}

static struct module *open_main_module(struct module_set *set, const char *path,
                                       const char *build_id, struct error *error)
{
    struct wanted_binary wanted = {.path = path};
    if (build_id) {
        wanted.build_id = to_lower_case(arena_copy_string(&set->arena, build_id));
    } else if (path) {
        struct module *module = module_open(path, &set->context, error);
        if (module || !set->context.search.tree ||
            (error->problem.code != PROBLEM_NO_SUCH_FILE &&
             error->problem.code != PROBLEM_CANNOT_STAT))
            return module;
    }
    struct object *object = binary_finder_find(set->finder, &wanted, error);
    return object ? module_adopt(object, &set->context) : NULL;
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

struct module *module_set_open_main(struct module_set *set, const char *path, const char *build_id,
                                    struct error *error)
{
    struct module *module = open_main_module(set, path, build_id, error);
    if (module)
        set->main = (struct main_file){.module = module, .slot = add_slot(set, module)};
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
    if (name->owner == OWNER_KERNEL) {
        wanted.kind = BINARY_KERNEL;
        wanted.path = KERNEL_NAME;
    } else if (name->owner == OWNER_KERNEL_MODULE) {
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
static void check_release(const struct module_set *set, const char *release)
{
    const struct main_file *chosen = &set->main;
    if (chosen->release && strcmp(chosen->release, release) != 0)
        log_warning(&set->context.search.settings->log, PROBLEM_KERNEL_MISNAMED,
                    .subject = chosen->path, .other = chosen->release, .detail = release);
}

static struct slot *find_slot(struct module_set *set, struct wanted_binary wanted,
                              struct arena *arena, struct error *error)
{
    struct main_file *chosen = &set->main;
    bool is_named = names_main(chosen, &wanted, arena);
    bool fits = wanted.build_id ? chosen->build_id && strcmp(wanted.build_id, chosen->build_id) == 0
                                : is_named;
    if (chosen->slot && use_slot(set, chosen->slot) && fits) {
        if (wanted.kind == BINARY_KERNEL && !wanted.build_id)
            check_release(set, wanted.release);
        return chosen->slot;
    }
    if (is_named && chosen->slot)
        wanted.other_build = chosen->path;
    else if (is_named) /* It was overwritten, perhaps by the build that is wanted. */
        wanted = (struct wanted_binary){
            .path = chosen->path, .local_path = chosen->path, .build_id = wanted.build_id};
    struct object *object = binary_finder_find(set->finder, &wanted, error);
    return object ? slot_for(set, object) : NULL;
}

static void resolve_name(struct module_set *set, const struct module_name *name,
                         struct known_name *known)
{
    if (set->main.module && !set->main.path)
        describe_main(&set->main, &set->arena);
    struct arena arena = {0};
    struct error error;
    known->slot = find_slot(set, wanted_for(&set->main, name, &arena), &arena, &error);
    arena_free(&arena);
    if (known->slot) {
        known->serial = known->slot->serial;
    } else {
        known->problem = problem_copy(&error.problem, &set->name_arena);
        set->name_memory += problem_size(known->problem);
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

/* A key is the owner and each string with its terminator. An empty string is as good as none. */
static struct known_name make_key(struct module_set *set, const struct module_name *name)
{
    const char *parts[] = {name->path, name->build_id, name->kernel_release, name->local_path};
    set->key.count = 0;
    VEC_PUSH(&set->key) = (uint8_t)name->owner;
    for (size_t i = 0; i < COUNT_OF(parts); i++)
        bytes_put_string(&set->key, parts[i] ? parts[i] : "");
    return (struct known_name){.key = set->key.items, .key_size = set->key.count};
}

static struct known_name *intern_name(struct module_set *set, const struct module_name *name)
{
    if (!set->names)
        set->names =
            htab_create_alloc(INITIAL_NAME_SLOTS, hash_name, same_name, NULL, memory_zeroed, free);
    struct known_name known = make_key(set, name);
    if (set->latest && same_name(set->latest, &known))
        return set->latest;
    void **entry = htab_find_slot(set->names, &known, INSERT);
    if (!*entry) {
        known.key = VEC_COPY(&set->key, &set->name_arena);
        *entry = arena_copy(&set->name_arena, &known, 1, sizeof known);
        set->name_memory += sizeof known + known.key_size;
    }
    return set->latest = *entry;
}

struct found_module module_set_find(struct module_set *set, const struct module_name *name)
{
    struct known_name *known = intern_name(set, name);
    bool is_open =
        known->slot && known->slot->serial == known->serial && use_slot(set, known->slot);
    bool is_new = !is_open && !known->problem;
    if (is_new)
        resolve_name(set, name, known);
    return (struct found_module){known->slot ? known->slot->module : NULL, known->problem,
                                 is_new && known->problem};
}

bool module_set_is_full(const struct module_set *set)
{
    return set->has_too_much_open || set->name_memory > MODULE_NAME_MEMORY_LIMIT;
}

void module_set_trim(struct module_set *set)
{
    if (set->clock == set->last_trim && !module_set_is_full(set))
        return;
    for (struct slot *oldest; (oldest = check_limits(set)) && set->has_too_much_open;)
        close_slot(set, oldest);
    if (set->name_memory > MODULE_NAME_MEMORY_LIMIT)
        forget_names(set);
    set->last_trim = set->clock;
}
