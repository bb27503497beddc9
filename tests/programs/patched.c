/* A kernel's code, with no-ops that become calls as it runs. ENTRY_END is the rest of an entry of
 * .altinstructions, after its two addresses. */

/* Assembles to no-ops, and lists `code` as their replacement. */
#define ALTERNATIVE(code)                                                                          \
    __asm__ volatile("1: .skip 3f - 2f, 0x90\n"                                                    \
                     ".pushsection .altinstr_replacement, \"ax\"\n"                                \
                     "2: " code "\n"                                                               \
                     "3: .popsection\n"                                                            \
                     ".pushsection .altinstructions, \"a\"\n"                                      \
                     ".long 1b - ., 2b - .\n" ENTRY_END "\n"                                       \
                     ".popsection")

#ifndef ENTRY_END
#define ENTRY_END ".byte 1, 1, 3b - 2b, 3b - 2b"
#endif

volatile int steps;

void helper(void)
{
    steps++;
}

void patched(void)
{
    ALTERNATIVE("lfence");
    steps = 1; /* @fenced */
    ALTERNATIVE("");
    ALTERNATIVE("lfence; call helper"); /* @call */
    steps = 2;
}

void traced(void)
{              /* @entry */
    steps = 3; /* @body */
}

int main(void)
{
    patched();
    return steps;
}
