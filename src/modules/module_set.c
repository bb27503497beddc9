#include "modules/module_set.h"

#include "base/arena.h"
#include "base/bytes.h"
#include "base/c_string.h"
#include "base/compiler.h"
#include "base/hash.h"
#include "base/layout.h"
#include "base/log.h"
#include "base/memory.h"
#include "base/vec.h"
#include "changes/probes.h"
#include "changes/stamps.h"
#include "debug_files/apple.h"
#include "dwarf/scratch.h"
#include "format/object.h"
#include "modules/binaries.h"
#include "modules/module_pool.h"
#include "search/file_names.h"
#include "search/guard.h"
#include "source/debug_info.h"

#include <hashtab.h>
#include <stdlib.h>
#include <string.h>

enum { INITIAL_NAME_SLOTS = 7 };

/* The cached result for a name: a problem, or a module while its slot has this serial. */
struct known_name {
    const uint8_t *key;
    size_t key_size;
    const struct problem *problem;
    struct module_slot *slot;
    uint64_t serial;
    struct build_rank rank;
    struct stamps stamps; /* of its search */
};

/* The module that the user chose. */
struct main_file {
    const char *given_path, *given_id;
    enum module_kind kind;
    struct known_name known;
    struct error *failure; /* NULL until one has to be kept */

    /* Of the latest module. describe_main fills them in on demand, as most runs look up no name. */
    const char *path, *build_id, *release;
    const char *stem, *real_stem; /* of the path, and of the file that it links to */
    const char *library_name;     /* or NULL */
    bool is_kernel, is_described;
    struct arena arena;
};

struct module_set {
    struct search_options search;
    struct scratch_pool scratch;
    struct binary_finder *finder;
    struct module_pool pool;
    struct main_file main;

    bool is_full; /* No further module fits in this pass. */

    struct htab *names;        /* NULL if there is none */
    struct known_name *latest; /* The next name is likely to be the same. */
    struct arena name_arena;
    size_t name_memory;
    byte_vec key;
};

struct module_set *module_set_create(struct search_options search)
{
    struct module_set *set = memory_zeroed(1, sizeof *set);
    set->search = search;
    set->finder = binary_finder_create(search);
    return set;
}

static void forget_outcome(void *name)
{
    struct known_name *known = name;
    stamps_clear(&known->stamps);
    *known = (struct known_name){.key = known->key, .key_size = known->key_size};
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

void module_set_free(struct module_set *set)
{
    module_pool_free(&set->pool);
    forget_names(set);
    forget_outcome(&set->main.known);
    free(set->main.failure);
    arena_free(&set->main.arena);
    binary_finder_free(set->finder);
    scratch_pool_free(&set->scratch);
    VEC_FREE(&set->key);
    free(set);
}

/* Returns false if the module had to be closed. That happens only at its first use in a pass, when
 * the caller no longer holds it. */
static bool use_slot(struct module_set *set, struct module_slot *slot)
{
    bool is_fixed = slot->is_pinned && set->main.kind == MODULE_FIXED;
    if (slot->last_pass != set->pool.pass && !is_fixed &&
        module_check(slot->module) != FILE_UNCHANGED) {
        module_pool_close(&set->pool, slot);
        return false;
    }
    slot->last_pass = set->pool.pass;
    return true;
}

static bool is_open(const struct known_name *known)
{
    return known->slot && known->slot->serial == known->serial;
}

/* True if the cached result is still valid. */
static bool name_is_current(struct module_set *set, struct known_name *known)
{
    return (known->problem || is_open(known)) &&
           stamps_check(&known->stamps, known->stamps.urgency) == FILE_UNCHANGED &&
           (known->problem || use_slot(set, known->slot));
}

/* Returns the options for a new search, which leave its stamps in `known`. */
static struct search_options begin_search(struct module_set *set, struct known_name *known,
                                          bool is_guarded)
{
    forget_outcome(known);
    stamps_init(&known->stamps, set->search.pacer);
    struct search_options options = set->search;
    options.stamps = &known->stamps;
    options.guard = is_guarded ? options.guard : NULL;
    return options;
}

static struct resolver_context context_for(struct module_set *set, const struct file_guard *guard)
{
    return (struct resolver_context){
        {set->search.settings, set->search.tree, NULL, guard, set->search.pacer}, &set->scratch};
}

static void set_slot(struct known_name *known, struct module_slot *slot)
{
    known->slot = slot;
    known->serial = slot->serial;
}

static struct module *find_main(struct module_set *set, struct error *error)
{
    struct main_file *chosen = &set->main;
    struct search_options options = begin_search(set, &chosen->known, false);
    struct resolver_context context = context_for(set, NULL);
    struct object_name name = object_name_resolve(chosen->given_path, &chosen->arena);
    struct wanted_binary wanted = {.path = name.path, .architecture = name.architecture};
    if (chosen->given_id) {
        wanted.build_id = to_lower_case(arena_copy_string(&chosen->arena, chosen->given_id));
    } else {
        if (chosen->kind == MODULE_FOLLOWS_FILES)
            stamps_add_file(options.stamps, wanted.path);
        struct module *module = module_open(name, context, chosen->kind, error);
        if (module || !options.tree ||
            (error->problem.code != PROBLEM_NO_SUCH_FILE &&
             error->problem.code != PROBLEM_CANNOT_STAT))
            return module;
    }
    struct object *object =
        binary_finder_find(set->finder, &wanted, &options, &chosen->known.rank, error);
    return object ? module_adopt(object, context, chosen->kind) : NULL;
}

struct module *module_set_open_main(struct module_set *set, const char *path, const char *build_id,
                                    enum module_kind kind, struct error *error)
{
    struct main_file *chosen = &set->main;
    chosen->given_path = path;
    chosen->given_id = build_id;
    chosen->kind = kind;
    struct module *module = find_main(set, error);
    if (module) {
        set_slot(&chosen->known, module_pool_add(&set->pool, module, true));
        chosen->is_described = false;
    }
    return module;
}

struct module *module_set_reopen_touched_main(struct module_set *set)
{
    struct main_file *chosen = &set->main;
    struct module *old = chosen->known.slot->module;
    if (old->resolver || stamps_check_open(&old->stamps) != FILE_OVERWRITTEN)
        return old;
    struct error ignored;
    struct module *module = module_open((struct object_name){old->path, old->architecture},
                                        context_for(set, NULL), MODULE_FIXED, &ignored);
    if (!module || module->image->size != old->image->size ||
        memcmp(module->image->head, old->image->head, sizeof old->image->head) != 0) {
        module_close(module);
        return old;
    }
    module_pool_close(&set->pool, chosen->known.slot);
    set_slot(&chosen->known, module_pool_add(&set->pool, module, true));
    return module;
}

static bool is_kernel(const struct layout *layout, const char *stem)
{
    return !layout->is_relocatable &&
           (starts_with(stem, KERNEL_NAME) || layout_find_section(layout, ".init.text") ||
            layout_find_section(layout, "__ksymtab"));
}

static void describe_main(struct main_file *chosen)
{
    if (chosen->is_described || !is_open(&chosen->known))
        return;
    struct arena *arena = &chosen->arena;
    arena_free(arena);
    const struct module *module = chosen->known.slot->module;
    const struct layout *layout = module_layout(module);
    chosen->path = arena_copy_string(arena, module->path);
    char *resolved = realpath(chosen->path, NULL);
    const char *real_path = resolved ? resolved : chosen->path;
    chosen->stem = file_name_stem(chosen->path, arena);
    chosen->real_stem = file_name_stem(real_path, arena);
    chosen->release = file_name_kernel_release(real_path, arena);
    chosen->build_id = build_id_text(layout->build_id, layout->build_id_size, arena);
    chosen->library_name = arena_copy_or_null(arena, object_library_name(module->object));
    chosen->is_kernel = is_kernel(layout, chosen->stem);
    chosen->is_described = true;
    free(resolved);
}

/* Reopens the main file if it has changed. While it is missing, as during a build, names are still
 * matched against its last path and build ID. */
static void follow_main(struct module_set *set)
{
    struct main_file *chosen = &set->main;
    describe_main(chosen);
    if (name_is_current(set, &chosen->known))
        return;
    if (is_open(&chosen->known))
        module_pool_close(&set->pool, chosen->known.slot);
    forget_names(set);
    if (!chosen->failure)
        chosen->failure = memory_zeroed(1, sizeof *chosen->failure);
    if (!module_set_open_main(set, chosen->given_path, chosen->given_id, chosen->kind,
                              chosen->failure)) {
        chosen->known.problem = &chosen->failure->problem;
        chosen->known.stamps.urgency = URGENCY_MISS;
    }
}

static struct found_module outcome_of(const struct known_name *known)
{
    return (struct found_module){known->slot ? known->slot->module : NULL, known->problem,
                                 .rank = known->rank};
}

void module_set_begin_pass(struct module_set *set)
{
    set->pool.pass++;
    set->is_full = false;
    module_pool_close_replaced(&set->pool, set->search.pacer);
    if (set->name_memory > MODULE_NAME_MEMORY_LIMIT)
        forget_names(set);
    if (set->main.kind == MODULE_FOLLOWS_FILES)
        follow_main(set);
}

bool module_set_is_crowded(const struct module_set *set)
{
    return module_pool_is_crowded(&set->pool);
}

uint64_t module_set_pass(const struct module_set *set)
{
    return set->pool.pass;
}

struct found_module module_set_main(const struct module_set *set)
{
    return outcome_of(&set->main.known);
}

const struct settings *module_set_settings(const struct module_set *set)
{
    return set->search.settings;
}

bool module_set_main_is_kernel(struct module_set *set)
{
    describe_main(&set->main);
    return set->main.is_kernel;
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
        .needs_code = name->needs_code,
        .may_be_loose = name->is_from_report,
        .is_one_of_many = true,
        .build = name->build,
    };
    if (name->owner == OWNER_LOCAL_FILE) {
        struct object_name resolved = object_name_resolve(wanted.path, arena);
        wanted.path = wanted.local_path = resolved.path;
        wanted.architecture = resolved.architecture;
    } else if (name->owner == OWNER_KERNEL) {
        wanted.kind = BINARY_KERNEL;
        wanted.path = KERNEL_NAME;
    } else if (name->owner == OWNER_ARCHIVE_MEMBER) {
        wanted.kind = BINARY_ARCHIVE_MEMBER;
    } else if (name->owner == OWNER_KERNEL_MODULE) {
        wanted.kind = BINARY_KERNEL_MODULE;
        wanted.path = wanted.path ? arena_printf(arena, "%s.ko", wanted.path) : NULL;
    }
    return wanted;
}

static bool names_main(const struct main_file *chosen, const struct wanted_binary *wanted,
                       struct arena *arena)
{
    if (!chosen->path)
        return false;
    if (wanted->kind == BINARY_KERNEL)
        return chosen->is_kernel;
    if (!wanted->path)
        return !wanted->build_id;
    const char *stem = file_name_stem(wanted->path, arena);
    return strcmp(stem, chosen->stem) == 0 || strcmp(stem, chosen->real_stem) == 0 ||
           (wanted->may_be_loose && chosen->library_name &&
            strcmp(stem, chosen->library_name) == 0);
}

/* True if a name from a report should resolve to the main file instead of `found`, which is NULL if
 * the search failed. */
static bool prefers_main(const struct main_file *chosen, const struct wanted_binary *wanted,
                         const struct object *found, const struct error *error, struct arena *arena)
{
    if (!chosen->known.slot || !wanted->may_be_loose || wanted->needs_code || wanted->build_id ||
        !wanted->path)
        return false;
    if (!found)
        return error->problem.code == PROBLEM_NO_FILE_FOR_PATH &&
               file_name_may_mean(file_name_stem(wanted->path, arena), chosen->stem);
    const char *id = build_id_text(found->layout.build_id, found->layout.build_id_size, arena);
    return id && chosen->build_id && strcmp(id, chosen->build_id) == 0;
}

/* Warns if the release in the kernel's file name differs from the log's and the file has no banner.
 * It is only a warning, as the file may just be misnamed. */
static void check_release(const struct module_set *set, const char *release)
{
    const struct main_file *chosen = &set->main;
    if (chosen->release && strcmp(chosen->release, release) != 0 &&
        !module_kernel_release(chosen->known.slot->module))
        log_warning(&set->search.settings->log, PROBLEM_KERNEL_MISNAMED, .subject = chosen->path,
                    .other = chosen->release, .detail = release);
}

/* Takes ownership of the object, and closes it if its file is already open or there is no room. */
static struct module_slot *slot_for(struct module_set *set, struct object *object,
                                    const struct file_guard *guard)
{
    struct module_slot *slot = module_pool_find(&set->pool, object, guard);
    if (!slot || !use_slot(set, slot)) {
        if (module_pool_make_room(&set->pool))
            return module_pool_add(
                &set->pool, module_adopt(object, context_for(set, guard), MODULE_FOLLOWS_FILES),
                false);
        slot = NULL;
        set->is_full = true;
    }
    object_close(object);
    return slot;
}

static struct module_slot *find_slot(struct module_set *set, struct wanted_binary wanted,
                                     const struct search_options *options, struct build_rank *rank,
                                     struct arena *arena, struct error *error)
{
    struct main_file *chosen = &set->main;
    bool is_named = names_main(chosen, &wanted, arena);
    bool fits = wanted.build_id ? chosen->build_id && strcmp(wanted.build_id, chosen->build_id) == 0
                                : is_named;
    if (fits && chosen->known.slot && !wanted.needs_code) {
        if (wanted.kind == BINARY_KERNEL && !wanted.build_id)
            check_release(set, wanted.release);
        return chosen->known.slot;
    }
    if (fits && !wanted.build_id) {
        error_keep(error, chosen->known.problem);
        return NULL;
    }
    if (is_named && chosen->known.slot)
        wanted.other_build = chosen->path;
    struct object *object = binary_finder_find(set->finder, &wanted, options, rank, error);
    if (prefers_main(chosen, &wanted, object, error, arena)) {
        object_close(object);
        return chosen->known.slot;
    }
    return object ? slot_for(set, object, options->guard) : NULL;
}

/* Leaves the name with neither a module nor a problem if there is no room. */
static void resolve_name(struct module_set *set, const struct module_name *name,
                         struct known_name *known)
{
    describe_main(&set->main);
    struct search_options options = begin_search(set, known, name->is_from_report);
    if (name->needs_code) /* In a store of debug files, every known build would be a miss. */
        known->stamps.urgency = URGENCY_LOW;
    struct arena arena = {0};
    struct error error;
    struct module_slot *slot = find_slot(set, wanted_for(&set->main, name, &arena), &options,
                                         &known->rank, &arena, &error);
    arena_free(&arena);
    if (slot) {
        set_slot(known, slot);
    } else if (!set->is_full) {
        known->problem = problem_copy(&error.problem, &set->name_arena);
        set->name_memory += problem_size(known->problem);
    }
    set->name_memory += stamps_memory(&known->stamps);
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

/* The key includes each string's terminator. NULL and an empty string give the same key. */
static void put_key(byte_vec *key, const struct module_name *name)
{
    const char *parts[] = {name->path, name->build_id, name->kernel_release, name->local_path};
    key->count = 0;
    VEC_PUSH(key) = (uint8_t)(4 * name->owner + 2 * name->needs_code + name->is_from_report);
    VEC_PUSH(key) = (uint8_t)name->build;
    for (size_t i = 0; i < COUNT_OF(parts); i++)
        bytes_put_string(key, parts[i] ? parts[i] : "");
}

/* Returns NULL for a new name, unless it may be added. */
static struct known_name *intern_name(struct module_set *set, const struct module_name *name,
                                      bool may_add)
{
    if (!set->names)
        set->names = htab_create_alloc(INITIAL_NAME_SLOTS, hash_name, same_name, forget_outcome,
                                       memory_zeroed, free);
    put_key(&set->key, name);
    struct known_name known = {.key = set->key.items, .key_size = set->key.count};
    if (set->latest && same_name(set->latest, &known))
        return set->latest;
    void **entry = htab_find_slot(set->names, &known, may_add ? INSERT : NO_INSERT);
    if (!entry)
        return NULL;
    if (!*entry) {
        known.key = VEC_COPY(&set->key, &set->name_arena);
        *entry = arena_copy(&set->name_arena, &known, 1, sizeof known);
        set->name_memory += sizeof known + known.key_size;
    }
    return set->latest = *entry;
}

struct found_module module_set_find(struct module_set *set, const struct module_name *name)
{
    static const struct problem no_room = {.code = PROBLEM_NO_ROOM_FOR_MODULE};
    set->is_full |= set->name_memory > MODULE_NAME_MEMORY_LIMIT;
    struct known_name *known = intern_name(set, name, !set->is_full);
    if (known && name_is_current(set, known))
        return outcome_of(known);

    const struct problem *before = known ? known->problem : NULL;
    if (known && set->is_full)
        forget_outcome(known);
    else if (known)
        resolve_name(set, name, known);
    if (!known || (!known->slot && !known->problem))
        return (struct found_module){.problem = &no_room, .has_no_room = true};
    struct found_module found = outcome_of(known);
    found.is_new_problem = known->problem && (!before || before->code != known->problem->code);
    return found;
}
