/* Prints where it was loaded, then its own return addresses. */
#include <dlfcn.h>
#include <execinfo.h>
#include <stdio.h>

static __attribute__((noinline)) void report(void)
{
    void *returns[3];
    int count = backtrace(returns, 3); /* @report */
    Dl_info info;
    dladdr(returns[0], &info);
    printf("%p\n", info.dli_fbase);
    for (int i = 0; i < count; i++)
        printf("%p\n", returns[i]);
}

static __attribute__((noinline)) void relay(void)
{
    report(); /* @relay */
} /* @after */

int main(void)
{
    relay(); /* @main */
    return 0;
}
