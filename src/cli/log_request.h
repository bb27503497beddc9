/* Turns a frame of a log into the module and the location to ask, or into the reason why it cannot
 * be trusted. */
#ifndef CLI_LOG_REQUEST_H
#define CLI_LOG_REQUEST_H

#include "base/arena.h"
#include "cli/files.h"
#include "cli/options.h"
#include "cli/request.h"
#include "logs/frame.h"
#include "symbolize/location.h"
#include "symbolize/module.h"

#include <stdbool.h>

struct log_request {
    struct module *module; /* NULL if there is a problem */
    struct location location;
    const char *problem;
    bool may_be_data;
};

/* One frame can change the meaning of the next, so give it the frames in order. */
struct log_translator {
    struct translator translator;
    bool follows_trampoline;
    struct htab
        *other_builds; /* the paths of files whose latest named frame did not fit, or NULL */
};

void log_translator_init(struct log_translator *translator, const struct options *options,
                         const struct files *files);
void log_translator_free(struct log_translator *translator);

/* `kernel_release` may be NULL. The result lasts until the arena is freed or the cache
 * is trimmed. */
struct log_request translate_frame(struct log_translator *translator, const struct log_frame *frame,
                                   const char *kernel_release, struct arena *arena);

#endif
