/* Two levels of inlining, with no need of a C library. Tests find lines by their @ marks. */
volatile int port;
int limit = 5; /* @limit */

static inline __attribute__((always_inline)) void poke(int value)
{
    port = value; /* @poke */
}

static inline __attribute__((always_inline)) void pulse(int value)
{
    if (__builtin_expect(value < 0, 0))
        port = limit; /* @unlikely */
    poke(value);      /* @pulse */
}

__attribute__((noinline)) void drive(int value)
{
    pulse(value); /* @drive */
    port *= 7;    /* @plain */
}

int main(void)
{
    drive(port); /* @main */
    return port;
}
