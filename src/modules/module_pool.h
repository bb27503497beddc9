/* Keeps as many modules open as the process's limits leave room for. Work is divided into passes,
 * and a module that is used in a pass stays open until the next begins. */
#ifndef MODULES_MODULE_POOL_H
#define MODULES_MODULE_POOL_H

#include "base/arena.h"
#include "base/vec.h"
#include "changes/pacer.h"
#include "format/object.h"
#include "modules/module.h"
#include "search/guard.h"

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* Each module takes several of the 65,530 mappings that Linux allows a process by default. */
enum { OPEN_MODULE_LIMIT = 4096 };

/* In a store of small builds, most may be queried only once. So a cheap module (module_is_cheap)
 * starts "on trial": it is closed once this many more have been opened, and is kept only if it is
 * opened again. The next module then reuses memory that is in the CPU cache, which is three times
 * as fast. */
enum { TRIAL_LIMIT = 8 };

/* Room for an open module. Slots are reused, and last as long as the pool. */
struct module_slot {
    struct module *module; /* NULL if the slot is free */
    uint64_t serial;       /* new for each module, and 0 if there is none */
    uint64_t last_pass;    /* in which the module was used */
    ino_t inode;           /* of its file, so that a search need not read every module */
    struct footprint footprint;
    bool is_pinned; /* It is never closed to make room. */
    bool is_on_trial;
};

/* A zeroed struct is an empty pool. */
struct module_pool {
    VEC(struct module_slot *) slots;
    size_t count;
    struct footprint total, limit; /* of what is not pinned; a limit is 0 until it is known */
    uint64_t pass, last_serial, random_state;
    struct pace pace;                        /* of module_pool_close_replaced */
    struct module_slot *trials[TRIAL_LIMIT]; /* a ring; the oldest is at trial_count */
    size_t trial_count, return_count;
    uint8_t *tried; /* a bit for each cheap file that was opened, by a hash; or NULL */
    struct arena arena;
};

void module_pool_free(struct module_pool *pool);

/* Returns the slot of the module that has the same file open under the same guard, or NULL. A
 * pinned module matches any guard. */
struct module_slot *module_pool_find(const struct module_pool *pool, const struct object *object,
                                     const struct file_guard *guard);

/* Closes idle modules until there is room for another. Returns false if the modules that this pass
 * has used leave no room. */
bool module_pool_make_room(struct module_pool *pool);

/* Takes ownership of the module, which counts as used in this pass. */
struct module_slot *module_pool_add(struct module_pool *pool, struct module *module,
                                    bool is_pinned);

/* True if the oldest module on trial, which is the next to be closed, is in use in this pass. */
bool module_pool_is_crowded(const struct module_pool *pool);

void module_pool_close(struct module_pool *pool, struct module_slot *slot);

/* Closes the modules whose files have been replaced or deleted, if that check is due. They might
 * never be looked up again, and would pin memory and disk space. Call it between passes. */
void module_pool_close_replaced(struct module_pool *pool, struct pacer *pacer);

#endif
