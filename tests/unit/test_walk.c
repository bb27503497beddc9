/* The walk gives what a look-up gives, at every byte. */
#include "base/answer.h"
#include "base/compiler.h"
#include "base/layout.h"
#include "base/memory.h"
#include "base/problem.h"
#include "base/settings.h"
#include "base/sort.h"
#include "base/vec.h"
#include "debug_files/apple.h"
#include "dwarf/scratch.h"
#include "modules/module.h"
#include "source/debug_info.h"
#include "source/resolver.h"
#include "source/source.h"
#include "suites.h"
#include "symbolizer/symbolizer.h"

#include <inttypes.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static const char source[] =
    "volatile int sink; int table[9] = {1}; static char zeros[21]; const char text[] = \"abc\";\n"
    "static inline __attribute__((always_inline)) void poke(int x) { sink = x; zeros[x]++; }\n"
    "static inline __attribute__((always_inline)) void twice(int x) { poke(x); poke(x + 2); }\n"
    "__attribute__((noinline)) void left(int x) { twice(x); }\n"
    "__attribute__((noinline)) void right(int x) { twice(x); }\n"
    "void unused(int x) { while (sink) twice(x++); }\n"
    "__attribute__((section(\".one\"))) void draw(int x) { twice(x * 5); }\n"
    "__attribute__((section(\".two\"))) void play(int x) { poke(x * 7); }\n"
    "__asm__(\".pushsection .text; label: nop; nop; .popsection\");\n"
    "void _start(void) {\n"
    "    static int calls;\n"
    "    __attribute__((noinline)) void nested(void) { poke(calls++); }\n"
    "    for (int i = 0; i < sink; i++) { left(table[i]); right(text[i] + zeros[i]); nested(); }\n"
    "}\n";

#define LINK "gcc -O2 -g -nostdlib -static a.c -o prog "
#define SECTIONS "-ffunction-sections -fdata-sections "

static const char *const commands[] = {
    LINK,
    LINK "-O0 -gdwarf-2 -gz",
    LINK "-flto",
    LINK "-g0",
    LINK "-c " SECTIONS,
    LINK "-gsplit-dwarf",
    LINK "-gsplit-dwarf && rm *.dwo",
    LINK SECTIONS "-Wl,--gc-sections,-Ttext=0,--build-id=none",
    LINK SECTIONS "-fno-ipa-icf -fuse-ld=lld -Wl,--gc-sections,--icf=all",
    LINK "&& objcopy --strip-all --keep-section='.debug*' prog",
    "gcc -O2 -shared -fPIC -s a.c -o prog",
    "echo 'SECTIONS { . = 0x10000; .text : { *(.text) }"
    " OVERLAY 0x20000 : AT(0x30000) { .one { *(.one) } .two { *(.two) } } }' >script && " LINK
    "-Wl,--build-id=none,-T,script,--no-warn-rwx-segments",
};

static const struct settings settings = {.gives_function_details = true};
static struct scratch_pool scratch;
static const struct resolver_context shared = {{.settings = &settings}, &scratch};
static char folder[PATH_MAX];

static void enter_folder(void)
{
    strcpy(folder, P_tmpdir "/walk-XXXXXX");
    ck_assert(mkdtemp(folder) && chdir(folder) == 0);
    FILE *file = fopen("a.c", "w");
    ck_assert(file && fputs(source, file) >= 0 && fclose(file) == 0);
}

static void remove_folder(void)
{
    ck_assert_int_eq(system("rm -- *"), 0);
    ck_assert_int_eq(rmdir(folder), 0);
}

static bool same_text(const char *a, const char *b)
{
    return a && b ? strcmp(a, b) == 0 : a == b;
}

static bool same_frame(struct frame a, struct frame b)
{
    return same_text(a.function, b.function) && same_text(a.file, b.file) && a.line == b.line &&
           a.column == b.column && a.discriminator == b.discriminator && a.inlined == b.inlined;
}

static bool same_details(struct function_details a, struct function_details b)
{
    return same_text(a.source_name, b.source_name) && same_text(a.file, b.file) &&
           a.line == b.line && a.has_start == b.has_start && a.start == b.start;
}

static bool same_answer(const struct answer *a, const struct answer *b)
{
    bool same = a->reason.kind == b->reason.kind &&
                same_text(a->reason.file_name, b->reason.file_name) &&
                a->variable.is_variable == b->variable.is_variable &&
                a->variable.offset == b->variable.offset && a->variable.size == b->variable.size &&
                a->frames.count == b->frames.count;
    for (size_t i = 0; same && i < a->frames.count; i++)
        same = same_frame(a->frames.items[i], b->frames.items[i]) &&
               same_details(a->frames.details[i], b->frames.details[i]) &&
               same_text(a->frames.comp_dir, b->frames.comp_dir);
    return same;
}

/* The look-ups go to a second module, so that they share no table with the walk. */
struct comparison {
    const struct layout *walked;
    struct module *reference;

    struct answer last, expected;
    uint64_t compared_bytes;
    keyed_vec rows, row_sections;
    size_t matched_rows, matched_sections;
};

static void compare_last_range(struct comparison *comparison, struct section_offset next)
{
    struct section_offset start = comparison->last.position;
    if (!start.section)
        return;
    const struct section *section = &module_layout(comparison->reference)
                                         ->sections[start.section - comparison->walked->sections];
    uint64_t end = next.section == start.section ? next.offset : section->size;
    for (uint64_t offset = start.offset; offset < end; offset++, comparison->compared_bytes++) {
        comparison->expected.position = (struct section_offset){section, offset};
        resolver_find(module_resolver(comparison->reference), &comparison->expected, NO_TICKET);
        if (!same_answer(&comparison->last, &comparison->expected))
            ck_abort_msg("the answers differ at %s+%#" PRIx64, section->name, offset);
    }
}

static void visit_range(void *context, const struct answer *answer, uint64_t length, bool is_row)
{
    ck_assert_uint_gt(length, 0);
    struct comparison *comparison = context;
    compare_last_range(comparison, answer->position);
    comparison->last = *answer;
    if (is_row)
        VEC_PUSH(&comparison->rows) =
            (struct keyed){.key = answer->position.section->flat_address + answer->position.offset};
}

static void visit_row_section(void *context, const struct section *section)
{
    struct comparison *comparison = context;
    VEC_PUSH(&comparison->row_sections) = (struct keyed){.key = section->flat_address};
}

static void match_row(void *context, struct section_offset position)
{
    struct comparison *comparison = context;
    const keyed_vec *rows = &comparison->rows;
    uint64_t address = position.section->flat_address + position.offset;
    size_t found = search_keyed(rows->items, rows->count, address);
    ck_assert(found < rows->count && rows->items[found].key == address);
    comparison->matched_rows++;

    const keyed_vec *sections = &comparison->row_sections;
    size_t matched = comparison->matched_sections;
    if (matched > 0 && sections->items[matched - 1].key == position.section->flat_address)
        return;
    ck_assert(matched < sections->count &&
              sections->items[matched].key == position.section->flat_address);
    comparison->matched_sections++;
}

static uint64_t allocated_size(const struct layout *layout)
{
    uint64_t size = 0;
    for (size_t i = 0; i < layout->section_count; i++)
        size += layout->sections[i].is_allocated ? layout->sections[i].size : 0;
    return size;
}

START_TEST(the_walk_agrees_with_look_ups)
{
    ck_assert_int_eq(system(commands[_i]), 0);
    struct error error;
    struct module *module =
        module_open((struct object_name){"prog", NULL}, shared, MODULE_FIXED, &error);
    struct comparison *comparison = memory_zeroed(1, sizeof *comparison);
    comparison->reference =
        module_open((struct object_name){"prog", NULL}, shared, MODULE_FIXED, &error);
    comparison->walked = module_layout(module);
    comparison->expected.frames.selection = FRAMES_ALL;

    struct walk_visitor walk = {visit_range, visit_row_section, comparison};
    ck_assert(resolver_walk(module_resolver(module), &walk, &error));
    compare_last_range(comparison, (struct section_offset){0});
    ck_assert_uint_eq(comparison->compared_bytes, allocated_size(comparison->walked));

    sort_keyed(comparison->rows.items, comparison->rows.count);
    resolver_visit_rows(module_resolver(comparison->reference), match_row, comparison);
    ck_assert_uint_eq(comparison->matched_rows, comparison->rows.count);
    ck_assert_uint_eq(comparison->matched_sections, comparison->row_sections.count);

    VEC_FREE(&comparison->rows);
    VEC_FREE(&comparison->row_sections);

    module_close(comparison->reference);
    free(comparison);
    module_close(module);
    scratch_pool_free(&scratch);
}
END_TEST

void add_walk_tests(TCase *tests)
{
    tcase_add_checked_fixture(tests, enter_folder, remove_folder);
    tcase_add_loop_test(tests, the_walk_agrees_with_look_ups, 0, COUNT_OF(commands));
}
