#include "debug_files/debug_files.h"

#include "base/arena.h"
#include "base/c_string.h"
#include "base/checksum.h"
#include "base/compiler.h"
#include "base/cursor.h"
#include "base/image.h"
#include "base/layout.h"
#include "base/log.h"
#include "base/problem.h"
#include "debug_files/apple.h"
#include "debug_files/windows.h"
#include "search/debuginfod.h"
#include "search/file_identity.h"
#include "search/file_names.h"
#include "search/file_tree.h"

#include <errno.h>
#include <libiberty.h>
#include <stdint.h>
#include <string.h>
#include <sys/param.h>

struct link_search {
    struct object *binary;
    struct debug_link link;
    const char *id_path;      /* below a root, or NULL */
    bool is_by_name;          /* Candidates other than `id_path` were found by the link's name. */
    bool takes_symbols;       /* A file with only symbols will do. */
    const char *symbols_path; /* the first file of this build that has only symbols, or NULL */
    bool symbols_are_by_name;
    struct arena *arena;
};

static struct cursor first_code(struct object *object)
{
    return object_code_at(object, layout_next_position(&object->layout, object->code_origin, NULL));
}

/* A link by URL has no checksum. The file that it leads to is usually a whole copy of the binary,
 * so their code is compared instead. */
static bool has_other_code(struct object *binary, struct object *candidate)
{
    struct cursor own = first_code(binary), other = first_code(candidate);
    return candidate->format != binary->format ||
           (cursor_left(&other) > 0 && (cursor_left(&other) != cursor_left(&own) ||
                                        memcmp(own.at, other.at, cursor_left(&own)) != 0));
}

static struct objection check_build(const struct link_search *wanted, struct object *candidate)
{
    const struct debug_link *link = &wanted->link;
    bool is_by_name =
        wanted->is_by_name && !(wanted->id_path && ends_with(candidate->path, wanted->id_path));
    bool compares_ids = !is_by_name || (link->id && candidate->layout.build_id);
    if (compares_ids && !object_fits_link(candidate, link))
        return of_other_build("its build ID does not match");
    if (is_by_name && link->kind == LINK_BY_CRC) {
        const struct image *image = &candidate->image;
        uint32_t crc = checksum_crc32(0, image->data, image->size);
        image_evict(image, image->data, image->size);
        if (crc != link->crc)
            return of_other_build("its CRC does not match the debug link");
    } else if (!compares_ids && has_other_code(wanted->binary, candidate)) {
        return of_other_build("its code does not match");
    }
    return (struct objection){0};
}

static struct objection check_separate(void *context, struct object *candidate)
{
    struct link_search *wanted = context;
    if (wanted->takes_symbols || object_has_section(candidate, ".debug_info"))
        return check_build(wanted, candidate);
    if (!wanted->symbols_path && !candidate->has_answers && object_has_full_symbols(candidate) &&
        !check_build(wanted, candidate).text) {
        wanted->symbols_path = arena_copy_string(wanted->arena, candidate->path);
        wanted->symbols_are_by_name = wanted->is_by_name;
    }
    return (struct objection){.text = "it has no debug information"};
}

static struct section allocated_section(const struct layout *layout, size_t index)
{
    bool is_allocated = index < layout->section_count && layout->sections[index].is_allocated;
    return is_allocated ? layout->sections[index] : (struct section){0};
}

/* An index refers to sections by their numbers and flat addresses, so both must agree. */
static bool has_same_sections(const struct layout *first, const struct layout *second)
{
    for (size_t i = 0; i < MAX(first->section_count, second->section_count); i++) {
        struct section a = allocated_section(first, i);
        struct section b = allocated_section(second, i);
        if (a.flat_address != b.flat_address ||
            (a.is_allocated && a.address + layout_shift(first, second) != b.address) ||
            a.size != b.size)
            return false;
    }
    return true;
}

static struct objection check_index(void *context, struct object *candidate)
{
    const struct object *binary = context;
    struct debug_link link = {.id = binary->layout.build_id,
                              .id_size = binary->layout.build_id_size};
    if (!object_fits_link(candidate, &link))
        return of_other_build("its build ID does not match");
    if (!candidate->answers_have_lines)
        return (struct objection){.text = "it is not an index of debug information"};
    bool fits = has_same_sections(&binary->layout, &candidate->layout);
    return (struct objection){.text = fits ? NULL : "its sections do not match"};
}

static struct objection check_supplement(void *context, struct object *candidate)
{
    const struct debug_link *link = context;
    if (candidate->has_answers)
        return (struct objection){.text = "it is an index"};
    if (object_fits_link(candidate, link))
        return (struct objection){0};
    return of_other_build(link->is_debug_sup ? "its checksum does not match"
                                             : "its build ID does not match");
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

/* Tries the files that have debug information. It skips stripped copies: refusing one would make a
 * missing debug file count as mismatched. */
static void try_debug_copies(struct file_search *search, struct tree_files files)
{
    bool wants_index = search->check == check_index;
    for (size_t i = 0; i < files.count && !search->found; i++) {
        const struct file_identity *identity =
            file_tree_identity(search->options->tree, files.items[i]);
        bool is_useful = identity->has_dwarf || (identity->has_symbols && !identity->has_code);
        /* A store can have thousands of builds of one name, and one is enough for the warning. */
        bool is_needless = search->other_build && search->choice.build_id && identity->build_id &&
                           !identity->is_slice &&
                           strcmp(identity->build_id, search->choice.build_id) != 0;
        if (identity->error_number ||
            (is_useful && !is_needless && identity->has_answers == wants_index))
            file_search_try(search, files.items[i]->path, NULL, NULL);
    }
}

/* This reads the header of every file in the tree, so it should come last. `id` may be NULL. */
static void try_debug_copies_with_id(struct file_search *search, const char *id)
{
    if (!search->options->tree || !id || search->found)
        return;
    try_debug_copies(search, file_search_tree_with_id(search, id));
    if (file_search_retry_tree(search))
        try_debug_copies(search, file_search_tree_with_id(search, id));
}

static void try_separate_places(struct file_search *search, struct link_search *wanted)
{
    const struct debug_link *link = &wanted->link;
    const char *beside = file_search_directory(search, wanted->binary->path);
    const char *hidden = arena_join_path(&search->arena, beside, ".debug", NULL);
    const char *mirrored = below_root(file_search_real_directory(search, wanted->binary->path));
    const char *by_id = wanted->id_path = file_search_id_path(search, link->id_text, ".debug");
    const char *name = link->name,
               *base = name && link->kind == LINK_BY_URL ? lbasename(name) : NULL;
    const struct place places[] = {
        {GIVEN_ROOTS, NULL, {by_id}},           {GIVEN_ROOTS, NULL, {name, base}},
        {GIVEN_ROOTS, mirrored, {name, base}},  {NO_ROOT, NULL, {by_id}},
        {NO_ROOT, ".debug", {by_id}},           {SYSTEM_ROOTS, NULL, {by_id}},
        {NO_ROOT, beside, {name, base}},        {NO_ROOT, hidden, {name, base}},
        {SYSTEM_ROOTS, mirrored, {name, base}},
    };
    wanted->is_by_name = true;
    file_search_try_places(search, places, COUNT_OF(places));
    wanted->is_by_name = false;
}

static void try_separate_in_tree(struct file_search *search, struct link_search *wanted,
                                 const char *binary)
{
    const struct debug_link *link = &wanted->link;
    if (!search->options->tree || search->found)
        return;
    if (link->id) {
        /* In a .build-id directory, the first byte is not part of the name. */
        try_debug_copies(search, file_search_tree_named(search, link->id_text + 2));
        try_debug_copies(search, file_search_tree_named(search, binary));
    }
    wanted->is_by_name = !link->id;
    if (link->name)
        try_debug_copies(search, file_search_tree_named(search, link->name));
    wanted->is_by_name = false;
    if (link->id && !search->found)
        try_debug_copies(search, file_search_tree_with_id(search, link->id_text));
}

static void try_index(struct file_search *outer, struct object *object, const char *id)
{
    if (outer->found || !id)
        return;
    const struct search_options *options = outer->options;
    struct file_search search = file_search_begin(options, "index", check_index, object);
    const char *by_id = file_search_id_path(&search, id, INDEX_SUFFIX);
    TRY_PLACES(&search, {GIVEN_ROOTS, NULL, {by_id}}, {SYSTEM_ROOTS, NULL, {by_id}});
    try_debug_copies_with_id(&search, id);
    if (search.unreadable && !outer->unreadable)
        outer->unreadable = problem_copy(search.unreadable, &outer->arena);
    outer->found = file_search_end(&search);
}

/* After a failed search, warns of a candidate that was unreadable or from another build, as the
 * user probably expected it to be used. Returns true if it warned. */
static bool warn_of_unused_file(const struct file_search *search, const char *binary)
{
    const struct log_sink *log = &search->options->settings->log;
    if (search->unreadable)
        log_message(log, MESSAGE_WARNING, search->unreadable, "%s", "");
    else if (search->other_build)
        log_warning(log, PROBLEM_DEBUG_FILE_OF_OTHER_BUILD, .subject = search->other_build,
                    .other = binary);
    return search->unreadable || search->other_build;
}

/* Returns ENOEXEC for a file that could be read but not parsed. The warning gives the details. */
static int error_number_of(const struct problem *problem)
{
    return problem->error_number ? problem->error_number : ENOEXEC;
}

/* Ends the search and builds its result. `has_only_symbols` is true if the file found has only
 * symbols. */
static struct debug_file finish_link_search(struct file_search *search,
                                            const struct debug_link *link, struct object *binary,
                                            bool has_only_symbols)
{
    struct debug_file file = {DEBUG_FILE_FOUND, link->name, link->id_text, .kind = link->kind};
    if (!search->found || has_only_symbols)
        file_search_note_miss(search);
    const struct problem *unreadable = search->unreadable;
    if (!search->found || (has_only_symbols && unreadable)) {
        warn_of_unused_file(search, binary->path);
        file.status = unreadable             ? DEBUG_FILE_UNREADABLE
                      : search->rejected_any ? DEBUG_FILE_MISMATCHED
                      : link->name           ? DEBUG_FILE_MISSING
                                             : DEBUG_FILE_NOT_NAMED;
    }
    /* A PDB of a kind that we do not read has a reason of its own. */
    if (file.status == DEBUG_FILE_UNREADABLE && unreadable &&
        (unreadable->error_number || link->kind != LINK_TO_PDB)) {
        file.name = arena_copy_string(&binary->arena, unreadable->subject);
        file.error_number = error_number_of(unreadable);
    }
    file.object = file_search_end(search);
    return file;
}

static void settle_for_symbols(struct file_search *search, struct link_search *wanted)
{
    wanted->takes_symbols = true;
    wanted->is_by_name = wanted->symbols_are_by_name;
    search->tried.count = 0;
    file_search_try(search, wanted->symbols_path, NULL, NULL);
}

static struct objection check_pdb(void *context, struct object *candidate)
{
    const struct debug_link *link = context;
    if (!object_pdb(candidate))
        return (struct objection){.text = "it is not a PDB"};
    return object_fits_link(candidate, link) ? (struct objection){0}
                                             : of_other_build("its GUID or its age does not match");
}

static struct debug_file find_pdb(struct object *object, struct debug_link link,
                                  const struct search_options *options)
{
    struct file_search search = file_search_begin(options, "PDB", check_pdb, &link);
    pdb_try_usual_places(&search, &link, object->path);
    link.name = windows_base_name(link.name);
    file_search_try_tree(&search, link.name);
    try_debug_copies_with_id(&search, link.id_text);
    try_index(&search, object, link.id_text);
    return finish_link_search(&search, &link, object, false);
}

struct debug_file debug_files_find_separate(struct object *object,
                                            const struct search_options *options)
{
    const struct debug_link link = object_debug_link(object);
    if (link.kind == LINK_TO_PDB)
        return find_pdb(object, link, options);
    struct link_search wanted = {object, .link = link};
    struct file_search search = file_search_begin(options, "debug file", check_separate, &wanted);
    search.choice = (struct object_choice){.build_id = link.id_text,
                                           .default_architecture = object->architecture};
    wanted.arena = &search.arena;
    if (link.kind == LINK_TO_DSYM)
        dsym_try_bundles(&search, object->path);
    try_separate_places(&search, &wanted);
    try_separate_in_tree(&search, &wanted, object->path);
    if (file_search_retry_tree(&search))
        try_separate_in_tree(&search, &wanted, object->path);
    try_index(&search, object, link.id_text);
    debuginfod_try(&search, link.id_text);
    if (!search.found && wanted.symbols_path && !object_has_full_symbols(object))
        settle_for_symbols(&search, &wanted);
    return finish_link_search(&search, &link, object, wanted.takes_symbols);
}

static void try_supplement_places(struct file_search *search, const struct debug_link *link,
                                  const char *owner)
{
    const char *beside = file_search_directory(search, owner);
    const char *hidden = arena_join_path(&search->arena, beside, ".debug", NULL);
    const char *real = file_search_real_directory(search, owner);
    const char *by_id = file_search_id_path(search, link->id_text, ".debug");
    const char *relative = link->name[0] != '/' ? link->name : NULL, *base = lbasename(link->name);
    /* Distributions link to .dwz/ under the standard root, by an absolute or a relative path. */
    const char *packaged = strstr(link->name, ".dwz/");
    const struct place places[] = {
        {GIVEN_ROOTS, NULL, {by_id}},
        {GIVEN_ROOTS, NULL, {base, packaged}},
        {GIVEN_ROOTS, NULL, {below_root(link->name)}},
        {NO_ROOT, relative ? beside : NULL, {link->name}},
        {NO_ROOT, real, {relative}},
        {NO_ROOT, hidden, {relative}},
        {SYSTEM_ROOTS, below_root(real), {relative}},
        {NO_ROOT, beside, {base}},
        {NO_ROOT, NULL, {by_id}},
        {NO_ROOT, ".debug", {by_id}},
        {SYSTEM_ROOTS, NULL, {by_id}},
    };
    file_search_try_places(search, places, COUNT_OF(places));
}

struct debug_file debug_files_find_supplement(struct object *object,
                                              const struct search_options *options)
{
    struct debug_link link = object_supplement_link(object);
    if (!link.name)
        return (struct debug_file){0};
    struct file_search search = file_search_begin(options, "dwz file", check_supplement, &link);
    try_supplement_places(&search, &link, object->path);
    file_search_try_tree(&search, link.name);
    if (options->tree && link.id && !search.found)
        try_files(&search, file_search_tree_with_id(&search, link.id_text));
    debuginfod_try(&search, link.id_text);
    return finish_link_search(&search, &link, object, false);
}

static struct objection check_package(void *context, struct object *candidate)
{
    (void)context;
    bool is_package = object_has_section(candidate, ".debug_cu_index");
    return (struct objection){.text = is_package ? NULL : "it has no index of units"};
}

static const char *package_of(struct file_search *search, const char *path)
{
    return arena_printf(&search->arena, "%s.dwp", path);
}

static struct object *end_split_search(struct file_search *search, struct split_origin *origin,
                                       struct absence *absence)
{
    if (search->found)
        return file_search_end(search);
    if (origin->warning_count < STALE_FILE_WARNING_LIMIT)
        origin->warning_count += warn_of_unused_file(search, origin->binary_path);
    if (search->unreadable) {
        absence->reason.file_name = arena_copy_string(absence->arena, search->unreadable->subject);
        absence->reason.error_number = error_number_of(search->unreadable);
    }
    return file_search_end(search);
}

struct object *split_files_find_package(struct split_origin *origin, struct absence *absence)
{
    const struct search_options *options = origin->options;
    struct file_search search = file_search_begin(options, "dwp file", check_package, NULL);
    const char *path = package_of(&search, origin->binary_path);
    const char *real = package_of(&search, file_search_real_path(&search, origin->binary_path));
    TRY_PLACES(&search, {GIVEN_ROOTS, NULL, {lbasename(path)}}, {NO_ROOT, NULL, {path, real}});
    /* Packages are named after the binary, also when they lie beside its debug file. */
    if (strcmp(origin->skeletons_path, origin->binary_path) != 0)
        TRY_PLACES(
            &search,
            {NO_ROOT, file_search_directory(&search, origin->skeletons_path), {lbasename(path)}},
            {NO_ROOT, NULL, {package_of(&search, origin->skeletons_path)}});
    file_search_try_tree(&search, path);
    return end_split_search(&search, origin, absence);
}

/* A build on Windows may have written the name with backslashes. */
static const char *with_slashes(struct file_search *search, const char *name)
{
    char *copy = arena_copy_string(&search->arena, name);
    for (char *at = copy; (at = strchr(at, '\\'));)
        *at = '/';
    return copy;
}

struct object *split_files_find_dwo(struct split_origin *origin, const char *name,
                                    const char *comp_dir, candidate_check *check, void *context,
                                    struct absence *absence)
{
    const struct search_options *options = origin->options;
    struct file_search search = file_search_begin(options, "dwo file", check, context);
    search.choice.is_one_of_many = true;
    const char *beside = file_search_directory(&search, origin->binary_path);
    bool is_relative = name[0] != '/';
    const char *base = is_relative ? comp_dir : NULL;

    const char *written = name;
    name = with_slashes(&search, name);
    const char *last = lbasename(name);
    TRY_PLACES(&search, {NO_ROOT, base, {written, name}});
    if (base && base[0] != '/')
        file_search_try(&search, beside, base, name);
    TRY_PLACES(&search, {NO_ROOT, beside, {is_relative ? name : NULL, last}});
    if (!search.found)
        TRY_PLACES(&search,
                   {NO_ROOT, file_search_real_directory(&search, origin->skeletons_path), {last}},
                   {GIVEN_ROOTS, NULL, {last}});
    if (search.found)
        return file_search_end(&search);
    pthread_mutex_lock(&origin->lock);
    file_search_try_tree(&search, arena_join_path(&search.arena, base, name, NULL));
    if (!search.found)
        file_search_note_miss(&search);
    struct object *found = end_split_search(&search, origin, absence);
    pthread_mutex_unlock(&origin->lock);
    return found;
}

struct object_search {
    const struct debug_map_file *file;
    candidate_check *check;
    void *context;
};

/* An object file has no build ID, so only its modification time shows that it was rebuilt. */
static struct objection check_object(void *context, struct object *candidate)
{
    const struct object_search *wanted = context;
    if (wanted->file->modified != 0 && wanted->file->modified != candidate->modified)
        return of_other_build("it has changed since it was linked");
    return wanted->check(wanted->context, candidate);
}

struct object *split_files_find_object(struct split_origin *origin,
                                       const struct debug_map_file *file, const char *architecture,
                                       candidate_check *check, void *context,
                                       struct absence *absence)
{
    enum { NAMESAKE_MEMBER_LIMIT = 64 };
    struct object_search wanted = {file, check, context};
    struct file_search search =
        file_search_begin(origin->options, "object file", check_object, &wanted);
    search.choice = (struct object_choice){.default_architecture = architecture,
                                           .member = file->member,
                                           .archives = &origin->archives};
    const char *beside = file_search_directory(&search, origin->binary_path);
    /* An archive can have several members of one name. Each round tries the next of them. */
    do {
        search.tried.count = 0;
        search.rejected_any = false;
        if (file->path[0] != '/')
            file_search_try(&search, beside, file->path, NULL);
        file_search_try(&search, file->path, NULL, NULL);
        file_search_try(&search, beside, lbasename(file->path), NULL);
        file_search_try_tree(&search, file->path);
    } while (!search.found && search.rejected_any && file->member &&
             ++search.choice.namesake_rank < NAMESAKE_MEMBER_LIMIT);
    absence->reason.found_other_build = search.other_build != NULL;
    if (!search.found)
        file_search_note_miss(&search);
    return end_split_search(&search, origin, absence);
}
