#include "symbolizer/source_files.h"

#include "base/arena.h"
#include "base/c_string.h"
#include "base/hash.h"
#include "base/image.h"
#include "base/log.h"
#include "base/memory.h"
#include "base/problem.h"
#include "base/settings.h"
#include "base/sort.h"
#include "base/vec.h"
#include "changes/probes.h"
#include "changes/stamps.h"
#include "search/file_names.h"
#include "search/file_tree.h"
#include "search/guard.h"

#include <fcntl.h>
#include <hashtab.h>
#include <libiberty.h>
#include <limits.h>
#include <safe-ctype.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>
#include <sys/param.h>
#include <sys/stat.h>
#include <unistd.h>

enum {
    CANDIDATE_LIMIT = 64,
    /* The user did not ask to search the current directory, which may be a whole disk. This many
     * entries are enough for a built kernel. */
    CURRENT_TREE_ENTRY_LIMIT = 250000,
    REMEMBERED_WARNING_LIMIT = 1 << 20, /* in bytes */
};

/* libiberty has this, and does not install its header. */
void *md5_buffer(const char *bytes, size_t size, void *digest);

struct source_text {
    const char *path;
    char *bytes; /* with room for a terminator, or NULL if there is no file */
    size_t size;
    struct timespec modified;
};

/* The cached result of one search. */
struct known_source {
    struct wanted_source wanted;
    struct source_text text;
    VEC(const char *) lines;
    const struct problem *problem; /* why the first refused file was refused */
    /* Only the base name matches, so the text must mention a frame's function. */
    bool is_doubtful;
    struct stamps stamps;
    size_t size; /* memory used, in bytes */
    struct arena arena;
};

struct source_slot {
    uint64_t key; /* a hash of the source's path and the binary's */
    struct known_source *known;
    struct source_slot *next;
};

struct source_finder {
    struct search_options options;
    struct file_tree *current_tree;

    struct table slots;
    struct source_slot *first_slot;
    struct arena slot_arena;
    size_t known_size;

    struct string_set warned;
    struct arena warned_arena;
};

struct source_finder *source_finder_create(struct search_options options)
{
    static const char *const here[] = {"."};
    struct source_finder *finder = memory_zeroed(1, sizeof *finder);
    finder->options = options;
    finder->current_tree = file_tree_create((struct tree_options){
        here, 1, CURRENT_TREE_ENTRY_LIMIT, options.guard, &log_silence, options.pacer});
    return finder;
}

static void forget(struct source_finder *finder, struct known_source *known)
{
    finder->known_size -= known->size;
    free(known->text.bytes);
    VEC_FREE(&known->lines);
    stamps_clear(&known->stamps);
    arena_free(&known->arena);
    free(known);
}

static void forget_all(struct source_finder *finder)
{
    for (; finder->first_slot; finder->first_slot = finder->first_slot->next)
        forget(finder, finder->first_slot->known);
    table_free(&finder->slots);
    arena_free(&finder->slot_arena);
}

static void forget_warnings(struct source_finder *finder)
{
    string_set_free(&finder->warned);
    arena_free(&finder->warned_arena);
}

void source_finder_free(struct source_finder *finder)
{
    if (!finder)
        return;
    forget_all(finder);
    forget_warnings(finder);
    file_tree_free(finder->current_tree);
    free(finder);
}

static bool is_below(struct known_source *known, const char *directory, const char *real_path)
{
    char root[PATH_MAX];
    stamps_add(&known->stamps, &probe_real_path, NULL, directory);
    return realpath(directory, root) && take_prefix(&real_path, root) &&
           (*real_path == '/' || strcmp(root, "/") == 0);
}

static bool is_below_a_root(const struct source_finder *finder, struct known_source *known,
                            const char *real_path)
{
    const struct settings *settings = finder->options.settings;
    bool is_inside = is_below(known, ".", real_path);
    for (size_t i = 0; i < settings->search_directories.count && !is_inside; i++)
        is_inside = is_below(known, settings->search_directories.items[i], real_path);
    return is_inside;
}

static void note_refusal(struct known_source *known, enum problem_code code, const char *path,
                         const char *detail)
{
    if (!known->problem)
        known->problem = problem_copy(
            PROBLEM(code, .subject = path, .other = known->wanted.binary, .detail = detail),
            &known->arena);
}

/* True if a source path that came from a report may be shown. Sets `real_path`, the path to
 * open. */
static bool may_show(const struct source_finder *finder, struct known_source *known,
                     const char *path, char real_path[PATH_MAX])
{
    if (file_guard_forbids_path(finder->options.guard, path))
        note_refusal(known, PROBLEM_OFF_LIMITS, path, NULL);
    else if (!realpath(path, real_path) || !is_below_a_root(finder, known, real_path))
        note_refusal(known, PROBLEM_SOURCE_OUTSIDE, path, NULL);
    else if (!file_name_is_source(real_path))
        note_refusal(known, PROBLEM_SOURCE_NOT_A_LANGUAGE, path, NULL);
    else
        return true;
    return false;
}

/* GNU's assembler stores the digest as a number, in the target's byte order. */
static bool has_digest(const void *bytes, size_t size, struct source_checksum wanted)
{
    _Alignas(uint32_t) uint8_t digest[sizeof wanted], reversed[sizeof wanted];
    md5_buffer(bytes, size, digest);
    for (size_t i = 0; i < sizeof digest; i++)
        reversed[sizeof digest - 1 - i] = digest[i];
    return memcmp(&wanted, digest, sizeof wanted) == 0 ||
           memcmp(&wanted, reversed, sizeof wanted) == 0;
}

/* Also accepts the text with CRLF for LF or the reverse, as a checkout on another system has it. */
static bool has_checksum(const struct source_text *text, struct source_checksum wanted)
{
    if (has_digest(text->bytes, text->size, wanted))
        return true;
    bool adds_returns = !memmem(text->bytes, text->size, "\r\n", 2);
    VEC(char) other = {0};
    VEC_RESERVE(&other, text->size);
    for (const char *at = text->bytes; at < text->bytes + text->size; at++) {
        if (adds_returns && *at == '\n')
            VEC_PUSH(&other) = '\r';
        if (adds_returns || *at != '\r')
            VEC_PUSH(&other) = *at;
    }
    bool is_same = has_digest(other.items, other.count, wanted);
    VEC_FREE(&other);
    return is_same;
}

/* Reads only a regular file, as opening a device or a FIFO can block or have effects. The caller
 * frees the bytes. */
static struct source_text read_candidate(const struct source_finder *finder,
                                         struct known_source *known, const char *path)
{
    struct stat status;
    char real_path[PATH_MAX];
    bool is_restricted = known->wanted.is_from_report;
    stamps_add_file(&known->stamps, path);
    if (stat(path, &status) != 0 || !S_ISREG(status.st_mode) || status.st_size == 0 ||
        status.st_size > SOURCE_SIZE_LIMIT ||
        (is_restricted && !may_show(finder, known, path, real_path)))
        return (struct source_text){0};
    int descriptor =
        open(is_restricted ? real_path : path, O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOCTTY);
    if (descriptor < 0)
        return (struct source_text){0};
    struct source_text text = {arena_copy_string(&known->arena, path),
                               memory_resize(NULL, (size_t)status.st_size + 1, 1),
                               .modified = status.st_mtim};
    ssize_t size = read(descriptor, text.bytes, (size_t)status.st_size);
    close(descriptor);
    text.size = (size_t)MAX(size, 0);
    if (!source_checksum_is_known(known->wanted.checksum) ||
        has_checksum(&text, known->wanted.checksum))
        return text;
    note_refusal(known, PROBLEM_SOURCE_DIFFERS, path, NULL);
    free(text.bytes);
    return (struct source_text){0};
}

/* Returns the names in the path, without any "." and with each ".." applied or dropped. The file
 * may have been built on Windows. */
static const char *plain_relative_path(const char *path, struct arena *arena)
{
    char *plain = arena_alloc(arena, strlen(path) + 2, 1), *end = plain;
    while (*(path += strspn(path, "/\\"))) {
        size_t length = strcspn(path, "/\\");
        if (length == 2 && starts_with(path, ".."))
            end = end > plain ? memrchr(plain, '/', (size_t)(end - plain)) : end;
        else if (length > 1 || *path != '.')
            end = mempcpy(stpcpy(end, "/"), path, length);
        path += length;
    }
    *end = '\0';
    return end > plain ? plain + 1 : plain; /* without the first slash */
}

/* Sorting `order` puts the best path first. */
struct candidates {
    keyed_vec order;
    VEC(const char *) paths;
};

/* More directories in common with `wanted` rank higher. Among equals, a file wins whose whole path
 * below its root is a suffix of `wanted`: include/list.h over tools/include/list.h. */
static void add_candidate(struct candidates *candidates, const char *path, const char *wanted,
                          bool is_suffix)
{
    uint64_t score = 2 * file_name_shared_directories(path, wanted) + is_suffix;
    VEC_PUSH(&candidates->order) = (struct keyed){UINT64_MAX - score, candidates->paths.count};
    VEC_PUSH(&candidates->paths) = path;
}

static void add_namesakes(struct candidates *candidates, struct file_tree *tree, const char *wanted,
                          struct known_source *known)
{
    if (!tree)
        return;
    stamps_add(&known->stamps, &probe_tree, tree, "");
    struct tree_files files = file_tree_named(tree, wanted);
    for (size_t i = 0; i < files.count; i++)
        if (strcmp(lbasename(files.items[i]->path), lbasename(wanted)) == 0)
            add_candidate(candidates, files.items[i]->path, wanted, false);
}

/* Adds the longest suffix of `wanted` that exists below the root. */
static void add_longest_suffix(struct candidates *candidates, const char *root, const char *wanted,
                               struct known_source *known)
{
    for (const char *suffix = wanted; suffix;) {
        char path[PATH_MAX];
        bool fits = snprintf(path, sizeof path, "%s/%s", root, suffix) < PATH_MAX;
        if (fits)
            stamps_add_file(&known->stamps, path);
        if (fits && access(path, F_OK) == 0) {
            add_candidate(candidates, arena_copy_string(&known->arena, path), wanted, true);
            return;
        }
        const char *slash = strchr(suffix, '/');
        suffix = slash ? slash + 1 : NULL;
    }
}

static void find_moved(struct source_finder *finder, struct known_source *known)
{
    const struct settings *settings = finder->options.settings;
    const char *wanted = plain_relative_path(known->wanted.path, &known->arena);
    struct candidates candidates = {0};
    add_longest_suffix(&candidates, ".", wanted, known);
    for (size_t i = 0; i < settings->search_directories.count; i++)
        add_longest_suffix(&candidates, settings->search_directories.items[i], wanted, known);
    add_namesakes(&candidates, finder->current_tree, wanted, known);
    add_namesakes(&candidates, finder->options.tree, wanted, known);
    sort_keyed(candidates.order.items, candidates.order.count);

    /* Without a checksum, only the top-ranked candidates count, and their texts must agree. */
    bool is_checked = source_checksum_is_known(known->wanted.checksum);
    const struct keyed *order = candidates.order.items;
    for (size_t i = 0; i < MIN(candidates.order.count, CANDIDATE_LIMIT); i++) {
        if (is_checked ? known->text.bytes != NULL : order[i].key != order[0].key)
            break;
        struct source_text text =
            read_candidate(finder, known, candidates.paths.items[order[i].value]);
        if (!known->text.bytes) {
            known->text = text;
            continue;
        }
        bool differs = text.bytes && (text.size != known->text.size ||
                                      memcmp(text.bytes, known->text.bytes, text.size) != 0);
        free(text.bytes);
        if (differs) {
            note_refusal(known, PROBLEM_SOURCE_AMBIGUOUS, known->text.path, text.path);
            free(known->text.bytes);
            known->text = (struct source_text){0};
            break;
        }
    }
    known->is_doubtful = known->text.bytes && !is_checked &&
                         file_name_shared_directories(known->text.path, wanted) == 0;
    if (known->is_doubtful)
        note_refusal(known, PROBLEM_SOURCE_UNRELATED, known->text.path, NULL);
    VEC_FREE(&candidates.order);
    VEC_FREE(&candidates.paths);
}

static void split_lines(struct known_source *known)
{
    static const char byte_order_mark[] = "\xef\xbb\xbf";
    char *line = known->text.bytes, *end = line + known->text.size;
    *end = '\0';
    line += starts_with(line, byte_order_mark) ? strlen(byte_order_mark) : 0;
    while (line < end) {
        char *newline = memchr(line, '\n', (size_t)(end - line));
        size_t length = (size_t)((newline ? newline : end) - line);
        bool has_return = length > 0 && line[length - 1] == '\r';
        line[has_return ? length - 1 : length] = '\0';
        VEC_PUSH(&known->lines) = line;
        line += length + 1;
    }
}

static void warn_once(struct source_finder *finder, const struct problem *problem)
{
    if (arena_size(&finder->warned_arena) > REMEMBERED_WARNING_LIMIT)
        forget_warnings(finder);
    char key[PATH_MAX];
    snprintf(key, sizeof key, "%d %s", problem->code, problem->subject);
    size_t size = arena_size(&finder->warned_arena);
    string_set_intern(&finder->warned, key, &finder->warned_arena);
    if (arena_size(&finder->warned_arena) > size)
        log_message(&finder->options.settings->log, MESSAGE_WARNING, problem, "%s", "");
}

static struct known_source *search(struct source_finder *finder, const struct wanted_source *wanted)
{
    struct known_source *known = memory_zeroed(1, sizeof *known);
    known->wanted = *wanted;
    known->wanted.path = arena_copy_string(&known->arena, wanted->path);
    known->wanted.binary = arena_copy_string(&known->arena, wanted->binary);
    stamps_init(&known->stamps, finder->options.pacer);
    known->text = read_candidate(finder, known, wanted->path);
    if (!known->text.bytes && strnlen(wanted->path, PATH_MAX) < PATH_MAX)
        find_moved(finder, known);
    if (known->text.bytes) {
        log_detail(&finder->options.settings->log, "source: found '%s'", known->text.path);
        split_lines(known);
    }
    known->size = sizeof *known + known->text.size + stamps_memory(&known->stamps) +
                  arena_size(&known->arena);
    finder->known_size += known->size;
    return known;
}

static bool is_same_request(const struct wanted_source *a, const struct wanted_source *b)
{
    return strcmp(a->path, b->path) == 0 && strcmp(a->binary, b->binary) == 0 &&
           memcmp(&a->checksum, &b->checksum, sizeof a->checksum) == 0 &&
           a->is_from_report == b->is_from_report;
}

static const struct known_source *get_source(struct source_finder *finder,
                                             const struct wanted_source *wanted)
{
    uint64_t key =
        (uint64_t)htab_hash_string(wanted->path) << 32 | htab_hash_string(wanted->binary);
    struct source_slot *slot = table_find(&finder->slots, key);
    if (slot && is_same_request(&slot->known->wanted, wanted) &&
        stamps_check(&slot->known->stamps, URGENCY_USUAL) == FILE_UNCHANGED)
        return slot->known;
    if (finder->known_size > SOURCE_SIZE_LIMIT)
        forget_all(finder);
    slot = table_intern(&finder->slots, key, &finder->slot_arena, sizeof *slot);
    if (slot->known) {
        forget(finder, slot->known);
    } else {
        slot->next = finder->first_slot;
        finder->first_slot = slot;
    }
    return slot->known = search(finder, wanted);
}

/* True if the word is a whole part of the name. In a mangled name, a part follows a number, and the
 * mangling's own letters may follow it. */
static bool is_part_of(const char *name, const char *word, size_t length)
{
    for (const char *at = name; *at; at++)
        if ((at == name || !ISALPHA(at[-1])) && strncasecmp(at, word, length) == 0 &&
            (!ISALPHA(at[length]) || (at > name && ISDIGIT(at[-1]))))
            return true;
    return false;
}

/* Looks for a word of the function's name in the frame's line and those before it. */
static bool mentions_function(const struct known_source *known, const struct frame *frame)
{
    enum { LONGEST_FUNCTION = 2000, LONGEST_NAME = 1024 };
    if (!frame->function || strnlen(frame->function, LONGEST_NAME) == LONGEST_NAME)
        return true;

    for (uint32_t line = frame->line; line > 0 && frame->line - line < LONGEST_FUNCTION; line--) {
        for (const char *word = known->lines.items[line - 1]; *word;) {
            size_t length = 0;
            while (ISIDNUM(word[length]))
                length++;
            if (length > 0 && is_part_of(frame->function, word, length))
                return true;
            word += MAX(length, 1);
        }
    }
    return false;
}

struct source_excerpt source_finder_excerpt(struct source_finder *finder,
                                            const struct wanted_source *wanted,
                                            const struct frame *frame, unsigned radius)
{
    const struct known_source *known = get_source(finder, wanted);
    uint32_t line = frame->line;
    bool has_line = line <= known->lines.count;
    if (!has_line || (known->is_doubtful && !mentions_function(known, frame))) {
        const struct problem *problem =
            known->text.bytes && !known->is_doubtful ? NULL : known->problem;
        if (problem)
            warn_once(finder, problem);
        return (struct source_excerpt){.problem = problem};
    }
    if (!source_checksum_is_known(wanted->checksum) &&
        time_is_later(known->text.modified, wanted->built))
        warn_once(finder, PROBLEM(PROBLEM_SOURCE_NEWER, .subject = known->text.path,
                                  .other = wanted->binary));
    uint32_t first = line - MIN(radius, line - 1);
    return (struct source_excerpt){&known->lines.items[first - 1],
                                   MIN(line + radius, known->lines.count) - first + 1,
                                   .first_number = first};
}
