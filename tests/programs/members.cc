// Members, namespaces and templates, with no need of a library.
volatile int port;

namespace bank
{
static inline __attribute__((always_inline)) void audit(int amount)
{
    port = amount; // @audit
}

template <class Amount> struct Ledger {
    static __attribute__((always_inline)) void post(Amount amount)
    {
        audit(amount); // @post
    }
};

struct Account {
    int balance;
    __attribute__((noinline)) void deposit(int amount);
};

void Account::deposit(int amount)
{
    balance += port;
    Ledger<int>::post(amount); // @deposit
}

Account savings;
} // namespace bank

int main()
{
    bank::savings.deposit(port); // @main
    return port;
}
