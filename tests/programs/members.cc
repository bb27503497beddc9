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

template <class First, class Second> int mix(First first, Second second)
{
    return first + second; // @mix
}
} // namespace bank

namespace
{
struct Sum {
    int operator+(int more) const
    {
        return bank::mix(port, (unsigned char)more); // @plus
    }
};
} // namespace

int main()
{
    bank::savings.deposit(port); // @main
    return Sum() + 1;
}
