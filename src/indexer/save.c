#include "indexer/save.h"

#include "base/arena.h"
#include "base/image.h"
#include "base/layout.h"
#include "base/log.h"
#include "base/memory.h"
#include "base/sort.h"
#include "base/vec.h"
#include "changes/stamps.h"
#include "format/index/answers.h"
#include "format/index/checksums.h"
#include "format/index/file.h"
#include "format/index/index.h"
#include "format/index/symbols.h"
#include "format/object.h"
#include "format/symbol.h"
#include "indexer/relay.h"
#include "search/file_identity.h"
#include "source/debug_info.h"
#include "symbols/kernel_release.h"
#include "symbols/symbols.h"
#include "symbols/trampolines.h"

#include <limits.h>
#include <stdlib.h>
#include <sys/stat.h>

/* An index of the same build that is about to be replaced. Its debug files may be gone for good. */
struct old_index {
    struct object *object;
    struct answer_reader reader;
    struct answer_block block;
    struct answer answer;
    bool has_more_frames; /* It was made with a file that the new one lacks. */
};

struct saving {
    const struct layout *layout;
    struct answer_writer *answers;
    struct relay *relay;             /* to the writer */
    struct reason first_absent_file; /* One that could not be opened counts as the first. */
    struct old_index *old;           /* or NULL */
};

static bool is_for_absent_file(const struct reason *reason)
{
    return reason->kind == REASON_DEBUG_FILE_ABSENT || reason->kind == REASON_DWZ_FILE_ABSENT ||
           reason->kind == REASON_DWO_FILE_ABSENT || reason->kind == REASON_OBJECT_FILE_ABSENT;
}

static void write_range(void *answers, const struct answer *answer, bool is_row)
{
    answer_writer_add(answers, answer, is_row);
}

static void compare_with_old(struct old_index *old, struct section_offset position)
{
    if (!old || old->has_more_frames)
        return;
    old->answer.position = position;
    old->has_more_frames = answer_reader_find(&old->reader, &old->block, &old->answer, false) &&
                           !is_for_absent_file(&old->answer.reason);
}

static void save_range(void *context, const struct answer *answer, uint64_t length, bool is_row)
{
    (void)length;
    struct saving *saving = context;
    relay_add(saving->relay, answer, is_row);
    if (!is_for_absent_file(&answer->reason))
        return;
    struct reason *first = &saving->first_absent_file;
    if (first->kind == REASON_NONE || (answer->reason.error_number && !first->error_number))
        *first = answer->reason;
    compare_with_old(saving->old, answer->position);
}

static void save_row_section(void *context, const struct section *section)
{
    const struct saving *saving = context;
    answer_writer_add_row_section(saving->answers, layout_section_index(saving->layout, section));
}

/* An index that is damaged, or from a later release, counts too. */
static bool is_index(const char *path)
{
    struct error error;
    struct object *object = object_open(path, NULL, &log_silence, &error);
    enum problem_code code = object ? PROBLEM_NOT_RECOGNISED : error.problem.code;
    bool has_answers = object && object->has_answers;
    object_close(object);
    return has_answers || code == PROBLEM_INDEX_DAMAGED || code == PROBLEM_INDEX_TRUNCATED ||
           code == PROBLEM_INDEX_SECTION_TOO_NEW || code == PROBLEM_INDEX_TOO_NEW;
}

/* Returns the name to replace, which is not a link, or NULL. */
static const char *find_destination(const char *path, char target[PATH_MAX], struct error *error)
{
    struct stat link, status;
    if (lstat(path, &link) != 0)
        return path;
    bool exists = stat(path, &status) == 0;
    if (exists && !S_ISREG(status.st_mode))
        error_set(error, PROBLEM_OUTPUT_NOT_ORDINARY_FILE, .subject = path);
    else if (exists && status.st_size > 0 && !is_index(path))
        error_set(error, PROBLEM_OUTPUT_NOT_AN_INDEX, .subject = path);
    else if (!S_ISLNK(link.st_mode))
        return path;
    else if (realpath(path, target) && paths_are_same_file(path, target))
        return target;
    else
        error_set(error, PROBLEM_OUTPUT_IS_BROKEN_LINK, .subject = path);
    return NULL;
}

static void list_symbol(void *context, const struct symbol *symbol)
{
    struct symbol_list *list = context;
    VEC_PUSH(&list->all) = symbol;
}

/* Writes all but the answers. */
static void describe_binary(const struct debug_info *info, struct index_writer *writer)
{
    struct arena arena = {0};
    index_write_layout(writer, info->object, info->has_lines,
                       kernel_release_read(info->object, info->symbols, &arena));
    arena_free(&arena);

    struct symbol_list list = {.is_complete = symbols_are_complete(info->symbols)};
    list.versioned_count = symbols_visit_by_name(info->symbols, list_symbol, &list);
    index_write_symbols(writer, info->object, &list);
    VEC_FREE(&list.all);

    keyed_vec trampolines = {0};
    trampolines_list(info->object, info->symbols, &trampolines);
    index_write_code(writer, info->object, &trampolines);
    VEC_FREE(&trampolines);
}

static void describe_calls(struct resolver *resolver, struct index_writer *writer)
{
    const struct debug_info *info = resolver_info(resolver);
    const address_vec *listed = info->reads_call_sites ? resolver_walked_calls(resolver) : NULL;
    address_vec found = {0};
    bool is_complete = !listed && object_list_calls(info->object, &found);
    index_write_calls(writer, listed ? listed : &found, is_complete);
    VEC_FREE(&found);
}

static bool build(struct resolver *resolver, struct index_writer *writer, struct old_index *old,
                  struct reason *shortfall, struct error *error)
{
    const struct debug_info *info = resolver_info(resolver);
    const struct object *saved = info->answers_object;
    if (saved)
        return error_set(error, PROBLEM_ALREADY_INDEX, .subject = saved->path);

    struct saving saving = {
        .layout = &info->object->layout, .answers = answer_writer_create(writer), .old = old};
    saving.relay = relay_open(write_range, saving.answers);
    bool is_whole = resolver_walk(
        resolver, &(struct walk_visitor){save_range, save_row_section, &saving}, error);
    relay_close(saving.relay);
    struct reason reason_for_no_rows = resolver_reason_for_file(resolver);
    answer_writer_finish(saving.answers, &reason_for_no_rows);
    *shortfall =
        reason_for_no_rows.kind != REASON_NONE ? reason_for_no_rows : saving.first_absent_file;

    if (is_whole) {
        describe_binary(info, writer);
        describe_calls(resolver, writer);
        struct checksum_list checksums = {0};
        resolver_visit_checksums(resolver, checksum_list_add, &checksums);
        index_write_checksums(writer, &checksums);
    }
    if (stamps_check(info->stamps, URGENCY_NOW) == FILE_OVERWRITTEN)
        is_whole =
            error_set(error, PROBLEM_OVERWRITTEN, .subject = stamps_changed_subject(info->stamps));
    return is_whole;
}

bool index_build(struct resolver *resolver, struct index_writer *writer, struct reason *shortfall,
                 struct error *error)
{
    return build(resolver, writer, NULL, shortfall, error);
}

static bool are_same_build(struct object *first, struct object *second)
{
    struct arena arena = {0};
    struct file_identity a = file_identity_of(first, &arena), b = file_identity_of(second, &arena);
    bool is_same = file_identity_same_build(&a, &b);
    arena_free(&arena);
    return is_same;
}

/* Returns NULL unless there is an intact index of the binary's build. */
static struct old_index *open_old(const char *path, struct object *binary)
{
    struct error ignored;
    struct object *object = object_open(path, NULL, &log_silence, &ignored);
    const struct index_file *file = object ? index_file_of(object) : NULL;
    if (!file || !are_same_build(object, binary) ||
        !index_verify_chunks(file, 0, file->data_size)) {
        object_close(object);
        return NULL;
    }
    struct old_index *old = memory_zeroed(1, sizeof *old);
    old->object = object;
    answer_reader_open(&old->reader, file);
    return old;
}

/* Lines count most, and then frames, symbols and calls. */
static bool is_more_complete(const struct old_index *old, const struct debug_info *info)
{
    if (old->object->answers_have_lines != info->has_lines)
        return !info->has_lines;
    if (info->has_lines && old->has_more_frames)
        return true;
    if (object_has_full_symbols(old->object) != symbols_are_complete(info->symbols))
        return !symbols_are_complete(info->symbols);
    return object_knows_calls(old->object) && !object_knows_calls(info->object);
}

bool index_save(struct resolver *resolver, const char *path, struct reason *shortfall,
                struct error *error)
{
    char target[PATH_MAX];
    /* The destination is checked first to save a hopeless run, and again as it may have changed. */
    if (!find_destination(path, target, error))
        return false;
    const struct debug_info *info = resolver_info(resolver);
    struct old_index *old = open_old(path, info->object);
    struct index_writer writer = {0};
    bool is_made = build(resolver, &writer, old, shortfall, error);
    if (is_made && old && is_more_complete(old, info))
        is_made = error_set(error, PROBLEM_OUTPUT_IS_BETTER, .subject = path);
    object_close(old ? old->object : NULL);
    free(old);
    bool is_saved = is_made && (path = find_destination(path, target, error)) &&
                    index_writer_save(&writer, path, error);
    index_writer_free(&writer);
    return is_saved;
}
