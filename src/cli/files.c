#include "cli/files.h"

#include "base/error.h"
#include "cli/diag.h"

static struct address_space *open_space(const struct process_option *process, struct error *error)
{
    if (process->kind == PROCESS_LIVE)
        return address_space_from_process(process->pid, error);
    return process->kind == PROCESS_CORE ? address_space_from_core(process->path, error)
                                         : address_space_from_maps(process->path, error);
}

bool files_open(struct files *files, const struct options *options)
{
    *files = (struct files){.cache = module_cache_create(&options->module,
                                                         options->search_directories.items,
                                                         options->search_directories.count)};
    struct error error;
    if (options->file || options->build_id) {
        files->main =
            module_cache_open_main(files->cache, options->file, options->build_id, &error);
        if (!files->main) {
            if (error.kind != ERROR_EMPTY_FILE) /* GNU says nothing of that. */
                diag_print("%s", error.message);
            return false;
        }
    }
    if (options->process.kind == PROCESS_NONE)
        return true;
    files->space = open_space(&options->process, &error);
    if (!files->space)
        diag_print("%s", error.message);
    return files->space != NULL;
}

void files_close(struct files *files)
{
    address_space_free(files->space);
    module_cache_free(files->cache);
}

void files_check(const struct files *files)
{
    const char *path = files->main ? module_overwritten_file(files->main) : NULL;
    if (path)
        diag_fatal("%s: the file was truncated or overwritten while in use", path);
}
