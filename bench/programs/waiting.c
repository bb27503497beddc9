/* A small program with a variable and an inlined call. It says that it runs, and waits for input.
 */
#include <stdio.h>

long counts[256];

static inline void count(int byte)
{
    counts[byte]++;
}

int main(void)
{
    puts("ready");
    fflush(stdout);
    for (int byte; (byte = getchar()) != EOF;)
        count(byte);
    return counts['\n'] > 0;
}
