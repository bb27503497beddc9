#include "object/debuginfod.h"

#include <dlfcn.h>
#include <elfutils/debuginfod.h>
#include <errno.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

static const char library_name[] = "libdebuginfod.so.1";

#define LOAD(library, function) ((__typeof__(function) *)load_function(library, #function))

static void *load_function(void *library, const char *name)
{
    void *function = library ? dlsym(library, name) : NULL;
    if (!function)
        diag_fatal("--debuginfod needs %s (Debian: libdebuginfod1): %s", library_name, dlerror());
    return function;
}

/* Rewrites one line of the terminal. */
static int show_progress(debuginfod_client *client, long done, long total)
{
    (void)client;
    if (total > 0)
        fprintf(stderr, "\r%s: downloading debug information: %3d%%", diag_program(),
                (int)(100.0 * (double)done / (double)total));
    else
        fprintf(stderr, "\r%s: downloading debug information...", diag_program());
    return 0;
}

/* Returns 0 and a path in the client's cache, or an errno value. */
static int download(const uint8_t *build_id, size_t size, char **path)
{
    /* Never unloaded: its dependencies register exit handlers. */
    void *library = dlopen(library_name, RTLD_NOW);
    debuginfod_client *client = LOAD(library, debuginfod_begin)();
    if (!client)
        return ENOMEM;

    bool on_terminal = isatty(STDERR_FILENO);
    if (on_terminal) {
        LOAD(library, debuginfod_set_progressfn)(client, show_progress);
        show_progress(client, 0, 0);
    }
    int descriptor = LOAD(library, debuginfod_find_debuginfo)(client, build_id, (int)size, path);
    if (on_terminal)
        fputs("\r\033[K", stderr);
    LOAD(library, debuginfod_end)(client);
    if (descriptor < 0)
        return -descriptor;
    close(descriptor);
    return 0;
}

void hunt_try_debuginfod(struct hunt *hunt, const uint8_t *build_id, size_t size)
{
    if (hunt->found || !hunt->search->use_debuginfod || size == 0)
        return;
    const char *servers = getenv(DEBUGINFOD_URLS_ENV_VAR);
    if (!servers || !*servers) {
        diag_print("warning: --debuginfod has no server to ask: DEBUGINFOD_URLS is not set");
        return;
    }

    char *path = NULL;
    int error = download(build_id, size, &path);
    if (error == 0)
        hunt_try(hunt, path, NULL, NULL);
    else if (hunt->search->explain)
        diag_print("%s: tried debuginfod: %s", hunt->quarry, strerror(error));
    free(path);
}
