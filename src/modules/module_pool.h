/* Keeps as many modules open as the process's limits leave room for. Work is divided into passes,
 * and a module that is used in a pass stays open until the next begins. */
#ifndef MODULES_MODULE_POOL_H
#define MODULES_MODULE_POOL_H

#include "base/arena.h"
#include "base/vec.h"
#include "changes/pacer.h"
#include "format/object.h"
#include "locate/guard.h"
#include "modules/module.h"

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* Each module takes several of the 65,530 mappings that Linux allows a process by default. */
enum { OPEN_MODULE_LIMIT = 4096 };

/* Room for an open module. Slots are reused, and last as long as the pool. */
struct module_slot {
    struct module *module; /* NULL if the slot is free */
    uint64_t serial;       /* new for each module, and 0 if there is none */
    uint64_t last_pass;    /* in which the module was used */
    struct footprint footprint;
    bool is_pinned; /* It is never closed to make room. */
};

/* Zero is an empty pool. */
struct module_pool {
    VEC(struct module_slot *) slots;
    size_t count;
    struct footprint total, limit; /* of what is not pinned; a limit is 0 until it is known */
    uint64_t pass, last_serial, random_state;
    struct pace pace; /* of module_pool_close_replaced */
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

/* Takes over the module, which counts as used in this pass. */
struct module_slot *module_pool_add(struct module_pool *pool, struct module *module,
                                    bool is_pinned);

void module_pool_close(struct module_pool *pool, struct module_slot *slot);

/* Closes the modules whose files have been replaced or deleted, if that check is due. No name may
 * ever lead to them again, and they hold memory and disk space. Call it between passes. */
void module_pool_close_replaced(struct module_pool *pool, struct pacer *pacer);

#endif
