#include "index/save.h"

#include "base/arena.h"
#include "base/image.h"
#include "base/layout.h"
#include "base/log.h"
#include "base/sort.h"
#include "base/vec.h"
#include "changes/stamps.h"
#include "format/index/answers.h"
#include "format/index/checksums.h"
#include "format/index/file.h"
#include "format/index/index.h"
#include "format/object.h"
#include "format/symbol.h"
#include "index/relay.h"
#include "source/debug_info.h"
#include "symbols/kernel_release.h"
#include "symbols/symbols.h"
#include "symbols/trampolines.h"

#include <limits.h>
#include <stdlib.h>
#include <sys/stat.h>

struct saving {
    const struct layout *layout;
    struct answer_writer *answers;
    struct relay *relay; /* to the writer */
    struct reason first_absent_file;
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

static void save_range(void *context, const struct answer *answer, bool is_row)
{
    struct saving *saving = context;
    relay_add(saving->relay, answer, is_row);
    if ((saving->first_absent_file.kind == REASON_NONE && is_for_absent_file(&answer->reason)) ||
        (answer->reason.error_number && !saving->first_absent_file.error_number))
        saving->first_absent_file = answer->reason;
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

bool index_build(struct resolver *resolver, struct index_writer *writer, struct reason *shortfall,
                 struct error *error)
{
    const struct debug_info *info = resolver_info(resolver);
    const struct object *saved = info->answers_object;
    if (saved)
        return error_set(error, PROBLEM_ALREADY_INDEX, .subject = saved->path);

    struct saving saving = {.layout = &info->object->layout,
                            .answers = answer_writer_create(writer)};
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

bool index_save(struct resolver *resolver, const char *path, struct reason *shortfall,
                struct error *error)
{
    struct index_writer writer = {0};
    char target[PATH_MAX];
    /* The destination is checked first to save a hopeless run, and again as it may have changed. */
    bool is_saved =
        find_destination(path, target, error) && index_build(resolver, &writer, shortfall, error) &&
        (path = find_destination(path, target, error)) && index_writer_save(&writer, path, error);
    index_writer_free(&writer);
    return is_saved;
}
