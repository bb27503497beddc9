/* The files that a process had mapped, and where. It turns run-time addresses into locations. */
#ifndef SYMBOLIZE_ADDRESS_SPACE_H
#define SYMBOLIZE_ADDRESS_SPACE_H

#include "base/error.h"
#include "symbolize/location.h"
#include "symbolize/module.h"
#include "symbolize/module_cache.h"

#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

struct address_space;

/* Each returns NULL on failure. None opens the mapped files yet. */
struct address_space *address_space_from_maps(const char *path, struct error *error);
struct address_space *address_space_from_process(pid_t pid, struct error *error);
struct address_space *address_space_from_core(const char *path, struct error *error);
void address_space_free(struct address_space *space);

struct module_location {
    struct module *module; /* NULL if there is a problem */
    struct location location;
    const char *path;    /* of the mapped file as the process knew it, or NULL if there is none */
    const char *problem; /* in a few words, with what to do */
};

/* The result lasts until the cache's next trim. A return address is not stepped back, but it may
 * lie just past its mapping, and be signed. */
struct module_location address_space_find(struct address_space *space, struct module_cache *cache,
                                          uint64_t address, bool is_return_address);

#endif
