/* Spends its time in an inlined function, below a call from another. */
volatile long total;

static inline __attribute__((always_inline)) void leaf(int count)
{
    /* clang-format off */
    for (int i = 0; i < count; i++) total += i; /* @loop */
    /* clang-format on */
}

__attribute__((noinline)) void finish(void)
{
    total++;
}

__attribute__((noinline)) void work(int count)
{
    leaf(count); /* @leaf */
    finish();
    total++;
}

static inline __attribute__((always_inline)) void middle(int count)
{
    work(count); /* @work */
}

int main(int argc, char **argv)
{
    (void)argv;
    middle(argc * 100000000); /* @middle */
    return total == 1;
}
