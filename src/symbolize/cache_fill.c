#include "symbolize/cache_fill.h"

#include "base/answer.h"
#include "base/arena.h"
#include "base/cursor.h"
#include "index/cache_folder.h"
#include "index/format.h"
#include "index/writer.h"
#include "locate/dependencies.h"
#include "locate/file_tree.h"
#include "object/object.h"
#include "symbolize/cache_entry_internal.h"
#include "symbolize/module_internal.h"

#include <inttypes.h>
#include <stdint.h>
#include <sys/param.h>
#include <unistd.h>

struct filling {
    const struct cache_entry *entry;
    int locks;
    struct dependencies dependencies;
};

/* The binary is opened afresh, so that nothing is read before it has been recorded. */
static bool make_index(struct filling *filling, struct index_writer *writer, struct error *error)
{
    const struct cache_entry *entry = filling->entry;
    struct module_options options = *entry->options;
    options.cache.is_enabled = false;
    options.gives_function_details = true;
    options.dependencies = &filling->dependencies;
    if (options.search_tree)
        file_tree_forget_contents(options.search_tree);
    dependencies_add(options.dependencies, DEPENDS_ON_FILE, entry->binary);

    struct module *module = module_open(entry->binary, &options, error);
    struct reason shortfall;
    bool is_made = module && module_make_index(module, writer, &shortfall, error);
    module_close(module);
    if (is_made && filling->dependencies.awaits_server)
        return error_set(error, ERROR_BAD_FILE,
                         "%s: a debug file is missing, and debuginfod may yet supply it",
                         entry->binary);
    return is_made;
}

static bool fits_cache(const struct cache_entry *entry, const struct index_writer *writer,
                       struct error *error)
{
    uint64_t size = index_writer_size(writer);
    return size <= entry->options->cache.size_limit ||
           error_set(error, ERROR_BAD_FILE,
                     "%s: its index takes %" PRIu64 " bytes, which is more than --cache-size",
                     entry->binary, size);
}

static bool nothing_changed(const struct filling *filling, struct error *error)
{
    const struct dependencies *dependencies = &filling->dependencies;
    const char *change = dependencies_find_change(
        cursor_make(dependencies->records.items, dependencies->records.count, 0, false),
        dependencies->tree);
    return !change ||
           error_set(error, ERROR_BAD_FILE, "'%s' changed while the index was being made", change);
}

/* Room is made first, so that the cache keeps within its size meanwhile. */
static bool save(const struct filling *filling, const struct index_writer *writer, const char *path,
                 struct error *error)
{
    const struct cache_entry *entry = filling->entry;
    uint64_t limit = entry->options->cache.size_limit;
    cache_folder_tidy(entry->folder, filling->locks, limit - MIN(limit, index_writer_size(writer)));
    return index_writer_save(writer, path, error);
}

static void save_refusal(const struct filling *filling, const char *reason)
{
    struct index_writer note = {0};
    cache_entry_put_provenance(filling->entry, &filling->dependencies, reason,
                               &note.sections[INDEX_PROVENANCE]);
    struct error ignored;
    save(filling, &note, filling->entry->refusal_path, &ignored);
    index_writer_free(&note);
}

static bool write_entry(const struct cache_entry *entry, int locks, struct error *error)
{
    unlink(entry->path);
    unlink(entry->refusal_path);
    struct filling filling = {.entry = entry, .locks = locks};
    dependencies_init(&filling.dependencies, entry->options->search_tree);
    struct index_writer writer = {0};
    bool is_made = make_index(&filling, &writer, error);
    cache_entry_put_provenance(entry, &filling.dependencies, "",
                               &writer.sections[INDEX_PROVENANCE]);
    bool is_saved = false;
    if (is_made && fits_cache(entry, &writer, error))
        is_saved = nothing_changed(&filling, error) && save(&filling, &writer, entry->path, error);
    else
        save_refusal(&filling, error->message);
    index_writer_free(&writer);
    dependencies_free(&filling.dependencies);
    return is_saved;
}

static bool has_good_entry(const struct cache_entry *entry)
{
    struct error ignored;
    struct object *index = cache_entry_open(entry, &ignored);
    bool is_good = index && cache_entry_is_intact(index) &&
                   index->image.size <= entry->options->cache.size_limit;
    object_close(index);
    return is_good;
}

static bool fill(const struct cache_entry *entry, bool waits, struct error *error)
{
    int locks = cache_folder_open_locks(entry->folder, error);
    if (locks < 0)
        return false;
    bool is_filled = false;
    if (cache_folder_lock(locks, &entry->key, waits, error)) {
        is_filled = has_good_entry(entry) || write_entry(entry, locks, error);
        cache_folder_tidy(entry->folder, locks, entry->options->cache.size_limit);
    }
    close(locks);
    return is_filled;
}

bool module_fill_cache(const struct module *module, bool waits, struct error *error)
{
    struct arena arena = {0};
    struct cache_entry entry;
    bool is_filled =
        cache_entry_locate(&entry, module_path(module), module_options_of(module), &arena, error) &&
        fill(&entry, waits, error);
    arena_free(&arena);
    return is_filled;
}
