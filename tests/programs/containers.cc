// Templates, lambdas, exceptions, and functions without linkage names.
#include <algorithm>
#include <cstdio>
#include <cstdlib>
#include <map>
#include <stdexcept>
#include <vector>

static inline __attribute__((always_inline)) long stir(long value)
{
    return (value * 6364136223846793005UL + 1) % 1000003; // @stir
}

namespace
{
__attribute__((noinline)) long tally(const std::vector<long> &values)
{
    std::map<long, int> counts;
    for (long value : values)
        counts[value % 16]++;
    if (counts.empty())
        throw std::runtime_error("empty");
    return counts.begin()->second;
}
} // namespace

namespace dev
{
__attribute__((noinline)) long churn(long rounds)
{
    long value = 1;
    for (long i = 0; i < rounds; i++)
        value = stir(value); // @churn
    return value;
}
} // namespace dev

int main(int argc, char **argv)
{
    std::vector<long> values{dev::churn(argc > 1 ? std::atol(argv[1]) : 1), argc, 3};
    std::sort(values.begin(), values.end(), [](long a, long b) { return stir(a) < stir(b); });
    std::printf("%ld\n", tally(values));
}
