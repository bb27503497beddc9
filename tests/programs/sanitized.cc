// Makes the mistake that its argument names, from inside inlined calls.
#include <pthread.h>

#include <climits>
#include <cstring>

namespace bank
{

int balance[4]; /* @balance */

static inline __attribute__((always_inline)) int add(int *slot, int amount)
{
    return *slot += amount; /* @add */
}

__attribute__((noinline)) int deposit(int *slot, int amount)
{
    return add(slot, amount) / 2; /* @deposit */
}

__attribute__((noinline)) int *audits()
{
    static int count; /* @count */
    return &count;
}

// Relaxed accesses fix the order of the two deposits, and do not synchronise them. The flag fills
// a word: TSan remembers only four accesses to each, and could forget a neighbour's deposit.
alignas(8) static long long served;

void *teller(void *slot)
{
    deposit(static_cast<int *>(slot), 1);
    __atomic_store_n(&served, 1, __ATOMIC_RELAXED);
    return nullptr;
}

void race(int *slot)
{
    pthread_t thread;
    pthread_create(&thread, nullptr, teller, slot);
    while (__atomic_load_n(&served, __ATOMIC_RELAXED) == 0)
        continue;
    deposit(slot, 2);
    pthread_join(thread, nullptr);
}

} // namespace bank

int main(int argc, char **argv)
{
    const char *mistake = argc > 1 ? argv[1] : "";
    if (std::strcmp(mistake, "heap") == 0) {
        int *volatile account = new int[2](); // Otherwise the compiler may drop it all.
        bank::deposit(account + argc, 1);
        delete[] account;
    } else if (std::strcmp(mistake, "overflow") == 0) {
        bank::balance[0] = INT_MAX;
        bank::deposit(bank::balance, argc);
    } else {
        bank::race(std::strcmp(mistake, "global") == 0 ? bank::balance + 1 : bank::audits());
    }
    return 0;
}
