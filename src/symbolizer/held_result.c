#include "symbolizer/held_result.h"

#include "base/answer.h"
#include "base/compiler.h"
#include "base/layout.h"
#include "base/vec.h"

#include <string.h>

/* All of a result but its arrays, which come last and are mostly unused. */
#define HEAD_SIZE offsetof(struct result, answer.frames.items)

struct held_result {
    const struct problem *refusal;
    struct frame *frames;
    struct function_details *details;  /* or NULL */
    struct source_checksum *checksums; /* or NULL */
    struct binary_summary binary;
    struct section section;
    char head[HEAD_SIZE];
};

/* Points at the copies that the held result has. */
static void copy_head(struct result *result, struct held_result *held, struct arena *arena)
{
    struct answer *answer = &result->answer;
    if (result->binary) {
        held->binary = *result->binary;
        result->binary = &held->binary;
    }
    if (answer->position.section) {
        held->section = *answer->position.section;
        answer->position.section = &held->section;
    }
    if (result->problem)
        result->problem = problem_copy(result->problem, arena);
    if (result->mapped) /* Its path lasts as long as the process. */
        result->mapped = arena_copy(arena, result->mapped, 1, sizeof *result->mapped);
    if (result->doubt) /* It is about the main file, which stays open. */
        result->doubt = arena_copy(arena, result->doubt, 1, sizeof *result->doubt);
    if (answer->frames.count == 0)
        answer->frames.comp_dir = NULL;

    const char **strings[] = {&held->binary.path,        &held->section.name,
                              &result->variable.name,    &result->variable.file,
                              &answer->reason.file_name, &answer->reason.build_id,
                              &answer->frames.comp_dir};
    for (size_t i = 0; i < COUNT_OF(strings); i++)
        *strings[i] = arena_copy_or_null(arena, *strings[i]);
    memcpy(held->head, result, HEAD_SIZE);
}

struct held_result *result_hold(struct result *result, const struct settings *settings,
                                struct arena *arena)
{
    struct held_result *held = ARENA_NEW(arena, struct held_result);
    copy_head(result, held, arena);
    const struct frames *frames = &result->answer.frames;
    held->frames = VEC_COPY(frames, arena);
    for (struct frame *frame = held->frames; frame < held->frames + frames->count; frame++) {
        frame->function = arena_copy_or_null(arena, frame->function);
        frame->file = arena_copy_or_null(arena, frame->file);
    }
    if (settings->gives_source_checksums)
        held->checksums =
            arena_copy(arena, result->checksums, frames->count, sizeof *held->checksums);
    if (settings->gives_function_details)
        held->details = arena_copy(arena, frames->details, frames->count, sizeof *held->details);
    for (size_t i = 0; held->details && i < frames->count; i++) {
        held->details[i].source_name = arena_copy_or_null(arena, held->details[i].source_name);
        held->details[i].file = arena_copy_or_null(arena, held->details[i].file);
    }
    return held;
}

void held_result_refuse(struct held_result *held, const struct problem *problem)
{
    held->refusal = problem;
}

void result_restore(struct result *result, const struct held_result *held)
{
    memcpy(result, held->head, HEAD_SIZE);
    struct frames *frames = &result->answer.frames;
    if (held->refusal) {
        result->binary = NULL;
        result->problem = held->refusal;
        result->variable = (struct variable_description){0};
        frames->count = 0;
    }
    for (size_t i = 0; i < frames->count; i++) {
        frames->items[i] = held->frames[i];
        if (held->checksums)
            result->checksums[i] = held->checksums[i];
        if (held->details)
            frames->details[i] = held->details[i];
    }
}
