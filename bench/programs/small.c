#include <stdio.h>

static inline int square(int value)
{
    return value * value;
}

int main(int argc, char **argv)
{
    for (int i = 0; i < argc; i++)
        printf("%s %d\n", argv[i], square(i));
    return 0;
}
