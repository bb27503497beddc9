/* Many modules, good and bad. */
#include "base/answer.h"
#include "base/image.h"
#include "base/layout.h"
#include "base/log.h"
#include "base/problem.h"
#include "base/settings.h"
#include "base/threads.h"
#include "debug_files/apple.h"
#include "demangle/cache.h"
#include "dwarf/scratch.h"
#include "modules/module.h"
#include "modules/module_pool.h"
#include "modules/module_set.h"
#include "search/file_search.h"
#include "source/debug_info.h"
#include "source/resolver.h"
#include "source/source.h"
#include "suites.h"
#include "symbols/symbols.h"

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

static void count_warning(void *context, enum message_kind kind, const char *message,
                          const struct problem *problem)
{
    (void)message;
    struct round *round = context;
    ck_assert(kind == MESSAGE_WARNING && problem->code == PROBLEM_DAMAGED);
    ck_assert(strcmp(problem->subject, "5") == 0 && strcmp(problem->other, ".debug_info") == 0);
    round->warnings++;
}

static void open_variant(struct round *round, enum variant variant,
                         const struct resolver_context *context)
{
    char path[] = {(char)('0' + variant), '\0'};
    struct error error;
    struct module *module =
        module_open((struct object_name){path, NULL}, *context, MODULE_FIXED, &error);
    if (!module) {
        enum problem_code code = variant == MISSING ? PROBLEM_NO_SUCH_FILE : PROBLEM_NOT_RECOGNISED;
        round->refusals += variant > DAMAGED && error.problem.code == code;
        return;
    }
    round->modules[round->count] = module;
    round->variants[round->count++] = variant;
}

static bool answers_rightly(struct module *module, enum variant variant)
{
    char name[sizeof "function0"];
    snprintf(name, sizeof name, "function%c", '0' + variant);
    struct symbol_choice choice;
    ck_assert(
        symbols_choose(module_symbols(module), &(struct symbol_query){.name = name}, &choice));

    static struct answer answer = {.frames.selection = FRAMES_ALL};
    answer.position = (struct section_offset){choice.symbols->section, choice.symbols->value};
    resolver_find(module_resolver(module), &answer, NO_TICKET);
    const struct frame *frame = &answer.frames.items[0];
    module_expect_names(module, 1);
    return answer.frames.count == 1 &&
           strcmp(demangle_cache_get(module->demangled, frame->function, MAIN_WORKER), name) == 0 &&
           frame->line == (variant == DAMAGED ? 0 : PROGRAM_LINE) &&
           answer.reason.kind == (variant == DAMAGED ? REASON_DAMAGED : REASON_NONE);
}

/* Has more modules open at once than there are descriptors, and asks them all. */
static void run_round(void)
{
    struct round round = {0};
    struct settings settings = {.log = {.write = count_warning, .context = &round}};
    struct scratch_pool scratch = {0};
    struct resolver_context context = {{.settings = &settings}, &scratch};
    size_t damaged = 0;
    for (size_t i = 0; i < OPEN_AT_ONCE; i++) {
        open_variant(&round, i % VARIANT_COUNT, &context);
        damaged += i % VARIANT_COUNT == DAMAGED;
    }
    for (size_t i = 0; i < round.count; i++)
        round.right_answers += answers_rightly(round.modules[i], round.variants[i]);
    for (size_t i = 0; i < round.count; i++)
        module_close(round.modules[i]);
    scratch_pool_free(&scratch);

    ck_assert_uint_gt(round.count, DESCRIPTOR_LIMIT);
    ck_assert_uint_eq(round.right_answers, round.count);
    ck_assert_uint_eq(round.refusals, OPEN_AT_ONCE - round.count);
    ck_assert_uint_eq(round.warnings, damaged);
}

/* A sanitizer's allocator holds on to freed memory, so there we ask it what is in use. Only that
 * build judges the heap, whose top moves by chance. The others judge what else is mapped. */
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
        if (!strstr(line, "[heap]"))
            total += (size_t)(strtoull(dash + 1, NULL, 16) - start);
    }
    fclose(file);
    return total;
}

START_TEST(opens_asks_and_closes_thousands_in_flat_memory)
{
    /* An emulator may leave the heap unnamed, and a 32-bit heap moves by half a megabyte. */
    enum { WARM_UP_ROUNDS = 3, SLACK = sizeof(void *) == 4 ? 1 << 20 : 256 << 10 };
    make_files();
    ck_assert_int_eq(setrlimit(RLIMIT_NOFILE, &(struct rlimit){DESCRIPTOR_LIMIT, DESCRIPTOR_LIMIT}),
                     0);

    for (int i = 0; i < WARM_UP_ROUNDS; i++)
        run_round();
    size_t before = memory_in_use();
    for (int i = 0; i < MODULE_COUNT / OPEN_AT_ONCE; i++)
        run_round();
    ck_assert_uint_lt(memory_in_use(), before + SLACK);

    remove_files();
}
END_TEST

static void copy_file(const char *from, const char *to)
{
    struct image image;
    ck_assert_int_eq(image_map(&image, from), 0);
    FILE *file = fopen(to, "w");
    ck_assert(file && fwrite(image.data, image.size, 1, file) == 1 && fclose(file) == 0);
    image_close(&image);
}

static struct found_module find_path(struct module_set *set, const char *path)
{
    return module_set_find(set, &(struct module_name){.path = path});
}

static bool has_symbol(struct module *module, const char *name)
{
    struct symbol_choice choice;
    return module &&
           symbols_choose(module_symbols(module), &(struct symbol_query){.name = name}, &choice);
}

START_TEST(set_shares_modules_and_reopens_overwritten_ones)
{
    make_files();
    run_shell("ln -s 0 link");
    struct settings settings = {0};
    struct module_set *set = module_set_create((struct search_options){.settings = &settings});
    struct error error;
    ck_assert(module_set_open_main(set, "3", NULL, MODULE_FOLLOWS_FILES, &error));
    struct module *module = find_path(set, "0").module;
    ck_assert(has_symbol(module, "function0"));
    ck_assert_ptr_eq(find_path(set, "link").module, module);
    ck_assert(has_symbol(find_path(set, "/elsewhere/3").module, "function3"));

    run_shell("cat 1 >0; cat 2 >3");
    module_set_begin_pass(set);
    ck_assert(has_symbol(find_path(set, "link").module, "function1"));
    ck_assert_ptr_eq(find_path(set, "0").module, find_path(set, "link").module);
    ck_assert(has_symbol(find_path(set, "/elsewhere/3").module, "function2"));
    module_set_free(set);
    remove_files();
}
END_TEST

START_TEST(set_makes_room_only_between_passes)
{
    make_files();
    char text[128];
    for (int i = 0; i <= OPEN_MODULE_LIMIT; i++) {
        snprintf(text, sizeof text, "copy%d", i);
        copy_file("4", text);
    }
    struct settings settings = {0};
    struct module_set *set = module_set_create((struct search_options){.settings = &settings});
    size_t open_count = 0, no_room_count = 0;
    for (int i = 0; i <= OPEN_MODULE_LIMIT; i++) {
        snprintf(text, sizeof text, "copy%d", i);
        struct found_module found = find_path(set, text);
        open_count += found.module != NULL;
        no_room_count += found.has_no_room;
    }
    ck_assert_uint_le(open_count, OPEN_MODULE_LIMIT);
    ck_assert_uint_eq(no_room_count, OPEN_MODULE_LIMIT + 1 - open_count);
    ck_assert(find_path(set, "copy0").module);
    module_set_begin_pass(set);
    ck_assert(has_symbol(find_path(set, text).module, "function4"));
    module_set_free(set);
    remove_files();
}
END_TEST

/* Returns how many of the copies had to be opened. */
static size_t ask_copies(struct module_set *set, int count, const size_t *open_count)
{
    size_t before = *open_count;
    for (int i = 0; i < count; i++) {
        char path[32];
        snprintf(path, sizeof path, "copy%d", i);
        module_set_begin_pass(set);
        ck_assert(has_symbol(find_path(set, path).module, "function0"));
    }
    return *open_count - before;
}

static void count_opening(void *context, enum message_kind kind, const char *message,
                          const struct problem *problem)
{
    (void)kind;
    (void)problem;
    *(size_t *)context += strstr(message, "binary: using") != NULL;
}

START_TEST(set_keeps_small_modules_that_are_asked_again)
{
    enum { COUNT = 4 * TRIAL_LIMIT };
    make_files();
    for (int i = 0; i < COUNT; i++) {
        char path[32];
        snprintf(path, sizeof path, "copy%d", i);
        copy_file("0", path);
    }
    size_t open_count = 0;
    struct settings settings = {.log = {count_opening, &open_count, .wants_details = true}};
    struct module_set *set = module_set_create((struct search_options){.settings = &settings});
    ck_assert_uint_eq(ask_copies(set, COUNT, &open_count), COUNT);
    ck_assert_uint_ge(ask_copies(set, COUNT, &open_count), COUNT / 2);
    ck_assert_uint_eq(ask_copies(set, COUNT, &open_count), 0);
    module_set_free(set);
    remove_files();
}
END_TEST

START_TEST(set_remembers_failures_in_bounded_memory)
{
    enum { NAME_COUNT = 200000 };
    struct settings settings = {0};
    struct module_set *set = module_set_create((struct search_options){.settings = &settings});
    size_t before = memory_in_use();
    size_t problem_count = 0;
    for (int i = 0; i < NAME_COUNT; i++) {
        char path[64];
        snprintf(path, sizeof path, "/nonexistent/lib%d.so", i);
        module_set_begin_pass(set);
        struct found_module first = find_path(set, path);
        problem_count += first.is_new_problem && !find_path(set, path).is_new_problem;
    }
    ck_assert_uint_eq(problem_count, NAME_COUNT);
    ck_assert_uint_lt(memory_in_use(), before + 4 * (size_t)MODULE_NAME_MEMORY_LIMIT);
    module_set_free(set);
}
END_TEST

void add_module_tests(TCase *tests)
{
    tcase_add_test(tests, opens_asks_and_closes_thousands_in_flat_memory);
    tcase_add_test(tests, set_shares_modules_and_reopens_overwritten_ones);
    tcase_add_test(tests, set_makes_room_only_between_passes);
    tcase_add_test(tests, set_keeps_small_modules_that_are_asked_again);
    tcase_add_test(tests, set_remembers_failures_in_bounded_memory);
}
