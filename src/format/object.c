#include "format/object.h"

#include "base/checksum.h"
#include "base/compiler.h"
#include "base/memory.h"
#include "compress/decoder.h"
#include "compress/unpack.h"
#include "format/format.h"

#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>
#include <sys/stat.h>
#include <unistd.h>

enum { MAGIC_SIZE_LIMIT = 32, INFLATION_ALLOWANCE = 128 << 20 };

#define LIST_FORMAT(name) &name##_format,
static const struct format *const formats[] = {FORMATS(LIST_FORMAT)};

static const struct object_choice no_choice;

/* libbfd's state is global, so the lock is too. */
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static _Thread_local unsigned lock_depth;

void objects_lock(void)
{
    enum { SPIN_LIMIT = 2000 }; /* Opening a file takes less time than sleeping and waking. */
    if (lock_depth++ > 0)
        return;
    for (size_t i = 0; i < SPIN_LIMIT; i++)
        if (pthread_mutex_trylock(&lock) == 0)
            return;
    pthread_mutex_lock(&lock);
}

void objects_unlock(void)
{
    if (--lock_depth == 0)
        pthread_mutex_unlock(&lock);
}

static bool check_ordinary_file(const char *path, struct error *error)
{
    struct stat status;
    if (stat(path, &status) != 0)
        return errno == ENOENT
                   ? error_set(error, PROBLEM_NO_SUCH_FILE, .subject = path)
                   : error_set(error, PROBLEM_CANNOT_STAT, .subject = path, .error_number = errno);
    if (S_ISDIR(status.st_mode))
        return error_set(error, PROBLEM_IS_DIRECTORY, .subject = path);
    if (!S_ISREG(status.st_mode))
        return error_set(error, PROBLEM_NOT_ORDINARY_FILE, .subject = path);
    return status.st_size > 0 || error_set(error, PROBLEM_EMPTY_FILE, .subject = path);
}

static bool may_start_object(const uint8_t *start, size_t size)
{
    for (size_t i = 0; i < COUNT_OF(formats); i++)
        if (formats[i]->may_start ? formats[i]->may_start(start, size)
                                  : formats[i]->has_magic(cursor_make(start, size, 0, false)))
            return true;
    return false;
}

static bool load_image(struct object *object, const struct object_choice *choice,
                       struct error *error)
{
    int failure = image_load(&object->image, object->path, choice->is_one_of_many);
    if (failure)
        return error_set(error, PROBLEM_CANNOT_READ, .subject = object->path,
                         .error_number = failure);
    if (object->inflation_left != UINT64_MAX)
        object->inflation_left +=
            compressed_plausible_size((struct compressed){.size = object->image.size});
    struct image unpacked = object->image;
    enum unpack_result result =
        image_unpack(&unpacked, object->image.data, object->image.size, object->inflation_left,
                     choice->target ? NULL : may_start_object);
    if (result == UNPACK_NO_MEMORY)
        return error_set(error, PROBLEM_CANNOT_READ, .subject = object->path,
                         .error_number = ENOMEM);
    if (result == UNPACK_TOO_LARGE)
        return error_set(error, PROBLEM_UNPACKS_TOO_LARGE, .subject = object->path,
                         .limit = MIN(object->inflation_left, UNPACKED_SIZE_LIMIT));
    if (result == UNPACK_DONE) {
        image_close(&object->image);
        object->image = unpacked;
    }
    return true; /* If unpacking failed, the formats refuse the packed bytes. */
}

/* Gives the object the set's mapping of its file, if there is one. A file that has changed is
 * mapped again. */
static bool load_archive(struct object *object, const struct object_choice *choice,
                         struct error *error)
{
    struct archive_set *set = choice->archives;
    struct stat status;
    if (stat(object->path, &status) != 0)
        return error_set(error, PROBLEM_CANNOT_STAT, .subject = object->path,
                         .error_number = errno);
    struct archive *archive =
        table_intern(&set->by_stamp, file_stamp(&status), &set->arena, sizeof *archive);
    if (!archive->listed) {
        if (!load_image(object, choice, error))
            return false;
        if (!archive->image.data)
            VEC_PUSH(&set->all) = archive;
        archive->image = object->image;
    }
    object->archive = archive;
    object->image = archive->image;
    return true;
}

void archive_set_free(struct archive_set *set)
{
    for (size_t i = 0; i < set->all.count; i++) {
        if (set->all.items[i]->listed)
            image_close(&set->all.items[i]->image);
        VEC_FREE(&set->all.items[i]->members);
    }
    VEC_FREE(&set->all);
    table_free(&set->by_stamp);
    arena_free(&set->arena);
}

static void close_format(struct object *object)
{
    objects_lock();
    object->format->close(object);
    objects_unlock();
    object->format = NULL;
}

static bool open_format(struct object *object, const struct object_choice *choice,
                        struct error *error)
{
    object->modified = object->image.status.st_mtime;
    for (size_t i = 0; i < COUNT_OF(formats); i++) {
        if (i + 1 < COUNT_OF(formats) && !formats[i]->has_magic(image_cursor(&object->image)))
            continue;
        object->format = formats[i];
        objects_lock();
        enum open_result result = object->format->open(object, choice, error);
        objects_unlock();
        if (result == OPEN_DONE)
            layout_map_sections(&object->layout, &object->arena);
        if (result != OPEN_OTHER_FORMAT)
            return result == OPEN_DONE;
        close_format(object);
    }
    return false;
}

static struct object *create_object(const char *path, const struct log_sink *log,
                                    uint64_t inflation)
{
    struct object *object = memory_zeroed(1, sizeof *object);
    object->inflation_left = inflation;
    object->path = arena_copy_string(&object->arena, path);
    object->machine = &machine_unknown;
    damage_init(&object->damage, object->path, log);
    return object;
}

struct object *object_open_if_room(const char *path, const struct object_choice *choice,
                                   const struct log_sink *log, struct error *error)
{
    choice = choice ? choice : &no_choice;
    if (!check_ordinary_file(path, error))
        return NULL;
    struct object *object =
        create_object(path, log, choice->is_from_report ? INFLATION_ALLOWANCE : UINT64_MAX);
    bool is_loaded =
        choice->member ? load_archive(object, choice, error) : load_image(object, choice, error);
    if (is_loaded && open_format(object, choice, error))
        return object;
    object_close(object);
    return NULL;
}

struct object *object_open(const char *path, const struct object_choice *choice,
                           const struct log_sink *log, struct error *error)
{
    struct object *object = object_open_if_room(path, choice, log, error);
    if (!object && error->problem.error_number == ENOMEM)
        memory_exhausted();
    return object;
}

struct object *object_open_packed(const struct object *outer, const uint8_t *data, size_t size)
{
    struct object *object = create_object(outer->path, outer->damage.log, outer->inflation_left);
    struct error ignored;
    enum unpack_result result =
        image_unpack(&object->image, data, size, object->inflation_left, may_start_object);
    if (result == UNPACK_NO_MEMORY && object->inflation_left == UINT64_MAX)
        memory_exhausted();
    if (result == UNPACK_DONE && open_format(object, &no_choice, &ignored))
        return object;
    object_close(object);
    return NULL;
}

void object_close(struct object *object)
{
    if (!object)
        return;
    if (object->format)
        close_format(object);
    VEC_FREE(&object->overlays);
    VEC_FREE(&object->patched_calls);
    if (!object->archive || !object->archive->listed)
        image_close(&object->image);
    arena_free(&object->arena);
    free(object);
}

/* Most files in a tree are not binaries, and a read shows that faster than a mapping does. */
static const struct format *format_by_magic(const char *path)
{
    struct stat status;
    if (stat(path, &status) != 0 || !S_ISREG(status.st_mode) || status.st_size < MAGIC_SIZE_LIMIT)
        return NULL;
    int descriptor = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    if (descriptor < 0)
        return NULL;
    uint8_t magic[MAGIC_SIZE_LIMIT];
    ssize_t size = read(descriptor, magic, sizeof magic);
    close(descriptor);
    for (size_t i = 0; i < COUNT_OF(formats) && size > 0; i++)
        if (formats[i]->has_magic(cursor_make(magic, (size_t)size, 0, false)))
            return formats[i];
    return NULL;
}

const char *object_peek_build_id(const char *path, struct arena *arena)
{
    const struct format *format = format_by_magic(path);
    const char *id = NULL;
    if (format && format->peek_build_id) {
        struct image image = {0};
        if (image_map(&image, path) == 0)
            id = format->peek_build_id(&image, arena);
        image_close(&image);
    } else if (format) {
        struct error ignored;
        struct object *object = object_open(path, NULL, &log_silence, &ignored);
        if (object)
            id = build_id_text(object->layout.build_id, object->layout.build_id_size, arena);
        object_close(object);
    }
    return id;
}

bool object_has_section(const struct object *object, const char *name)
{
    return object->format->has_section && object->format->has_section(object, name);
}

struct blob *object_load_section(struct object *object, const char *name)
{
    return object->format->load_section ? object->format->load_section(object, name) : NULL;
}

struct cursor object_read_section(struct object *object, const char *name)
{
    struct blob *blob = object_load_section(object, name);
    return cursor_make(blob ? blob->data : NULL, blob ? blob_whole(blob) : 0, 0,
                       object->big_endian);
}

struct cursor object_code_at(struct object *object, struct section_offset position)
{
    if (!position.section || !position.section->is_code || !object->format->bytes_at)
        return cursor_make(NULL, 0, 0, false);
    return object->format->bytes_at(object, position);
}

struct cursor object_bytes_at(struct object *object, struct section_offset position)
{
    if (!position.section || object->has_answers || !object->format->bytes_at)
        return cursor_make(NULL, 0, 0, false);
    return object->format->bytes_at(object, position);
}

uint64_t object_read_pointer(struct object *object, struct section_offset position, unsigned size)
{
    uint64_t stored = cursor_peek(object_bytes_at(object, position), 0, size);
    return object->format->resolve_pointer
               ? object->format->resolve_pointer(object, position_address(position), stored)
               : stored;
}

bool object_lists_trampoline(struct object *object, struct section_offset position,
                             bool *is_trampoline)
{
    if (object->format->is_trampoline)
        *is_trampoline = object->format->is_trampoline(object, position);
    return object->format->is_trampoline != NULL;
}

struct code_summary object_summarise_code(struct object *object)
{
    if (object->format->summarise_code)
        return object->format->summarise_code(object);
    struct code_summary summary = {0};
    size_t budget = object->layout.build_id ? 0 : object->image.size; /* Sections can overlap. */
    for (size_t i = 0; i < object->layout.section_count; i++) {
        struct cursor code =
            object_code_at(object, (struct section_offset){&object->layout.sections[i], 0});
        size_t size = cursor_left(&code);
        summary.has_code |= size > 0;
        if (size > budget)
            continue;
        budget -= size;
        summary.checksum = checksum_crc32(summary.checksum, code.at, size);
    }
    return summary;
}

const char *object_library_name(struct object *object)
{
    return object->format->library_name ? object->format->library_name(object) : NULL;
}

struct symbol_table *object_open_symbols(struct object *source, struct object *binary,
                                         enum symbol_table_kind kind)
{
    return source->format->open_symbols ? source->format->open_symbols(source, binary, kind) : NULL;
}

void symbol_table_free(struct symbol_table *table)
{
    free(table);
}

bool object_has_full_symbols(struct object *object)
{
    struct symbol_table *table = object_open_symbols(object, object, SYMBOLS_MAIN);
    bool is_full = table && table->is_full;
    symbol_table_close(table);
    return is_full;
}

static void set_id(struct debug_link *link, const uint8_t *id, size_t size, struct arena *arena)
{
    link->id_text = build_id_text(id, size, arena);
    if (!link->id_text)
        return;
    link->id = id;
    link->id_size = size;
}

struct debug_link object_debug_link(struct object *object)
{
    struct cursor cursor = object_read_section(object, ".gnu_debuglink");
    struct debug_link link = {.name = cursor_string(&cursor)};
    cursor_skip(&cursor, -cursor_offset(&cursor) % sizeof link.crc);
    link.crc = cursor_u32(&cursor);
    if (cursor.failed)
        link.name = NULL;
    set_id(&link, object->layout.build_id, object->layout.build_id_size, &object->arena);
    if (object->format->describe_debug_link)
        object->format->describe_debug_link(object, &link);
    return link;
}

struct debug_map object_read_debug_map(struct object *object)
{
    struct debug_map map = {0};
    if (object->format->read_debug_map)
        object->format->read_debug_map(object, &map);
    return map;
}

static struct debug_link read_debug_sup(struct object *object, bool *is_supplement)
{
    struct cursor cursor = object_read_section(object, ".debug_sup");
    cursor_u16(&cursor); /* version */
    *is_supplement = cursor_u8(&cursor);
    struct debug_link link = {.name = cursor_string(&cursor), .is_debug_sup = true};
    struct cursor checksum = cursor_block(&cursor);
    set_id(&link, checksum.at, cursor_left(&checksum), &object->arena);
    return link;
}

struct debug_link object_supplement_link(struct object *object)
{
    struct cursor cursor = object_read_section(object, ".gnu_debugaltlink");
    struct debug_link link = {.name = cursor_string(&cursor)};
    set_id(&link, cursor.at, cursor_left(&cursor), &object->arena);
    if (link.name)
        return link;
    bool is_supplement;
    link = read_debug_sup(object, &is_supplement);
    return is_supplement ? (struct debug_link){0} : link;
}

bool object_fits_link(struct object *object, const struct debug_link *link)
{
    struct debug_link own = {.id = object->layout.build_id,
                             .id_size = object->layout.build_id_size};
    if (link->is_debug_sup) {
        bool is_supplement;
        own = read_debug_sup(object, &is_supplement);
        if (!is_supplement)
            return false;
    }
    return own.id_size == link->id_size &&
           (own.id_size == 0 || memcmp(own.id, link->id, own.id_size) == 0);
}
