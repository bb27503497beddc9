#include "symbolize/saved_index.h"

#include "base/layout.h"
#include "base/log.h"
#include "index/answer_writer.h"
#include "index/writer.h"
#include "object/object.h"
#include "object/saved_object.h"
#include "resolve/resolver.h"
#include "resolve/walk.h"
#include "symbolize/module_internal.h"

#include <stddef.h>
#include <sys/stat.h>

struct saving {
    const struct layout *layout;
    struct answer_writer *answers;
    struct reason first_absent_file;
};

static bool is_for_absent_file(const struct reason *reason)
{
    return reason->kind == REASON_DEBUG_FILE_ABSENT || reason->kind == REASON_DWZ_FILE_ABSENT ||
           reason->kind == REASON_DWO_FILE_ABSENT;
}

static void save_range(void *context, const struct answer *answer, bool is_row)
{
    struct saving *saving = context;
    answer_writer_add(saving->answers, answer, is_row);
    if (saving->first_absent_file.kind == REASON_NONE && is_for_absent_file(&answer->reason))
        saving->first_absent_file = answer->reason;
}

static void save_row_section(void *context, const struct section *section)
{
    const struct saving *saving = context;
    answer_writer_add_row_section(saving->answers, (size_t)(section - saving->layout->sections));
}

/* The index replaces whatever has its name, which must not be a device, a binary or a debug
 * file. */
static bool check_destination(const char *path, struct error *error)
{
    struct stat status;
    if (stat(path, &status) != 0)
        return true;
    if (!S_ISREG(status.st_mode))
        return error_set(error, ERROR_BAD_FILE, "cannot write %s: it is not an ordinary file",
                         path);
    struct log_sink silent = {0};
    struct object *existing = object_open(path, NULL, &silent, error);
    bool is_binary =
        existing && !existing->index && (existing->layout.is_elf || existing->layout.is_coff);
    object_close(existing);
    return !is_binary ||
           error_set(error, ERROR_BAD_FILE, "cannot write %s: that would replace a binary", path);
}

bool module_make_index(struct module *module, struct index_writer *writer, struct reason *shortfall,
                       struct error *error)
{
    struct object *object = module_object(module);
    struct resolver *resolver = module_resolver(module);
    const struct object *saved = resolver_parts(resolver).info->saved;
    if (saved)
        return error_set(error, ERROR_BAD_FILE, "%s: this is an index already", saved->path);

    struct saving saving = {.layout = &object->layout, .answers = answer_writer_create(writer)};
    bool is_whole = resolver_walk(
        resolver, &(struct walk){save_range, save_row_section, &saving, object->damage.log}, error);
    struct reason reason_for_no_rows = resolver_reason_for_file(resolver);
    answer_writer_finish(saving.answers, &reason_for_no_rows);
    *shortfall =
        reason_for_no_rows.kind != REASON_NONE ? reason_for_no_rows : saving.first_absent_file;

    if (is_whole)
        object_save_facts(object, resolver_symbols(resolver), writer);
    const char *overwritten = module_overwritten_file(module);
    if (overwritten)
        is_whole = error_set(error, ERROR_BAD_FILE,
                             "%s: the file was truncated or overwritten while in use", overwritten);
    return is_whole;
}

bool module_write_index(struct module *module, const char *path, struct reason *shortfall,
                        struct error *error)
{
    struct index_writer writer = {0};
    bool is_saved = check_destination(path, error) &&
                    module_make_index(module, &writer, shortfall, error) &&
                    index_writer_save(&writer, path, error);
    index_writer_free(&writer);
    return is_saved;
}
