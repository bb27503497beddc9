#include "locate/debug_files.h"

#include "base/arena.h"
#include "base/checksum.h"
#include "base/compiler.h"
#include "base/cursor.h"
#include "base/image.h"
#include "base/layout.h"
#include "locate/debuginfod.h"
#include "locate/file_facts.h"
#include "locate/file_names.h"
#include "locate/file_tree.h"
#include "object/contents.h"

#include <libiberty.h>
#include <stdbool.h>
#include <stdint.h>
#include <string.h>
#include <sys/param.h>

static const char *const system_roots[] = {SYSTEM_DEBUG_ROOTS};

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
    link->id_text = build_id_text(id, size, arena);
    if (!link->id_text)
        return;
    link->id = id;
    link->id_size = size;
}

static struct link read_debuglink(struct object *object)
{
    struct cursor cursor = contents_cursor(object, ".gnu_debuglink");
    struct link link = {.name = cursor_string(&cursor)};
    cursor_skip(&cursor, -cursor_offset(&cursor) % sizeof link.crc);
    link.crc = cursor_u32(&cursor);
    if (cursor.failed)
        link.name = NULL;
    set_id(&link, object->layout.build_id, object->layout.build_id_size, &object->arena);
    return link;
}

static struct link read_debug_sup(struct object *object, bool *is_supplement)
{
    struct cursor cursor = contents_cursor(object, ".debug_sup");
    cursor_u16(&cursor); /* version */
    *is_supplement = cursor_u8(&cursor);
    struct link link = {.name = cursor_string(&cursor), .is_debug_sup = true};
    struct cursor checksum = cursor_block(&cursor);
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

static const char *check_separate(void *context, struct object *candidate)
{
    const struct link *link = context;
    bool compare_ids = !link->check_crc || (link->id && candidate->layout.build_id);
    if (compare_ids && !has_id(link, candidate->layout.build_id, candidate->layout.build_id_size))
        return "its build ID does not match";
    if (link->check_crc) {
        const struct image *image = &candidate->image;
        uint32_t crc = checksum_crc32(0, image->data, image->size);
        image_evict(image, image->data, image->size);
        if (crc != link->crc)
            return "its CRC does not match the debug link";
    }
    return contents_exist(candidate, ".debug_info") ? NULL : "it has no debug information";
}

static struct section allocated_section(const struct layout *layout, size_t index)
{
    bool is_allocated = index < layout->section_count && layout->sections[index].is_allocated;
    return is_allocated ? layout->sections[index] : (struct section){0};
}

/* An index knows sections by their numbers and linear addresses. */
static bool has_same_places(const struct layout *first, const struct layout *second)
{
    for (size_t i = 0; i < MAX(first->section_count, second->section_count); i++) {
        struct section a = allocated_section(first, i);
        struct section b = allocated_section(second, i);
        if (a.linear != b.linear || a.address != b.address || a.size != b.size)
            return false;
    }
    return true;
}

static const char *check_index(void *context, struct object *candidate)
{
    const struct object *binary = context;
    struct link link = {.id = binary->layout.build_id, .id_size = binary->layout.build_id_size};
    if (!has_id(&link, candidate->layout.build_id, candidate->layout.build_id_size))
        return "its build ID does not match";
    if (!candidate->is_index_of_dwarf)
        return "it is not an index of debug information";
    return has_same_places(&binary->layout, &candidate->layout) ? NULL
                                                                : "its sections do not match";
}

static const char *check_supplement(void *context, struct object *candidate)
{
    const struct link *link = context;
    if (candidate->index)
        return "it is an index";
    if (!link->is_debug_sup)
        return has_id(link, candidate->layout.build_id, candidate->layout.build_id_size)
                   ? NULL
                   : "its build ID does not match";
    bool is_supplement;
    struct link own = read_debug_sup(candidate, &is_supplement);
    return is_supplement && has_id(link, own.id, own.id_size) ? NULL
                                                              : "its checksum does not match";
}

static void try_by_id(struct file_search *search, const struct link *link, const char *root)
{
    file_search_try_id(search, root, link->id_text, ".debug");
}

static void try_by_id_in_system(struct file_search *search, const struct link *link)
{
    try_by_id(search, link, NULL);
    try_by_id(search, link, ".debug");
    for (size_t i = 0; i < COUNT_OF(system_roots); i++)
        try_by_id(search, link, system_roots[i]);
}

static void try_debuglink(struct file_search *search, struct link *link, const char *root,
                          const char *directory)
{
    link->check_crc = true;
    if (link->name)
        file_search_try(search, root, directory, link->name);
    link->check_crc = false;
}

/* Drops the leading slashes of a path, so that it can be joined to another directory. */
static const char *below_root(const char *path)
{
    return path + strspn(path, "/");
}

static void try_files(struct file_search *search, struct tree_files files)
{
    for (size_t i = 0; i < files.count; i++)
        file_search_try(search, files.items[i]->path, NULL, NULL);
}

/* A stripped copy of the right build is no sign of a mismatch, so it is not even tried. */
static void try_debug_copies(struct file_search *search, struct tree_files files)
{
    for (size_t i = 0; i < files.count && !search->found; i++) {
        const struct file_facts *facts = file_tree_facts(search->options->tree, files.items[i]);
        if (facts->has_dwarf && facts->is_index == (search->check == check_index))
            file_search_try(search, files.items[i]->path, NULL, NULL);
    }
}

/* Looking into every file comes last. */
static void try_separate_in_tree(struct file_search *search, struct link *link, const char *binary)
{
    if (!search->options->tree || search->found)
        return;
    if (link->id) {
        /* In a .build-id directory, the first byte is not part of the name. */
        try_debug_copies(search, file_search_tree_named(search, link->id_text + 2));
        try_debug_copies(search, file_search_tree_named(search, binary));
    }
    link->check_crc = !link->id;
    if (link->name)
        try_debug_copies(search, file_search_tree_named(search, link->name));
    link->check_crc = false;
    if (link->id && !search->found)
        try_debug_copies(search, file_search_tree_with_id(search, link->id_text));
}

static struct object *find_index(struct object *object, const char *id,
                                 const struct search_options *options)
{
    struct file_search search = file_search_begin(options, "index", check_index, object);
    for (size_t i = 0; i < options->directory_count; i++)
        file_search_try_id(&search, options->directories[i], id, INDEX_SUFFIX);
    for (size_t i = 0; i < COUNT_OF(system_roots); i++)
        file_search_try_id(&search, system_roots[i], id, INDEX_SUFFIX);
    if (options->tree && !search.found)
        try_debug_copies(&search, file_search_tree_with_id(&search, id));
    return file_search_end(&search);
}

static struct debug_file conclude(struct file_search *search, const struct link *link)
{
    debuginfod_try(search, link->id, link->id_size);
    struct debug_file file = {
        .name = link->name, .id = link->id_text, .object = file_search_end(search)};
    if (file.object)
        file.status = DEBUG_FILE_FOUND;
    else if (search->rejected_any)
        file.status = DEBUG_FILE_MISMATCHED;
    else if (link->name)
        file.status = DEBUG_FILE_MISSING;
    return file;
}

struct debug_file debug_files_find_separate(struct object *object,
                                            const struct search_options *options)
{
    struct link link = read_debuglink(object);
    struct file_search search = file_search_begin(options, "debug file", check_separate, &link);
    const char *directory = file_search_directory(&search, object->path);
    const char *real_directory = file_search_real_directory(&search, object->path);

    for (size_t i = 0; i < options->directory_count; i++) {
        try_by_id(&search, &link, options->directories[i]);
        try_debuglink(&search, &link, options->directories[i], NULL);
        try_debuglink(&search, &link, options->directories[i], below_root(real_directory));
    }
    try_by_id_in_system(&search, &link);
    try_debuglink(&search, &link, directory, NULL);
    try_debuglink(&search, &link, directory, ".debug");
    for (size_t i = 0; i < COUNT_OF(system_roots); i++)
        try_debuglink(&search, &link, system_roots[i], below_root(real_directory));
    try_separate_in_tree(&search, &link, object->path);
    if (!search.found && link.id)
        search.found = find_index(object, link.id_text, options);
    return conclude(&search, &link);
}

static void try_supplement_below(struct file_search *search, const struct link *link,
                                 const char *root)
{
    try_by_id(search, link, root);
    file_search_try(search, root, lbasename(link->name), NULL);
    /* Distributions link to .dwz/ under the standard root, by an absolute or a relative path. */
    const char *packaged = strstr(link->name, ".dwz/");
    if (packaged)
        file_search_try(search, root, packaged, NULL);
    if (strchr(link->name, '/'))
        file_search_try(search, root, below_root(link->name), NULL);
}

struct debug_file debug_files_find_supplement(struct object *object,
                                              const struct search_options *options)
{
    struct link link = read_supplement_link(object);
    if (!link.name)
        return (struct debug_file){0};
    struct file_search search = file_search_begin(options, "dwz file", check_supplement, &link);
    const char *directory = file_search_directory(&search, object->path);
    const char *real_directory = file_search_real_directory(&search, object->path);

    for (size_t i = 0; i < options->directory_count; i++)
        try_supplement_below(&search, &link, options->directories[i]);
    if (link.name[0] == '/') {
        file_search_try(&search, link.name, NULL, NULL);
    } else {
        file_search_try(&search, directory, link.name, NULL);
        file_search_try(&search, real_directory, link.name, NULL);
        file_search_try(&search, directory, ".debug", link.name);
        for (size_t i = 0; i < COUNT_OF(system_roots); i++)
            file_search_try(&search, system_roots[i], below_root(real_directory), link.name);
    }
    if (strchr(link.name, '/'))
        file_search_try(&search, directory, lbasename(link.name), NULL);
    try_by_id_in_system(&search, &link);
    file_search_try_tree(&search, link.name);
    if (options->tree && link.id && !search.found)
        try_files(&search, file_search_tree_with_id(&search, link.id_text));
    return conclude(&search, &link);
}
