#include "object/debug_files.h"

#include "object/contents.h"
#include "object/debuginfod.h"

#include <isa-l/crc.h>
#include <stdio.h>

#define STANDARD_ROOT "/usr/lib/debug"

enum { ID_SIZE_LIMIT = 128 };

static const char *const system_roots[] = {STANDARD_ROOT, STANDARD_ROOT "/usr", DEBUGDIR};

/* What a link says about the file that it leads to. */
struct link {
    const char *name;
    const uint8_t *id;
    size_t id_size;
    const char *id_text;
    uint32_t crc;
    bool check_crc;
    bool is_debug_sup;
};

static void set_id(struct link *link, const uint8_t *id, size_t size, struct arena *arena)
{
    if (size == 0 || size > ID_SIZE_LIMIT)
        return;
    char *text = arena_alloc(arena, 2 * size + 1, 1);
    for (size_t i = 0; i < size; i++)
        snprintf(text + 2 * i, 3, "%02x", id[i]);
    link->id = id;
    link->id_size = size;
    link->id_text = text;
}

static struct link read_debuglink(struct object *object)
{
    struct cursor cursor = contents_cursor(object, ".gnu_debuglink");
    struct link link = {.name = cursor_string(&cursor)};
    cursor_skip(&cursor, -cursor_offset(&cursor) % sizeof link.crc);
    link.crc = cursor_u32(&cursor);
    if (cursor.failed)
        link.name = NULL;
    set_id(&link, object->build_id, object->build_id_size, &object->arena);
    return link;
}

static struct link read_debug_sup(struct object *object, bool *is_supplement)
{
    struct cursor cursor = contents_cursor(object, ".debug_sup");
    cursor_u16(&cursor); /* version */
    *is_supplement = cursor_u8(&cursor);
    struct link link = {.name = cursor_string(&cursor), .is_debug_sup = true};
    struct cursor checksum = cursor_take(&cursor, cursor_uleb(&cursor));
    set_id(&link, checksum.at, cursor_left(&checksum), &object->arena);
    return link;
}

static struct link read_supplement_link(struct object *object)
{
    struct cursor cursor = contents_cursor(object, ".gnu_debugaltlink");
    struct link link = {.name = cursor_string(&cursor)};
    set_id(&link, cursor.at, cursor_left(&cursor), &object->arena);
    if (link.name)
        return link;
    bool is_supplement;
    link = read_debug_sup(object, &is_supplement);
    return is_supplement ? (struct link){0} : link;
}

static bool has_id(const struct link *link, const uint8_t *id, size_t size)
{
    return size == link->id_size && (size == 0 || memcmp(id, link->id, size) == 0);
}

static const char *reject_separate(void *context, struct object *candidate)
{
    const struct link *link = context;
    bool compare_ids = !link->check_crc || (link->id && candidate->build_id);
    if (compare_ids && !has_id(link, candidate->build_id, candidate->build_id_size))
        return "its build ID does not match";
    if (link->check_crc) {
        const struct image *image = &candidate->image;
        uint32_t crc = crc32_gzip_refl(0, image->data, image->size);
        image_evict(image, image->data, image->size);
        if (crc != link->crc)
            return "its CRC does not match the debug link";
    }
    return contents_exist(candidate, ".debug_info") ? NULL : "it has no debug information";
}

static const char *reject_supplement(void *context, struct object *candidate)
{
    const struct link *link = context;
    if (!link->is_debug_sup)
        return has_id(link, candidate->build_id, candidate->build_id_size)
                   ? NULL
                   : "its build ID does not match";
    bool is_supplement;
    struct link own = read_debug_sup(candidate, &is_supplement);
    return is_supplement && has_id(link, own.id, own.id_size) ? NULL
                                                              : "its checksum does not match";
}

static void try_by_id(struct hunt *hunt, const struct link *link, const char *root)
{
    if (link->id)
        hunt_try(hunt, root, ".build-id",
                 arena_printf(&hunt->arena, "%.2s/%s.debug", link->id_text, link->id_text + 2));
}

static void try_by_id_in_system(struct hunt *hunt, const struct link *link)
{
    try_by_id(hunt, link, NULL);
    try_by_id(hunt, link, ".debug");
    for (size_t i = 0; i < COUNT_OF(system_roots); i++)
        try_by_id(hunt, link, system_roots[i]);
}

static void try_debuglink(struct hunt *hunt, struct link *link, const char *root,
                          const char *directory)
{
    link->check_crc = true;
    if (link->name)
        hunt_try(hunt, root, directory, link->name);
    link->check_crc = false;
}

/* Makes an absolute path fit to follow a root. */
static const char *below_root(const char *path)
{
    return path + strspn(path, "/");
}

static struct debug_file conclude(struct hunt *hunt, const struct link *link)
{
    hunt_try_debuginfod(hunt, link->id, link->id_size);
    struct debug_file file = {.name = link->name, .id = link->id_text, .object = hunt_end(hunt)};
    if (file.object)
        file.status = DEBUG_FILE_FOUND;
    else if (hunt->rejected_any)
        file.status = DEBUG_FILE_MISMATCHED;
    else if (link->name)
        file.status = DEBUG_FILE_MISSING;
    return file;
}

struct debug_file debug_files_find_separate(struct object *object,
                                            const struct debug_search *search)
{
    struct link link = read_debuglink(object);
    struct hunt hunt = {
        .search = search, .quarry = "debug file", .reject = reject_separate, .context = &link};
    const char *directory = hunt_directory(&hunt, object->path);
    const char *real_directory = hunt_real_directory(&hunt, object->path);

    for (size_t i = 0; i < search->directory_count; i++) {
        try_by_id(&hunt, &link, search->directories[i]);
        try_debuglink(&hunt, &link, search->directories[i], NULL);
        try_debuglink(&hunt, &link, search->directories[i], below_root(real_directory));
    }
    try_by_id_in_system(&hunt, &link);
    try_debuglink(&hunt, &link, directory, NULL);
    try_debuglink(&hunt, &link, directory, ".debug");
    for (size_t i = 0; i < COUNT_OF(system_roots); i++)
        try_debuglink(&hunt, &link, system_roots[i], below_root(real_directory));
    return conclude(&hunt, &link);
}

static void try_supplement_below(struct hunt *hunt, const struct link *link, const char *root)
{
    try_by_id(hunt, link, root);
    hunt_try(hunt, root, basename(link->name), NULL);
    /* Distributions link to .dwz/ under the standard root, by an absolute or a relative path. */
    const char *packaged = strstr(link->name, ".dwz/");
    if (packaged)
        hunt_try(hunt, root, packaged, NULL);
    if (strchr(link->name, '/'))
        hunt_try(hunt, root, below_root(link->name), NULL);
}

struct debug_file debug_files_find_supplement(struct object *object,
                                              const struct debug_search *search)
{
    struct link link = read_supplement_link(object);
    if (!link.name)
        return (struct debug_file){0};
    struct hunt hunt = {
        .search = search, .quarry = "dwz file", .reject = reject_supplement, .context = &link};
    const char *directory = hunt_directory(&hunt, object->path);
    const char *real_directory = hunt_real_directory(&hunt, object->path);

    for (size_t i = 0; i < search->directory_count; i++)
        try_supplement_below(&hunt, &link, search->directories[i]);
    if (link.name[0] == '/') {
        hunt_try(&hunt, link.name, NULL, NULL);
    } else {
        hunt_try(&hunt, directory, link.name, NULL);
        hunt_try(&hunt, real_directory, link.name, NULL);
        hunt_try(&hunt, directory, ".debug", link.name);
        for (size_t i = 0; i < COUNT_OF(system_roots); i++)
            hunt_try(&hunt, system_roots[i], below_root(real_directory), link.name);
    }
    if (strchr(link.name, '/'))
        hunt_try(&hunt, directory, basename(link.name), NULL);
    try_by_id_in_system(&hunt, &link);
    return conclude(&hunt, &link);
}
