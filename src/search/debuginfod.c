#include "search/debuginfod.h"

#include <config.h>
#include <sys/param.h>

#include "base/clock.h"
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
static void try_servers(struct file_search *search, const char *build_id)
{
    (void)build_id;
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
static int download(const char *build_id, const struct log_sink *log, char **path)
{
    debuginfod_client *client = library.debuginfod_begin();
    if (!client)
        return ENOMEM;
    library.debuginfod_set_user_data(client, (void *)log);
    library.debuginfod_set_progressfn(client, report_progress);
    int descriptor = library.debuginfod_find_debuginfo(client, (const uint8_t *)build_id, 0, path);
    log_progress(log, "%s", "");
    library.debuginfod_end(client);
    if (descriptor < 0)
        return -descriptor;
    close(descriptor);
    return 0;
}

/* The client remembers for cache_miss_s that the servers lack a file, so it can be asked at any
 * time. It does not remember that they failed, which can take minutes to find out again. */
static uint64_t time_to_retry(int error, uint64_t start)
{
    enum { REST_FACTOR = 50 };
    uint64_t now = clock_nanoseconds();
    return error == ENOENT ? 0 : now + MIN(MAX(REST_FACTOR * (now - start), SECOND), 600 * SECOND);
}

/* Returns 1 once the file can be had. The context is the log. */
static uint64_t read_server(const struct probing *probing)
{
    uint64_t start = clock_nanoseconds();
    if (start < probing->stamp->retry_at)
        return 0;
    char *path = NULL;
    int error = download(probing->subject, probing->stamp->context, &path);
    free(path);
    probing->stamp->retry_at = time_to_retry(error, start);
    return error == 0;
}

static const struct probe probe_server = {.read = read_server};

static void try_servers(struct file_search *search, const char *build_id)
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
    uint64_t start = clock_nanoseconds();
    log_progress(log, PROGRESS "...");
    int error = download(build_id, log, &path);
    struct stamps *stamps = search->options->stamps;
    if (error == 0) {
        file_search_try(search, path, NULL, NULL);
    } else {
        log_detail(log, "%s: tried debuginfod: %s", search->kind, strerror(error));
        stamps_put(
            stamps,
            (struct stamp){&probe_server, (void *)log, .retry_at = time_to_retry(error, start)},
            build_id);
    }
    free(path);
    if (!search->found && stamps)
        stamps->awaits_server = true;
}
#endif

void debuginfod_try(struct file_search *search, const char *build_id)
{
    if (!search->found && search->options->settings->use_debuginfod && build_id)
        try_servers(search, build_id);
}
