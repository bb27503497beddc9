#include "locate/dependencies.h"

#include "base/c_string.h"
#include "base/checksum.h"
#include "base/clock.h"
#include "base/image.h"
#include "base/vec.h"
#include "format/object.h"
#include "locate/file_names.h"

#include <dirent.h>
#include <fcntl.h>
#include <libiberty.h>
#include <safe-ctype.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <time.h>
#include <unistd.h>

/* libdebuginfod remembers a miss for this long, so asking sooner is useless. */
#define SERVER_RETRY_INTERVAL (600 * SECOND)

struct state_reader {
    struct file_tree *tree;
    enum dependency_use use;
    bool waits_for_new_files;
    byte_vec state;
};

/* libdebuginfod keeps a file as ID/KIND, and sets its times whenever it is asked for it. */
static bool is_download(const char *path)
{
    enum { SHORTEST_ID = 16 };
    const char *kind = lbasename(path);
    size_t digits = 0;
    while (path + digits + 1 < kind && ISXDIGIT(kind[-2 - (ptrdiff_t)digits]))
        digits++;
    return digits >= SHORTEST_ID &&
           (strcmp(kind, "debuginfo") == 0 || strcmp(kind, "executable") == 0);
}

/* Returns false unless there is a regular file. */
static bool observe_status(struct state_reader *reader, const char *path)
{
    struct stat status;
    if (stat(path, &status) != 0 || !S_ISREG(status.st_mode))
        return false;
    if (is_download(path))
        status.st_mtim = status.st_ctim = (struct timespec){0};
    bytes_put_uint(&reader->state, file_stamp(&status), sizeof(uint64_t));
    /* Our right to read the file can change without a change to its stamp, as when we join a
     * group. */
    bytes_put_uint(&reader->state, faccessat(AT_FDCWD, path, R_OK, AT_EACCESS) == 0, 1);
    if (reader->waits_for_new_files)
        usleep((useconds_t)(file_time_to_settle(&status) / 1000));
    return true;
}

/* A reproducible file system image gives different builds the same inode and times. So this records
 * the build ID, or on a read-only disk a CRC. A split file needs neither, as its skeleton has its
 * ID. */
static void observe_contents(struct state_reader *reader, const char *path)
{
    if (ends_with(path, ".dwo") || ends_with(path, ".dwp"))
        return;
    struct arena arena = {0};
    const char *id = object_peek_build_id(path, &arena);
    struct statvfs disk;
    struct image image = {0};
    if (id)
        bytes_put_string(&reader->state, id);
    else if (statvfs(path, &disk) == 0 && disk.f_flag & ST_RDONLY && image_map(&image, path) == 0)
        bytes_put_uint(&reader->state, checksum_crc32(0, image.data, image.size), sizeof(uint32_t));
    image_close(&image);
    arena_free(&arena);
}

static void observe_file(struct state_reader *reader, const char *path)
{
    if (observe_status(reader, path) && reader->use == FOR_LATER_PROCESSES)
        observe_contents(reader, path);
}

static void observe_real_path(struct state_reader *reader, const char *path)
{
    char *real = realpath(path, NULL);
    if (real)
        bytes_put_string(&reader->state, real);
    free(real);
}

static void observe_tree(struct state_reader *reader, enum dependency_kind kind,
                         const char *subject)
{
    bool is_by_id = kind == DEPENDS_ON_TREE_ID;
    struct tree_files files = is_by_id ? file_tree_with_id(reader->tree, subject)
                                       : file_tree_named(reader->tree, subject);
    for (size_t i = 0; i < files.count; i++) {
        const char *path = files.items[i]->path;
        /* The tree knows the ID of a compressed file only if this run has had cause to open it. */
        if (is_by_id && file_name_is_packed_binary(path))
            continue;
        bytes_put_string(&reader->state, path);
        observe_status(reader, path);
    }
}

const char *const *list_spellings(const char *path, struct arena *arena)
{
    const char *name = lbasename(path);
    DIR *listing =
        opendir(name == path ? "." : arena_copy_text(arena, path, (size_t)(name - path)));
    VEC(const char *) names = {0};
    for (const struct dirent *entry; listing && (entry = readdir(listing));)
        if (strcasecmp(entry->d_name, name) == 0)
            VEC_PUSH(&names) = arena_copy_string(arena, entry->d_name);
    if (listing)
        closedir(listing);
    VEC_PUSH(&names) = NULL;
    const char *const *list = VEC_COPY(&names, arena);
    VEC_FREE(&names);
    return list;
}

static void observe_spellings(struct state_reader *reader, const char *path)
{
    struct arena arena = {0};
    for (const char *const *name = list_spellings(path, &arena); *name; name++)
        bytes_put_string(&reader->state, *name);
    arena_free(&arena);
}

static void observe(struct state_reader *reader, enum dependency_kind kind, const char *subject)
{
    reader->state.count = 0;
    if (kind == DEPENDS_ON_FILE)
        observe_file(reader, subject);
    else if (kind == DEPENDS_ON_REAL_PATH)
        observe_real_path(reader, subject);
    else if (kind == DEPENDS_ON_SPELLINGS)
        observe_spellings(reader, subject);
    else if (reader->tree)
        observe_tree(reader, kind, subject);
}

void dependencies_free(struct dependencies *dependencies)
{
    VEC_FREE(&dependencies->records);
    hash_index_free(&dependencies->known);
    pthread_mutex_destroy(&dependencies->lock);
}

struct record_search {
    const byte_vec *records;
    enum dependency_kind kind;
    const char *subject;
};

/* A record's number is the offset of its subject, which follows its kind. */
static bool is_same_record(const void *context, uint32_t number)
{
    const struct record_search *search = context;
    const uint8_t *subject = search->records->items + number;
    return subject[-1] == search->kind && strcmp((const char *)subject, search->subject) == 0;
}

static void add_record(struct dependencies *dependencies, enum dependency_kind kind,
                       const char *subject)
{
    struct state_reader reader = {dependencies->tree, dependencies->use,
                                  .waits_for_new_files = dependencies->use == FOR_LATER_PROCESSES};
    observe(&reader, kind, subject);
    byte_vec *records = &dependencies->records;
    bytes_put_uint(records, kind, 1);
    bytes_put_string(records, subject);
    bytes_put_block(records, reader.state.items, reader.state.count);
    VEC_FREE(&reader.state);
}

static void note(struct search_observer *base, enum dependency_kind kind, const char *subject)
{
    struct dependencies *dependencies = (struct dependencies *)base;
    pthread_mutex_lock(&dependencies->lock);
    struct record_search search = {&dependencies->records, kind, subject};
    uint32_t fresh = (uint32_t)dependencies->records.count + 1;
    if (hash_index_intern(&dependencies->known, subject, strlen(subject), is_same_record, &search,
                          fresh) == fresh)
        add_record(dependencies, kind, subject);
    pthread_mutex_unlock(&dependencies->lock);
}

void dependencies_init(struct dependencies *dependencies, struct file_tree *tree,
                       enum dependency_use use)
{
    *dependencies = (struct dependencies){.observer.note = note,
                                          .tree = tree,
                                          .use = use,
                                          .since = clock_nanoseconds(),
                                          .lock = PTHREAD_MUTEX_INITIALIZER};
}

static const char *check_record(struct state_reader *reader, struct cursor *records)
{
    unsigned kind = cursor_u8(records);
    const char *subject = cursor_string(records);
    struct cursor state = cursor_block(records);
    if (records->failed || kind >= DEPENDENCY_KIND_COUNT)
        return "";
    observe(reader, kind, subject);
    size_t size = reader->state.count;
    bool holds = size == cursor_left(&state) &&
                 (size == 0 || memcmp(reader->state.items, state.at, size) == 0);
    return holds ? NULL : subject;
}

static const char *find_change(struct cursor records, struct file_tree *tree,
                               enum dependency_use use)
{
    struct state_reader reader = {.tree = tree, .use = use};
    const char *change = NULL;
    while (!change && cursor_left(&records) > 0)
        change = check_record(&reader, &records);
    VEC_FREE(&reader.state);
    return change;
}

const char *dependencies_find_change(const struct dependencies *dependencies)
{
    const struct search_observer *observer = &dependencies->observer;
    if (observer->met_shortage ||
        (observer->awaits_server &&
         clock_nanoseconds() - dependencies->since > SERVER_RETRY_INTERVAL))
        return "";
    return find_change(
        cursor_make(dependencies->records.items, dependencies->records.count, 0, false),
        dependencies->tree, dependencies->use);
}

const char *dependencies_find_change_in(struct cursor records, struct file_tree *tree)
{
    return find_change(records, tree, FOR_LATER_PROCESSES);
}
