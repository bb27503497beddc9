#include "modules/module_pool.h"

#include "base/c_string.h"
#include "base/checksum.h"
#include "base/image.h"
#include "base/memory_limits.h"

#include <limits.h>
#include <sys/param.h>

/* Most runs stay below this, and need not read the limits of control groups. */
enum { MEMORY_THAT_ANY_PROCESS_HAS = 4 << 20 };

void module_pool_free(struct module_pool *pool)
{
    for (size_t i = 0; i < pool->slots.count; i++)
        module_close(pool->slots.items[i]->module);
    VEC_FREE(&pool->slots);
    arena_free(&pool->arena);
}

struct module_slot *module_pool_find(const struct module_pool *pool, const struct object *object,
                                     const struct file_guard *guard)
{
    for (size_t i = 0; i < pool->slots.count; i++) {
        struct module_slot *slot = pool->slots.items[i];
        if (slot->inode == object->image.status.st_ino && slot->module &&
            images_are_same_file(slot->module->image, &object->image) &&
            (!object->is_slice ||
             strings_are_equal(slot->module->architecture, object->architecture)) &&
            (slot->is_pinned || slot->module->context.search.guard == guard))
            return slot;
    }
    return NULL;
}

/* The pool uses a third of each limit. The rest is for the next module, whose size is not known
 * yet, and for the rest of the process. */
static bool has_room(struct module_pool *pool)
{
    if (pool->limit.address_space == 0)
        pool->limit.address_space = memory_limit_of_address_space() / 3;
    if (pool->limit.allocated == 0 && pool->total.allocated > MEMORY_THAT_ANY_PROCESS_HAS)
        pool->limit.allocated = memory_limit_of_allocations() / 3;
    return pool->count < OPEN_MODULE_LIMIT &&
           pool->total.address_space <= pool->limit.address_space &&
           pool->total.allocated <= MAX(pool->limit.allocated, MEMORY_THAT_ANY_PROCESS_HAS);
}

/* Chooses at random: if the input cycles through more modules than fit, the least recently used is
 * always the next to be wanted. */
static struct module_slot *choose_idle(struct module_pool *pool)
{
    pool->random_state =
        checksum_crc64(&pool->last_serial, sizeof pool->last_serial) + pool->random_state / 2;
    size_t first = (size_t)(pool->random_state % pool->slots.count);
    for (size_t i = 0; i < pool->slots.count; i++) {
        struct module_slot *slot = pool->slots.items[(first + i) % pool->slots.count];
        if (slot->module && !slot->is_pinned && slot->last_pass != pool->pass)
            return slot;
    }
    return NULL;
}

bool module_pool_make_room(struct module_pool *pool)
{
    while (!has_room(pool)) {
        struct module_slot *idle = choose_idle(pool);
        if (!idle)
            return false;
        module_pool_close(pool, idle);
    }
    return true;
}

static struct module_slot *find_free_slot(struct module_pool *pool)
{
    for (size_t i = 0; i < pool->slots.count; i++)
        if (!pool->slots.items[i]->module)
            return pool->slots.items[i];
    return VEC_PUSH(&pool->slots) = ARENA_NEW(&pool->arena, struct module_slot);
}

static struct module_slot *oldest_on_trial(const struct module_pool *pool)
{
    struct module_slot *slot = pool->trials[pool->trial_count % TRIAL_LIMIT];
    return slot && slot->is_on_trial ? slot : NULL;
}

bool module_pool_is_crowded(const struct module_pool *pool)
{
    const struct module_slot *oldest = oldest_on_trial(pool);
    return oldest && oldest->last_pass == pool->pass;
}

/* A file goes on trial at most once, and no file does while over 1 in 16 are reopened after their
 * trial. On a hash collision, the second file just stays open. */
static bool deserves_trial(struct module_pool *pool, struct module *module)
{
    enum { BYTE_COUNT = 32 << 10, TRIALS_PER_RETURN = 16 };
    if (!module_is_cheap(module))
        return false;
    if (!pool->tried)
        pool->tried = arena_alloc(&pool->arena, BYTE_COUNT, 1);
    size_t bit = (size_t)(module->stamp >> 32) % (BYTE_COUNT * CHAR_BIT);
    bool has_returned = isset(pool->tried, bit);
    setbit(pool->tried, bit);
    pool->return_count += has_returned;
    return !has_returned && pool->return_count <= pool->trial_count / TRIALS_PER_RETURN;
}

/* Puts the slot on trial in place of the oldest, which is closed if it is idle and still cheap. */
static void begin_trial(struct module_pool *pool, struct module_slot *slot)
{
    struct module_slot *oldest = oldest_on_trial(pool);
    if (oldest && oldest->last_pass != pool->pass && module_is_cheap(oldest->module))
        module_pool_close(pool, oldest);
    else if (oldest)
        oldest->is_on_trial = false;
    slot->is_on_trial = true;
    pool->trials[pool->trial_count++ % TRIAL_LIMIT] = slot;
}

struct module_slot *module_pool_add(struct module_pool *pool, struct module *module, bool is_pinned)
{
    struct module_slot *slot = find_free_slot(pool);
    *slot = (struct module_slot){module, ++pool->last_serial, pool->pass,
                                 module->image->status.st_ino, .is_pinned = is_pinned};
    if (!is_pinned)
        slot->footprint = module_footprint(module);
    pool->count++;
    pool->total.allocated += slot->footprint.allocated;
    pool->total.address_space += slot->footprint.address_space;
    if (!is_pinned && deserves_trial(pool, module))
        begin_trial(pool, slot);
    return slot;
}

void module_pool_close(struct module_pool *pool, struct module_slot *slot)
{
    pool->count--;
    pool->total.allocated -= slot->footprint.allocated;
    pool->total.address_space -= slot->footprint.address_space;
    module_close(slot->module);
    *slot = (struct module_slot){0};
}

void module_pool_close_replaced(struct module_pool *pool, struct pacer *pacer)
{
    if (!pacer_is_due(pacer, &pool->pace, URGENCY_LOW))
        return;
    uint64_t start = pacer_begin_check(pacer);
    size_t closed = 0;
    for (size_t i = 0; i < pool->slots.count; i++) {
        struct module_slot *slot = pool->slots.items[i];
        if (slot->module && !slot->is_pinned &&
            stamps_check_open(&slot->module->stamps) != FILE_UNCHANGED) {
            module_pool_close(pool, slot);
            closed++;
        }
    }
    pacer_end_check(pacer, &pool->pace, start, closed > 0);
    if (closed > 0) /* The cost was in closing, so do not delay the next check for it. */
        pool->pace.cost = 0;
}
