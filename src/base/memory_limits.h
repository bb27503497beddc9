/* How much memory this process may use. Each figure is in bytes, or UINT64_MAX for no limit. */
#ifndef BASE_MEMORY_LIMITS_H
#define BASE_MEMORY_LIMITS_H

#include <stdint.h>

/* Counts mapped files too. */
uint64_t memory_limit_of_address_space(void);

/* The least of the machine's memory, RLIMIT_DATA, and the limits of our control groups. */
uint64_t memory_limit_of_allocations(void);

#endif
