/* Like a kernel module: three code sections that all start at 0. */
void report(int value);

static inline __attribute__((always_inline)) void announce(int value)
{
    report(value); /* @announce */
}

int mod_read(int value)
{
    announce(value); /* @read */
    return value + 1;
}

__attribute__((section(".init.text"))) int mod_init(void)
{
    report(10); /* @init */
    return 0;
}

__attribute__((section(".exit.text"))) int mod_exit(void)
{
    report(20); /* @exit */
    return 1;
}
