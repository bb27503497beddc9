/* Many modules, good and bad, through the headers that the front ends see. */
#include "suites.h"
#include "symbolize/batch.h"
#include "symbolize/module.h"
#include "symbolize/module_cache.h"

#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <unistd.h>

enum { MODULE_COUNT = 2000, DESCRIPTOR_LIMIT = 64, OPEN_AT_ONCE = 100, PROGRAM_LINE = 2 };

/* The first ones answer with a line, the next with a symbol, and the last cannot be opened. */
enum variant {
    PLAIN,
    COMPRESSED,
    SPLIT,
    STRIPPED,
    OBJECT,
    DAMAGED,
    JUNK,
    TRUNCATED,
    MISSING,
    VARIANT_COUNT
};

/* Each file is named after its variant's number, and so are its function and its source. */
static const char script[] =
    "set -e; link='cc -g -shared -fPIC -nostdlib'\n"
    "for n in 0 1 2 3 4 5; do printf '\\nint function%s(void) { return 1; }' $n >$n.c; done\n"
    "$link 0.c -o 0\n"
    "$link 1.c -o 1 -gz\n"
    "$link 2.c -o 2 -gz -gsplit-dwarf\n"
    "$link 3.c -o 3.debug; objcopy --strip-all --add-gnu-debuglink=3.debug 3.debug 3\n"
    "cc -g -c 4.c -o 4\n"
    "$link 5.c -o 5; objcopy --update-section .debug_info=5.c 5\n"
    "cp 0.c 6; head -c 100 0 >7\n";

static char folder[PATH_MAX];

static void run_shell(const char *command)
{
    ck_assert_int_eq(system(command), 0);
}

static void make_files(void)
{
    strcpy(folder, P_tmpdir "/modules-XXXXXX");
    ck_assert(mkdtemp(folder) && chdir(folder) == 0);
    run_shell(script);
}

static void remove_files(void)
{
    run_shell("rm -- *");
    ck_assert_int_eq(rmdir(folder), 0);
}

struct round {
    struct module *modules[OPEN_AT_ONCE];
    enum variant variants[OPEN_AT_ONCE];
    size_t count;
    size_t right_answers, refusals, warnings;
};

static void count_warning(void *context, enum message_kind kind, const char *message)
{
    struct round *round = context;
    ck_assert(kind == MESSAGE_WARNING && strncmp(message, "5: .debug_info", 14) == 0);
    round->warnings++;
}

static void check_answer(void *context, size_t index, const struct answer *answer)
{
    struct round *round = context;
    enum variant variant = round->variants[index];
    const struct frame *frame = &answer->frames.items[0];
    char expected[sizeof "function0"];
    snprintf(expected, sizeof expected, "function%c", '0' + variant);
    round->right_answers +=
        answer->frames.count == 1 &&
        strcmp(module_demangle(round->modules[index], frame->function), expected) == 0 &&
        frame->line == (variant == DAMAGED ? 0 : PROGRAM_LINE) &&
        answer->reason.kind == (variant == DAMAGED ? REASON_DAMAGED : REASON_NONE);
}

static void open_and_ask(struct round *round, enum variant variant,
                         const struct module_options *options, struct batch *batch)
{
    char path[] = {(char)('0' + variant), '\0'};
    char name[sizeof "function0"];
    snprintf(name, sizeof name, "function%s", path);
    struct error error;
    struct module *module = module_open(path, options, &error);
    if (!module) {
        round->refusals += variant > DAMAGED &&
                           error.kind == (variant == MISSING ? ERROR_NO_FILE : ERROR_BAD_FILE);
        return;
    }
    struct symbol_choice choice;
    ck_assert(module_choose_symbol(module, &(struct symbol_query){.name = name}, &choice));
    const struct module_symbol *symbol = &choice.symbol;
    batch_add(batch, module, location_from_symbol(module_layout(module), symbol, symbol->address));
    round->modules[round->count] = module;
    round->variants[round->count++] = variant;
}

/* Has more modules open at once than there are descriptors, and asks them all in one batch. */
static void run_round(struct batch *batch)
{
    struct round round = {0};
    struct module_options options = {.log = {.write = count_warning, .context = &round}};
    size_t damaged = 0;
    for (size_t i = 0; i < OPEN_AT_ONCE; i++) {
        open_and_ask(&round, i % VARIANT_COUNT, &options, batch);
        damaged += i % VARIANT_COUNT == DAMAGED;
    }
    batch_run(batch, check_answer, &round);
    for (size_t i = 0; i < round.count; i++)
        module_close(round.modules[i]);

    ck_assert_uint_gt(round.count, DESCRIPTOR_LIMIT);
    ck_assert_uint_eq(round.right_answers, round.count);
    ck_assert_uint_eq(round.refusals, OPEN_AT_ONCE - round.count);
    ck_assert_uint_eq(round.warnings, damaged);
}

/* A sanitizer's allocator holds on to freed memory, so there we ask it what is in use. */
size_t sanitizer_heap_size(void) __asm__("__sanitizer_get_current_allocated_bytes")
    __attribute__((weak));

static size_t memory_in_use(void)
{
    if (sanitizer_heap_size)
        return sanitizer_heap_size();
    /* Under qemu, statm would tell of the emulator, but the maps are ours. */
    FILE *file = fopen("/proc/self/maps", "r");
    ck_assert_ptr_nonnull(file);
    size_t total = 0;
    char line[PATH_MAX + 128];
    while (fgets(line, sizeof line, file)) {
        char *dash;
        uint64_t start = strtoull(line, &dash, 16);
        total += (size_t)(strtoull(dash + 1, NULL, 16) - start);
    }
    fclose(file);
    return total;
}

START_TEST(opens_asks_and_closes_thousands_in_flat_memory)
{
    /* On a 32-bit host, the top of the heap moves up and down by half a megabyte. */
    enum { WARM_UP_ROUNDS = 3, SLACK = sizeof(void *) == 4 ? 1 << 20 : 256 << 10 };
    make_files();
    ck_assert_int_eq(setrlimit(RLIMIT_NOFILE, &(struct rlimit){DESCRIPTOR_LIMIT, DESCRIPTOR_LIMIT}),
                     0);
    struct batch *batch = batch_create(FRAMES_ALL);
    for (int i = 0; i < WARM_UP_ROUNDS; i++)
        run_round(batch);
    size_t before = memory_in_use();
    for (int i = 0; i < MODULE_COUNT / OPEN_AT_ONCE; i++)
        run_round(batch);
    ck_assert_uint_lt(memory_in_use(), before + SLACK);
    batch_free(batch);
    remove_files();
}
END_TEST

static struct found_module find_path(struct module_cache *cache, const char *path)
{
    return module_cache_find(cache, &(struct module_name){.path = path});
}

static bool has_symbol(struct module *module, const char *name)
{
    struct symbol_choice choice;
    return module && module_choose_symbol(module, &(struct symbol_query){.name = name}, &choice);
}

START_TEST(cache_shares_modules_and_reopens_overwritten_ones)
{
    make_files();
    run_shell("ln -s 0 link");
    struct module_options options = {0};
    struct module_cache *cache = module_cache_create(&options, NULL, 0);
    struct error error;
    ck_assert(module_cache_open_main(cache, "3", NULL, &error));
    struct module *module = find_path(cache, "0").module;
    ck_assert(has_symbol(module, "function0"));
    ck_assert_ptr_eq(find_path(cache, "link").module, module);
    ck_assert(has_symbol(find_path(cache, "/elsewhere/3").module, "function3"));

    module_cache_trim(cache);
    run_shell("cat 1 >0; cat 2 >3");
    ck_assert(has_symbol(find_path(cache, "link").module, "function1"));
    ck_assert_ptr_eq(find_path(cache, "0").module, find_path(cache, "link").module);
    ck_assert(has_symbol(find_path(cache, "/elsewhere/3").module, "function2"));
    module_cache_free(cache);
    remove_files();
}
END_TEST

START_TEST(cache_closes_the_least_recently_used)
{
    make_files();
    char text[128];
    snprintf(text, sizeof text, "tee $(seq -f copy%%g 0 %d) <0 >6", OPEN_MODULE_LIMIT);
    run_shell(text);
    struct module_options options = {0};
    struct module_cache *cache = module_cache_create(&options, NULL, 0);
    for (int i = 0; i <= OPEN_MODULE_LIMIT; i++) {
        ck_assert(!module_cache_is_full(cache));
        snprintf(text, sizeof text, "copy%d", i);
        ck_assert(find_path(cache, text).module && find_path(cache, "copy0").module);
    }
    ck_assert(module_cache_is_full(cache));
    module_cache_trim(cache);
    ck_assert(!module_cache_is_full(cache));

    /* Only what is still open can be found now. */
    run_shell("rm copy*");
    ck_assert(find_path(cache, "copy0").module && find_path(cache, "copy2").module);
    ck_assert_str_eq(find_path(cache, "copy1").problem, "no file for copy1; give --search");
    module_cache_free(cache);
    remove_files();
}
END_TEST

START_TEST(cache_keeps_one_huge_module_but_not_two)
{
    make_files();
    char command[128];
    snprintf(command, sizeof command, "truncate -s +%d 0 1", OPEN_MODULE_MEMORY_LIMIT);
    run_shell(command);
    struct module_options options = {0};
    struct module_cache *cache = module_cache_create(&options, NULL, 0);
    ck_assert(find_path(cache, "0").module && find_path(cache, "2").module);
    ck_assert(!module_cache_is_full(cache));
    ck_assert(find_path(cache, "1").module && module_cache_is_full(cache));
    module_cache_trim(cache);
    ck_assert(!module_cache_is_full(cache));
    module_cache_free(cache);
    remove_files();
}
END_TEST

START_TEST(cache_remembers_failures_in_bounded_memory)
{
    enum { NAME_COUNT = 200000 };
    struct module_options options = {0};
    struct module_cache *cache = module_cache_create(&options, NULL, 0);
    size_t before = memory_in_use();
    size_t problem_count = 0;
    for (int i = 0; i < NAME_COUNT; i++) {
        char path[64];
        snprintf(path, sizeof path, "/nonexistent/lib%d.so", i);
        const char *problem = find_path(cache, path).problem;
        problem_count += problem && find_path(cache, path).problem == problem;
        if (module_cache_is_full(cache))
            module_cache_trim(cache);
    }
    ck_assert_uint_eq(problem_count, NAME_COUNT);
    ck_assert_uint_lt(memory_in_use(), before + 4 * (size_t)MODULE_NAME_MEMORY_LIMIT);
    module_cache_free(cache);
}
END_TEST

void add_module_tests(TCase *tests)
{
    tcase_add_test(tests, opens_asks_and_closes_thousands_in_flat_memory);
    tcase_add_test(tests, cache_shares_modules_and_reopens_overwritten_ones);
    tcase_add_test(tests, cache_closes_the_least_recently_used);
    tcase_add_test(tests, cache_keeps_one_huge_module_but_not_two);
    tcase_add_test(tests, cache_remembers_failures_in_bounded_memory);
}
