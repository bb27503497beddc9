#include "index/cache/dependencies.h"

#include "base/compiler.h"
#include "base/vec.h"
#include "locate/file_names.h"

#include <stdbool.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

/* In microseconds. The kernel stamps files from a clock that ticks at least 100 times a second, and
 * some file systems keep only even seconds. */
enum { SECOND = 1000000, FINE_TICK = SECOND / 50, COARSE_TICK = 2 * SECOND + FINE_TICK };

struct state_reader {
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

static void observe_file(struct state_reader *reader, const char *path)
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
        bytes_put_uleb(&reader->state, fields[i]);
    if (reader->waits_for_new_files)
        outwait_tick(status.st_ctim);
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
        observe_file(reader, path);
    }
}

static void observe(struct state_reader *reader, enum dependency_kind kind, const char *subject)
{
    reader->state.count = 0;
    if (kind == DEPENDS_ON_FILE)
        observe_file(reader, subject);
    else if (kind == DEPENDS_ON_REAL_PATH)
        observe_real_path(reader, subject);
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
    struct state_reader reader = {.tree = dependencies->tree, .waits_for_new_files = true};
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

void dependencies_init(struct dependencies *dependencies, struct file_tree *tree)
{
    *dependencies = (struct dependencies){
        .observer.note = note, .tree = tree, .lock = PTHREAD_MUTEX_INITIALIZER};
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

const char *dependencies_find_change(struct cursor records, struct file_tree *tree)
{
    struct state_reader reader = {.tree = tree};
    const char *change = NULL;
    while (!change && cursor_left(&records) > 0)
        change = check_record(&reader, &records);
    VEC_FREE(&reader.state);
    return change;
}
