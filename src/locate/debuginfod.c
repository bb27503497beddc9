#include "locate/debuginfod.h"

#include <config.h>

#include "base/log.h"
#include "base/problem.h"

#include <dlfcn.h>
#include <errno.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#if defined STATIC_PROGRAM
#define WHY_UNAVAILABLE PROBLEM_DEBUGINFOD_STATIC
#elif !defined HAVE_ELFUTILS_DEBUGINFOD_H
#define WHY_UNAVAILABLE PROBLEM_DEBUGINFOD_NOT_BUILT
#endif

#ifdef WHY_UNAVAILABLE
static void try_servers(struct file_search *search, const uint8_t *build_id, size_t size)
{
    (void)build_id;
    (void)size;
    log_warning(&search->options->settings->log, WHY_UNAVAILABLE);
}
#else
#include <elfutils/debuginfod.h>

#define LIBRARY_NAME "libdebuginfod.so.1"
#define PROGRESS "downloading debug information"

#define CLIENT_FUNCTIONS(X)                                                                        \
    X(debuginfod_begin)                                                                            \
    X(debuginfod_end)                                                                              \
    X(debuginfod_find_debuginfo)                                                                   \
    X(debuginfod_get_user_data)                                                                    \
    X(debuginfod_set_progressfn)                                                                   \
    X(debuginfod_set_user_data)

/* Global, because the progress callback has no other way to reach these functions. */
static struct {
#define CLIENT_MEMBER(function) __typeof__(function) *(function);
    CLIENT_FUNCTIONS(CLIENT_MEMBER)
} library;

static bool load_library(void)
{
    /* The library is never unloaded, as its dependencies register exit handlers. */
    void *handle = dlopen(LIBRARY_NAME, RTLD_NOW);
    bool complete = handle != NULL;
#define LOAD(function) complete = complete && (library.function = dlsym(handle, #function));
    CLIENT_FUNCTIONS(LOAD)
    return complete;
}

static int report_progress(debuginfod_client *client, long done, long total)
{
    const struct log_sink *log = library.debuginfod_get_user_data(client);
    if (total > 0)
        log_progress(log, PROGRESS ": %3d%%", (int)(100.0 * (double)done / (double)total));
    else
        log_progress(log, PROGRESS "...");
    return 0;
}

/* Returns 0 and a path in the client's cache, or an errno value. */
static int download(const uint8_t *build_id, size_t size, const struct log_sink *log, char **path)
{
    debuginfod_client *client = library.debuginfod_begin();
    if (!client)
        return ENOMEM;
    library.debuginfod_set_user_data(client, (void *)log);
    library.debuginfod_set_progressfn(client, report_progress);
    report_progress(client, 0, 0);
    int descriptor = library.debuginfod_find_debuginfo(client, build_id, (int)size, path);
    log_progress(log, "%s", "");
    library.debuginfod_end(client);
    if (descriptor < 0)
        return -descriptor;
    close(descriptor);
    return 0;
}

static void try_servers(struct file_search *search, const uint8_t *build_id, size_t size)
{
    const struct log_sink *log = &search->options->settings->log;
    const char *servers = getenv(DEBUGINFOD_URLS_ENV_VAR);
    if (!servers || !*servers) {
        log_warning(log, PROBLEM_DEBUGINFOD_NO_SERVER);
        return;
    }
    if (!load_library()) {
        log_warning(log, PROBLEM_DEBUGINFOD_NO_LIBRARY, .subject = LIBRARY_NAME,
                    .detail = dlerror());
        return;
    }

    char *path = NULL;
    int error = download(build_id, size, log, &path);
    if (error == 0)
        file_search_try(search, path, NULL, NULL);
    else
        log_detail(log, "%s: tried debuginfod: %s", search->kind, strerror(error));
    free(path);
    if (!search->found && search->options->observer)
        search->options->observer->awaits_server = true;
}
#endif

void debuginfod_try(struct file_search *search, const uint8_t *build_id, size_t size)
{
    if (!search->found && search->options->settings->use_debuginfod && size > 0)
        try_servers(search, build_id, size);
}
