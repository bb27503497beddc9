#include "locate/dependencies.h"

#include "base/compiler.h"
#include "base/vec.h"
#include "locate/file_names.h"

#include <stddef.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

/* In microseconds. The kernel stamps files from a clock that ticks at least 100 times a second, and
 * some file systems keep only even seconds. */
enum { SECOND = 1000000, FINE_TICK = SECOND / 50, COARSE_TICK = 2 * SECOND + FINE_TICK };

struct observer {
    struct file_tree *tree;
    bool waits_for_new_files;
    byte_vec state;
};

static int64_t microseconds(struct timespec time)
{
    return (int64_t)((uint64_t)time.tv_sec * SECOND + (uint64_t)time.tv_nsec / 1000);
}

/* Afterwards, any change to the file gives it another change time. */
static void outwait_tick(struct timespec changed)
{
    struct timespec now;
    clock_gettime(CLOCK_REALTIME, &now);
    int64_t tick = changed.tv_nsec == 0 ? COARSE_TICK : FINE_TICK;
    if (microseconds(changed) > microseconds(now) - tick &&
        microseconds(changed) < microseconds(now) + tick)
        usleep((useconds_t)(microseconds(changed) + tick - microseconds(now)));
}

static void observe_file(struct observer *observer, const char *path)
{
    struct stat status;
    if (stat(path, &status) != 0 || !S_ISREG(status.st_mode))
        return;
    const uint64_t fields[] = {
        status.st_dev,
        status.st_ino,
        (uint64_t)status.st_size,
        (uint64_t)status.st_mtim.tv_sec,
        (uint64_t)status.st_mtim.tv_nsec,
        (uint64_t)status.st_ctim.tv_sec,
        (uint64_t)status.st_ctim.tv_nsec,
    };
    for (size_t i = 0; i < COUNT_OF(fields); i++)
        bytes_put_uleb(&observer->state, fields[i]);
    if (observer->waits_for_new_files)
        outwait_tick(status.st_ctim);
}

static void observe_real_path(struct observer *observer, const char *path)
{
    char *real = realpath(path, NULL);
    if (real)
        bytes_put_string(&observer->state, real);
    free(real);
}

static void observe_tree(struct observer *observer, enum dependency_kind kind, const char *subject)
{
    bool is_by_id = kind == DEPENDS_ON_TREE_ID;
    struct tree_files files = is_by_id ? file_tree_with_id(observer->tree, subject)
                                       : file_tree_named(observer->tree, subject);
    for (size_t i = 0; i < files.count; i++) {
        const char *path = files.items[i]->path;
        /* The tree knows the ID of a compressed file only if this run has had cause to open it. */
        if (is_by_id && file_name_is_packed_binary(path))
            continue;
        bytes_put_string(&observer->state, path);
        observe_file(observer, path);
    }
}

static void observe(struct observer *observer, enum dependency_kind kind, const char *subject)
{
    observer->state.count = 0;
    if (kind == DEPENDS_ON_FILE)
        observe_file(observer, subject);
    else if (kind == DEPENDS_ON_REAL_PATH)
        observe_real_path(observer, subject);
    else if (observer->tree)
        observe_tree(observer, kind, subject);
}

void dependencies_init(struct dependencies *dependencies, struct file_tree *tree)
{
    *dependencies = (struct dependencies){.tree = tree, .lock = PTHREAD_MUTEX_INITIALIZER};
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
    struct observer observer = {.tree = dependencies->tree, .waits_for_new_files = true};
    observe(&observer, kind, subject);
    byte_vec *records = &dependencies->records;
    bytes_put_uint(records, kind, 1);
    bytes_put_string(records, subject);
    bytes_put_block(records, observer.state.items, observer.state.count);
    VEC_FREE(&observer.state);
}

void dependencies_add(struct dependencies *dependencies, enum dependency_kind kind,
                      const char *subject)
{
    if (!dependencies)
        return;
    pthread_mutex_lock(&dependencies->lock);
    struct record_search search = {&dependencies->records, kind, subject};
    uint32_t fresh = (uint32_t)dependencies->records.count + 1;
    if (hash_index_intern(&dependencies->known, subject, strlen(subject), is_same_record, &search,
                          fresh) == fresh)
        add_record(dependencies, kind, subject);
    pthread_mutex_unlock(&dependencies->lock);
}

static const char *check_record(struct observer *observer, struct cursor *records)
{
    unsigned kind = cursor_u8(records);
    const char *subject = cursor_string(records);
    struct cursor state = cursor_block(records);
    if (records->failed || kind >= DEPENDENCY_KIND_COUNT)
        return "";
    observe(observer, kind, subject);
    size_t size = observer->state.count;
    bool holds = size == cursor_left(&state) &&
                 (size == 0 || memcmp(observer->state.items, state.at, size) == 0);
    return holds ? NULL : subject;
}

const char *dependencies_find_change(struct cursor records, struct file_tree *tree)
{
    struct observer observer = {.tree = tree};
    const char *change = NULL;
    while (!change && cursor_left(&records) > 0)
        change = check_record(&observer, &records);
    VEC_FREE(&observer.state);
    return change;
}
