/* The limits of the control groups that this process is in. Each is UINT64_MAX if there is none. */
#ifndef BASE_CONTROL_GROUPS_H
#define BASE_CONTROL_GROUPS_H

#include <stdint.h>

/* In bytes. */
uint64_t control_groups_memory(void);

/* The CPU bandwidth quota, in processors, rounded up. */
uint64_t control_groups_processors(void);

#endif
