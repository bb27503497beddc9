/* Ordinary C for optimisers to clone, split, alias and inline. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

struct node {
    struct node *next;
    long key;
};

static inline long mix(long value)
{
    return (value ^ value >> 7) * 31 % 1000003;
}

static inline struct node *push(struct node *list, long key)
{
    struct node *node = malloc(sizeof *node);
    if (!node)
        abort();
    *node = (struct node){list, mix(key)};
    return node;
}

static __attribute__((noinline)) long drain(struct node *list, int scale)
{
    long sum = 0;
    while (list) {
        struct node *next = list->next;
        sum += list->key % 2 ? mix(list->key) : list->key * scale;
        free(list);
        list = next;
    }
    return sum;
}

static int by_value(const void *a, const void *b)
{
    return (int)(mix(*(const long *)a) - mix(*(const long *)b)); /* @compare */
}

__attribute__((noinline)) long work(long seed)
{
    long values[256];
    struct node *list = NULL;
    for (int i = 0; i < 256; i++)
        values[i] = mix(seed + i);
    qsort(values, 256, sizeof *values, by_value);
    for (int i = 0; i < 8; i++)
        list = push(list, values[i]);
    return drain(list, 3);
}

long work_alias(long seed) __attribute__((alias("work")));

int unused(const char *text)
{
    return (int)mix((long)strlen(text));
}

int main(int argc, char **argv)
{
    long total = 0;
    for (long round = argc > 1 ? strtol(argv[1], NULL, 10) : 1; round > 0; round--)
        total += work(round);
    printf("%ld\n", total);
    return 0;
}
