#include "cache/entry.h"

#include "base/c_string.h"
#include "base/compiler.h"
#include "base/log.h"
#include "base/settings.h"
#include "base/vec.h"
#include "changes/probes.h"
#include "debug_files/windows.h"
#include "format/elf/headers.h"
#include "format/index/file.h"
#include "format/index/index.h"
#include "search/file_tree.h"

#include <elf.h>
#include <errno.h>
#include <libgen.h>
#include <link.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

enum { REFUSAL_SECONDS = 60 * 60 }; /* how long a refusal keeps new writers from starting */

static int find_program_id(struct dl_phdr_info *program, size_t size, void *context)
{
    (void)size;
    struct cursor *id = context;
    for (size_t i = 0; i < program->dlpi_phnum && cursor_left(id) == 0; i++) {
        const ElfW(Phdr) *segment = &program->dlpi_phdr[i];
        /* NOLINTNEXTLINE(performance-no-int-to-ptr): the loader gives addresses as numbers. */
        const uint8_t *start = (const uint8_t *)(program->dlpi_addr + segment->p_vaddr);
        if (segment->p_type == PT_NOTE)
            *id =
                elf_find_build_id(cursor_make(start, segment->p_memsz, 0, BYTE_ORDER == BIG_ENDIAN),
                                  segment->p_align);
    }
    return 1; /* The program comes first, and its libraries are not wanted. */
}

/* Returns the running program's build ID, which is empty if it was linked without. */
static struct cursor program_id(void)
{
    struct cursor id = cursor_make(NULL, 0, 0, false);
    dl_iterate_phdr(find_program_id, &id);
    return id;
}

/* Returns the path with its directory resolved, or NULL if it works only through /proc. A link at
 * the end stays, as debug files are sought beside the link too. */
static const char *canonical_path(const char *path, struct arena *arena)
{
    const char *directory = dirname(arena_copy_string(arena, path));
    char *real = realpath(directory, NULL);
    const char *canonical = NULL;
    if (real && paths_are_same_file(directory, real))
        canonical = arena_join_path(arena, strcmp(real, "/") ? real : "",
                                    basename(arena_copy_string(arena, path)), NULL);
    free(real);
    return canonical && !starts_with(canonical, "/proc/") ? canonical : NULL;
}

static struct cursor describe_request(const struct cache_entry *entry, const char *canonical,
                                      struct arena *arena)
{
    const struct settings *settings = entry->search->settings;
    const char *servers = settings->use_debuginfod ? getenv("DEBUGINFOD_URLS") : NULL;
    byte_vec text = {0};
    bytes_put_string(&text, canonical);
    bytes_put_string(&text, entry->search->tree ? entry->binary : "");
    bytes_put_string(&text, servers ? servers : "");
    bytes_put_string(&text, entry->architecture ? entry->architecture : "");
    for (size_t i = 0; i < settings->debug_directories.count; i++)
        bytes_put_string(&text, settings->debug_directories.items[i]);
    struct cursor request = cursor_make(VEC_COPY(&text, arena), text.count, 0, false);
    VEC_FREE(&text);
    return request;
}

bool cache_entry_locate(struct cache_entry *entry, struct object_name name,
                        const struct search_options *search, struct arena *arena,
                        struct error *error)
{
    const struct settings *settings = search->settings;
    if (settings->target || settings->always_use_bfd || getenv("GNUTARGET"))
        return error_set(error, PROBLEM_CACHE_BYPASSED);
    struct cursor id = program_id();
    if (cursor_left(&id) == 0)
        return error_set(error, PROBLEM_CACHE_NO_PROGRAM_ID);
    const char *folder =
        settings->cache.folder ? settings->cache.folder : cache_folder_default(arena);
    if (!folder)
        return error_set(error, PROBLEM_CACHE_NO_HOME);
    if (!cache_folder_is_in_our_home(folder, settings->cache.folder == NULL, error))
        return false;
    if (!cache_folder_check(folder, error) && error->problem.error_number != ENOENT)
        return false;
    const char *canonical = canonical_path(name.path, arena);
    if (!canonical)
        return error_set(error, PROBLEM_CACHE_NO_LASTING_PATH);

    /* A search tree ranks its files by how much of the path they share, as it was spelt. */
    *entry = (struct cache_entry){
        .search = search,
        .name = name.path,
        .architecture = name.architecture,
        .binary = search->tree ? name.path : canonical,
        .folder = folder,
    };
    entry->request = describe_request(entry, canonical, arena);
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

static void put_problem(byte_vec *section, const struct problem *problem)
{
    bytes_put_uleb(section, problem->code);
    bytes_put_uleb(section, (uint64_t)problem->error_number);
    bytes_put_uleb(section, problem->number);
    bytes_put_uleb(section, problem->limit);
    bytes_put_string(section, problem->subject ? problem->subject : "");
    bytes_put_string(section, problem->other ? problem->other : "");
    bytes_put_string(section, problem->detail ? problem->detail : "");
}

static struct problem take_problem(struct cursor *section)
{
    struct problem problem = {.code = (enum problem_code)cursor_uleb(section)};
    problem.error_number = (int)cursor_uleb(section);
    problem.number = cursor_uleb(section);
    problem.limit = cursor_uleb(section);
    problem.subject = cursor_string(section);
    problem.other = cursor_string(section);
    problem.detail = cursor_string(section);
    return problem;
}

/* A stamp's kind is the position of its probe here. */
static const struct probe *const probes[] = {&probe_lasting_file, &probe_real_path,
                                             &probe_tree_name,    &probe_tree_id,
                                             &probe_spellings,    &probe_mapping};

static void put_stamps(byte_vec *section, const struct stamps *stamps)
{
    bytes_put_uint(section, stamps->urgency == URGENCY_MISS, 1);
    for (size_t i = 0; i < stamps->items.count; i++) {
        const struct stamp *stamp = &stamps->items.items[i];
        for (size_t kind = 0; kind < COUNT_OF(probes); kind++) {
            if (probes[kind] != stamp->probe)
                continue;
            bytes_put_uint(section, kind, 1);
            bytes_put_string(section, stamps_text(stamps, stamp->subject));
            bytes_put_uint(section, stamp->value, sizeof stamp->value);
        }
    }
}

/* Returns false if they are damaged. */
static bool take_stamps(struct cursor section, struct file_tree *tree, struct stamps *stamps)
{
    if (cursor_u8(&section))
        stamps->urgency = URGENCY_MISS;
    while (cursor_left(&section) > 0) {
        unsigned kind = cursor_u8(&section);
        const char *subject = cursor_string(&section);
        uint64_t value = cursor_u64(&section);
        if (section.failed || kind >= COUNT_OF(probes))
            return false;
        stamps_put(stamps, (struct stamp){probes[kind], tree, .value = value}, subject);
    }
    return !section.failed;
}

void cache_entry_put_provenance(const struct cache_entry *entry, const struct stamps *stamps,
                                const struct problem *remark, byte_vec *section)
{
    put_block(section, program_id());
    put_block(section, entry->request);
    put_problem(section, remark ? remark : &(struct problem){0});
    bytes_put_uleb(section, entry->search->settings->cache.size_limit);
    put_stamps(section, stamps);
}

struct provenance {
    struct problem remark;
    uint64_t size_limit;
    struct cursor stamps;
};

/* Says in the log why an entry is not used. Returns false. */
#define DECLINE(entry, log, format, ...)                                                           \
    (log_detail((log), "cache: not used for '%s': " format, (entry)->name, __VA_ARGS__), false)

static const char damaged[] = "its entry is damaged";

/* Fails if another program wrote the file, or if any file that it was built from has changed. */
static bool check_provenance(const struct cache_entry *entry, const struct index_file *file,
                             struct provenance *provenance, const struct log_sink *log)
{
    struct cursor cursor = index_cursor(file, file->sections[INDEX_PROVENANCE]);
    if (!next_block_is(&cursor, program_id()) && !cursor.failed)
        return DECLINE(entry, log, "%s", "another build of this program wrote its entry");
    bool is_ours = next_block_is(&cursor, entry->request);
    provenance->remark = take_problem(&cursor);
    provenance->size_limit = cursor_uleb(&cursor);
    provenance->stamps = cursor;
    struct stamps stamps;
    stamps_init(&stamps, NULL);
    bool holds = true;
    if (cursor.failed || !is_ours || !take_stamps(cursor, entry->search->tree, &stamps))
        holds = DECLINE(entry, log, "%s", damaged);
    else if (stamps_check(&stamps, URGENCY_NOW) != FILE_UNCHANGED)
        holds = DECLINE(entry, log, "its entry is out of date: '%s' has changed",
                        stamps_changed_subject(&stamps));
    stamps_clear(&stamps);
    return holds;
}

static struct object *open_entry(const struct cache_entry *entry, struct provenance *provenance,
                                 const struct log_sink *log)
{
    struct error error;
    struct object *index = object_open(entry->path, NULL, &log_silence, &error);
    bool is_good;
    if (!index && error.problem.code == PROBLEM_NO_SUCH_FILE)
        is_good = DECLINE(entry, log, "it has no entry in '%s'", entry->folder);
    else if (!index || !index->has_answers)
        is_good = DECLINE(entry, log, "%s", damaged);
    else
        is_good = check_provenance(entry, index_file_of(index), provenance, log);
    if (is_good)
        return index;
    object_close(index);
    return NULL;
}

struct object *cache_entry_open(const struct cache_entry *entry)
{
    return open_entry(entry, &(struct provenance){0}, &log_silence);
}

/* Fails if the binary is gone, or is no longer the one that the caller has opened. */
static bool map_binary(const struct cache_entry *entry, const struct image *opened,
                       struct image *binary)
{
    const struct log_sink *log = &entry->search->settings->log;
    int failure = image_map(binary, entry->name);
    if (failure)
        return DECLINE(entry, log, "%s", strerror(failure));
    return !opened || images_are_same_file(opened, binary) ||
           DECLINE(entry, log, "%s", "the file has just been replaced");
}

struct object *cache_entry_use(const struct cache_entry *entry, const struct image *opened,
                               struct image *binary)
{
    const struct log_sink *log = &entry->search->settings->log;
    struct provenance provenance = {0};
    struct object *index = open_entry(entry, &provenance, log);
    if (!index)
        return NULL;
    if (!map_binary(entry, opened, binary)) {
        image_close(binary);
        object_close(index);
        return NULL;
    }
    log_detail(log, "cache: using '%s' for '%s'", entry->path, entry->name);
    cache_folder_mark_used(entry->path);
    if (entry->search->stamps)
        take_stamps(provenance.stamps, entry->search->tree, entry->search->stamps);
    if (provenance.remark.code == PROBLEM_DEBUG_FILE_OF_OTHER_BUILD)
        log_message(log, MESSAGE_WARNING, &provenance.remark, "%s", "");
    return index;
}

struct object *cache_entry_open_binary(const struct cache_entry *entry, const struct object *index,
                                       const struct image *binary)
{
    struct error error;
    struct object *object =
        object_open(entry->name, &(struct object_choice){.architecture = entry->architecture},
                    &entry->search->settings->log, &error);
    if (object && images_are_same_file(&object->image, binary) &&
        object->layout.section_count == index->layout.section_count)
        return object;
    object_close(object);
    return NULL;
}

struct object *cache_entry_abandon(const struct cache_entry *entry, const struct object *index,
                                   const struct image *binary)
{
    const struct log_sink *log = &entry->search->settings->log;
    log_detail(log, "cache: no longer used for '%s': %s", entry->name, damaged);
    struct stat status;
    if (stat(entry->path, &status) == 0 && is_same_file(&status, &index->image.status))
        unlink(entry->path); /* unless a writer has replaced it */

    struct object *object = cache_entry_open_binary(entry, index, binary);
    if (!object)
        log_warning(log, PROBLEM_CACHE_BINARY_GONE, .subject = entry->name);
    return object;
}

bool cache_entry_is_intact(const struct object *index)
{
    const struct index_file *file = index_file_of(index);
    return index_verify_chunks(file, 0, file->data_size);
}

bool cache_entry_was_refused(const struct cache_entry *entry, struct error *reason)
{
    struct stat note, binary;
    if (stat(entry->refusal_path, &note) != 0 || note.st_mtime <= time(NULL) - REFUSAL_SECONDS)
        return false;
    if (note.st_size == 0) {
        error_set(reason, PROBLEM_CACHE_WRITER_FAILED);
        return stat(entry->name, &binary) == 0 && !time_is_later(binary.st_ctim, note.st_mtim);
    }

    struct image image = {0};
    struct index_file file = {0};
    struct damage damage;
    damage_init(&damage, entry->refusal_path, &log_silence);
    struct provenance provenance = {0};
    bool still_holds = image_map(&image, entry->refusal_path) == 0 &&
                       index_file_open(&file, image.data, image.size, &damage, reason) &&
                       check_provenance(entry, &file, &provenance, &log_silence) &&
                       provenance.size_limit == entry->search->settings->cache.size_limit;
    if (still_holds)
        error_keep(reason, &provenance.remark);
    index_file_close(&file);
    image_close(&image);
    return still_holds;
}
