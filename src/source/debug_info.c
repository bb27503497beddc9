#include "source/debug_info.h"

#include "base/log.h"

#include <stddef.h>

/* Stabs, DWARF 1 and ECOFF tables inside ELF. */
static bool has_older_format(const struct object *object)
{
    return object_has_section(object, ".stab") || object_has_section(object, ".debug") ||
           object_has_section(object, ".mdebug");
}

static struct object *watch(struct debug_info *info, struct object *object)
{
    if (object)
        stamps_add_open(info->stamps, object->path, &object->image, &object->layout);
    return object;
}

/* Returns the file to answer from, or NULL. */
static struct object *find_main_file(struct debug_info *info)
{
    struct object *object = info->object;
    if (object->has_answers) {
        log_detail(&info->settings->log, "debug information: using the saved index '%s'",
                   object->path);
        return object;
    }
    if (!object->dwarf_is_readable)
        return NULL;
    if (object_pdb(object)) {
        log_detail(&info->settings->log, "debug information: using the PDB '%s'", object->path);
        info->pdb_object = object;
        return object;
    }
    bool has_dwarf = object_has_section(object, ".debug_info");
    if (has_dwarf)
        log_detail(&info->settings->log, "debug information: using the DWARF in '%s'",
                   object->path);
    /* MinGW's start-up code adds DWARF even to a program whose own lines are in a PDB. */
    if (!has_dwarf || object->layout.conventions.has_windows_paths)
        info->separate = debug_files_find_separate(object, &info->context->search);
    struct object *separate = watch(info, info->separate.object);
    if (separate && object_pdb(separate))
        info->pdb_object = separate;
    return has_dwarf && !(separate && separate->has_answers) ? object : separate;
}

void debug_info_open(struct debug_info *info, struct object *object,
                     const struct resolver_context *context, struct stamps *stamps)
{
    *info = (struct debug_info){object, context->search.settings, context, .stamps = stamps};
    struct object *found = find_main_file(info);
    if (found && found->has_answers) {
        info->answers_object = found;
    } else if (found && object_has_section(found, ".debug_info")) {
        info->has_lines = true;
        info->dwarf_object = found;
        if (found != object)
            object_share_layout(object, found);
        info->supplement = debug_files_find_supplement(found, &context->search);
        watch(info, info->supplement.object);
    }
    info->symbols = symbols_open(object, info->separate.object, info->settings->demangler);
    info->is_kernel_module =
        object->layout.is_relocatable && object_has_section(object, ".modinfo");
    info->reads_call_sites = info->settings->reads_call_sites && !object_knows_calls(object);
    info->needs_libbfd =
        object->layout.conventions.libbfd_names_code || has_older_format(found ? found : object);
}

void debug_info_close(struct debug_info *info)
{
    symbols_close(info->symbols);
    object_close(info->supplement.object);
    object_close(info->separate.object);
}

bool debug_info_is_damaged(const struct debug_info *info)
{
    return info->object->damage.found || (info->dwarf_object && info->dwarf_object->damage.found) ||
           (info->pdb_object && info->pdb_object->damage.found) ||
           (info->supplement.object && info->supplement.object->damage.found);
}
