#include "base/arena.h"
#include "base/bytes.h"
#include "base/c_string.h"
#include "base/cursor.h"
#include "base/error.h"
#include "base/image.h"
#include "base/log.h"
#include "base/program_id.h"
#include "base/vec.h"
#include "index/cache_folder.h"
#include "index/file.h"
#include "index/format.h"
#include "locate/dependencies.h"
#include "object/object.h"
#include "symbolize/cache_entry_internal.h"
#include "symbolize/module.h"

#include <libgen.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

enum { REFUSAL_SECONDS = 60 * 60 };

static const struct log_sink silence;

/* Returns one path for all the ways to spell a name in a directory, or NULL if it is reached only
 * through a process. A link at the end stays, as debug files are sought beside the link too. */
static const char *lasting_path(const char *path, struct arena *arena)
{
    const char *directory = dirname(arena_copy_string(arena, path));
    char *real = realpath(directory, NULL);
    const char *lasting = NULL;
    if (real && paths_are_same_file(directory, real))
        lasting = arena_join_path(arena, strcmp(real, "/") ? real : "",
                                  basename(arena_copy_string(arena, path)), NULL);
    free(real);
    return lasting && !starts_with(lasting, "/proc/") ? lasting : NULL;
}

static struct cursor describe_request(const struct cache_entry *entry, const char *lasting,
                                      struct arena *arena)
{
    const struct module_options *options = entry->options;
    const char *servers = options->use_debuginfod ? getenv("DEBUGINFOD_URLS") : NULL;
    byte_vec text = {0};
    bytes_put_string(&text, lasting);
    bytes_put_string(&text, options->search_tree ? entry->binary : "");
    bytes_put_string(&text, servers ? servers : "");
    for (size_t i = 0; i < options->debug_directory_count; i++)
        bytes_put_string(&text, options->debug_directories[i]);
    struct cursor request = cursor_make(VEC_COPY(&text, arena), text.count, 0, false);
    VEC_FREE(&text);
    return request;
}

bool cache_entry_locate(struct cache_entry *entry, const char *binary,
                        const struct module_options *options, struct arena *arena,
                        struct error *error)
{
    if (options->target || options->always_use_bfd || getenv("GNUTARGET"))
        return error_set(error, ERROR_BAD_FILE,
                         "-b, GNUTARGET and --resolver=bfd bypass the cache");
    if (program_id().at == NULL)
        return error_set(error, ERROR_BAD_FILE, "this program was linked without a build ID");
    const char *folder =
        options->cache.folder ? options->cache.folder : cache_folder_default(arena);
    if (!folder)
        return error_set(error, ERROR_BAD_FILE, "neither XDG_CACHE_HOME nor HOME names a folder");
    if (!cache_folder_check(folder, error) && error->kind != ERROR_NO_FILE)
        return false;
    const char *lasting = lasting_path(binary, arena);
    if (!lasting)
        return error_set(error, ERROR_BAD_FILE, "the file has no lasting path");

    /* A search tree ranks its files by how much of the path they share, as it was spelt. */
    *entry = (struct cache_entry){
        .options = options,
        .binary = options->search_tree ? arena_copy_string(arena, binary) : lasting,
        .folder = folder,
    };
    entry->request = describe_request(entry, lasting, arena);
    entry->key = cache_key_of(entry->request.at, cursor_left(&entry->request));
    entry->path = arena_printf(arena, "%s/%s" CACHE_ENTRY_SUFFIX, folder, entry->key.digits);
    entry->refusal_path =
        arena_printf(arena, "%s/%s" CACHE_REFUSAL_SUFFIX, folder, entry->key.digits);
    return true;
}

static void put_block(byte_vec *section, struct cursor bytes)
{
    bytes_put_block(section, bytes.at, cursor_left(&bytes));
}

static bool next_block_is(struct cursor *section, struct cursor bytes)
{
    struct cursor block = cursor_block(section);
    return cursor_left(&block) == cursor_left(&bytes) &&
           memcmp(block.at, bytes.at, cursor_left(&bytes)) == 0;
}

void cache_entry_put_provenance(const struct cache_entry *entry,
                                const struct dependencies *dependencies, const char *refusal,
                                byte_vec *section)
{
    put_block(section, program_id());
    put_block(section, entry->request);
    bytes_put_string(section, refusal);
    bytes_put_uleb(section, entry->options->cache.size_limit);
    bytes_put(section, dependencies->records.items, dependencies->records.count);
}

struct provenance {
    const char *refusal;
    uint64_t size_limit;
};

/* Fails unless a writer would make the same of the binary now. */
static bool check_provenance(const struct cache_entry *entry, const struct index_file *file,
                             struct provenance *provenance, struct error *error)
{
    struct cursor cursor = index_cursor(file, file->sections[INDEX_PROVENANCE]);
    if (!next_block_is(&cursor, program_id()) && !cursor.failed)
        return error_set(error, ERROR_BAD_FILE, "another build of this program wrote its entry");
    bool is_ours = next_block_is(&cursor, entry->request);
    provenance->refusal = cursor_string(&cursor);
    provenance->size_limit = cursor_uleb(&cursor);
    if (cursor.failed || !is_ours)
        return error_set(error, ERROR_BAD_FILE, "its entry is damaged");
    const char *change = dependencies_find_change(cursor, entry->options->search_tree);
    return !change ||
           error_set(error, ERROR_BAD_FILE, "its entry is out of date: '%s' has changed", change);
}

struct object *cache_entry_open(const struct cache_entry *entry, struct error *error)
{
    struct object *index = object_open(entry->path, NULL, &silence, error);
    struct provenance provenance;
    if (!index && error->kind == ERROR_NO_FILE)
        error_set(error, ERROR_NO_FILE, "it has no entry in '%s'", entry->folder);
    else if (!index || !index->index)
        error_set(error, ERROR_BAD_FILE, "its entry is damaged");
    else if (check_provenance(entry, index->index, &provenance, error))
        return index;
    object_close(index);
    return NULL;
}

bool cache_entry_is_intact(const struct object *index)
{
    return index_verify_chunks(index->index, 0, index->index->data_size);
}

void cache_entry_discard(const struct cache_entry *entry, const struct object *index)
{
    struct stat status;
    if (stat(entry->path, &status) == 0 && status.st_ino == index->image.inode)
        unlink(entry->path);
}

bool cache_entry_was_refused(const struct cache_entry *entry, struct error *reason)
{
    struct image image = {0};
    struct index_file file = {0};
    struct damage damage;
    damage_init(&damage, entry->refusal_path, &silence);
    struct provenance provenance = {0};
    bool stands = image_map(&image, entry->refusal_path) == 0 &&
                  image.modified.tv_sec > time(NULL) - REFUSAL_SECONDS &&
                  index_file_open(&file, image.data, image.size, &damage, reason) &&
                  check_provenance(entry, &file, &provenance, reason) &&
                  provenance.size_limit == entry->options->cache.size_limit;
    if (stands)
        error_set(reason, ERROR_BAD_FILE, "%s", provenance.refusal);
    index_file_close(&file);
    image_close(&image);
    return stands;
}
