/* Prints the run-time addresses of its symbols, and of those of each library named on stdin. Built
 * with -DLIBRARY it is such a library. */
#include <dlfcn.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

static int variable = 1;
static char zeros[1 << 18];

static void function(void)
{ /* @function */
    zeros[variable]++;
}

static void report(void)
{
    printf("%p %p %p\n", (void *)function, (void *)&variable, (void *)&zeros[sizeof zeros - 1]);
    fflush(stdout);
}

#ifdef LIBRARY
__attribute__((constructor)) static void start(void)
{
    report();
}
#else
int main(int count, char **arguments)
{
    report();
    static void *heap;
    heap = malloc(1);
    int self = open(arguments[count - 1], O_RDONLY);
    printf("%p %p %p\n", mmap(NULL, 1 << 14, PROT_READ, MAP_PRIVATE, self, 0), heap,
           mmap(NULL, 1, PROT_READ | PROT_EXEC, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0));
    fflush(stdout);
    for (char path[4096]; fgets(path, sizeof path, stdin);) {
        path[strlen(path) - 1] = '\0';
        if (!dlopen(path, RTLD_NOW))
            return 1;
    }
    return 0;
}
#endif
