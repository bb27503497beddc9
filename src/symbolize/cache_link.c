#include "base/arena.h"
#include "base/error.h"
#include "base/image.h"
#include "base/log.h"
#include "index/cache_folder.h"
#include "index/format.h"
#include "object/object.h"
#include "symbolize/cache_entry_internal.h"
#include "symbolize/cache_link_internal.h"
#include "symbolize/module.h"

#include <stdbool.h>
#include <stdint.h>
#include <string.h>
#include <unistd.h>

/* With less DWARF than this, a run takes hardly longer than it does to start. */
enum { WORTHWHILE_DWARF_SIZE = 1 << 20 };

/* An index is seldom smaller than this fraction of its DWARF. */
enum { DWARF_BYTES_PER_INDEX_BYTE = 32 };

static void report_miss(const struct module_options *options, const char *path, const char *reason)
{
    log_detail(&options->log, "cache: not used for '%s': %s", path, reason);
}

struct cache_link *cache_link_open(const char *path, const struct module_options *options,
                                   struct arena *arena)
{
    if (!options->cache.is_enabled)
        return NULL;
    struct cache_link *link = ARENA_NEW(arena, struct cache_link);
    link->path = path;
    struct error error;
    if (cache_entry_locate(&link->entry, path, options, arena, &error))
        return link;
    report_miss(options, path, error.message);
    return NULL;
}

void cache_link_close(struct cache_link *link)
{
    if (link)
        image_close(&link->binary);
}

static bool is_same_image(const struct image *a, const struct image *b)
{
    return a->device == b->device && a->inode == b->inode;
}

static bool map_binary(struct cache_link *link, const struct image *opened, struct error *error)
{
    int failure = image_map(&link->binary, link->path);
    if (failure)
        return error_set(error, ERROR_BAD_FILE, "%s", strerror(failure));
    return !opened || is_same_image(opened, &link->binary) ||
           error_set(error, ERROR_BAD_FILE, "the file has just been replaced");
}

struct object *cache_link_find(struct cache_link *link, const struct image *opened)
{
    const struct cache_entry *entry = &link->entry;
    struct error error;
    struct object *index = cache_entry_open(entry, &error);
    link->is_hit = index && map_binary(link, opened, &error);
    if (!link->is_hit) {
        report_miss(entry->options, link->path, error.message);
        object_close(index);
        return NULL;
    }
    log_detail(&entry->options->log, "cache: using '%s' for '%s'", entry->path, link->path);
    cache_folder_mark_used(entry->path);
    return index;
}

struct object *cache_link_abandon(struct cache_link *link, const struct object *index)
{
    const struct log_sink *log = &link->entry.options->log;
    log_detail(log, "cache: no longer used for '%s': its entry is damaged", link->path);
    link->is_abandoned = true;
    cache_entry_discard(&link->entry, index);
    struct error error;
    struct object *binary = object_open(link->path, NULL, log, &error);
    if (binary && is_same_image(&binary->image, &link->binary) &&
        binary->layout.section_count == index->layout.section_count)
        return binary;
    log_warning(log, "%s: the file is gone, and its entry in the cache is damaged", link->path);
    object_close(binary);
    return NULL;
}

/* The writer takes the locks for itself. A look at them here only saves starting one in vain. */
static bool could_write(const struct cache_entry *entry, uint64_t dwarf_size, struct error *error)
{
    int locks = cache_folder_open_locks(entry->folder, error);
    if (locks < 0)
        return false;
    bool could = cache_folder_has_room(locks, dwarf_size / DWARF_BYTES_PER_INDEX_BYTE)
                     ? cache_folder_is_free(locks, &entry->key, error)
                     : error_set(error, ERROR_BAD_FILE, "the disk is full");
    close(locks);
    return could;
}

void cache_link_request(const struct cache_link *link, uint64_t dwarf_size)
{
    const struct cache_entry *entry = &link->entry;
    const struct module_options *options = entry->options;
    struct error error;
    if (dwarf_size < WORTHWHILE_DWARF_SIZE) {
        error_set(&error, ERROR_BAD_FILE, "with under 1 MiB of DWARF, it is quick anyway");
    } else if (options->cache.size_limit < INDEX_CHUNK_SIZE) {
        error_set(&error, ERROR_BAD_FILE, "--cache-size leaves no room");
    } else if (!cache_entry_was_refused(entry, &error) && could_write(entry, dwarf_size, &error) &&
               options->cache.start_writer(options->cache.context, entry->binary, &error)) {
        log_detail(&options->log, "cache: started a writer for '%s'", link->path);
        return;
    }
    log_detail(&options->log, "cache: no writer for '%s': %s", link->path, error.message);
}
