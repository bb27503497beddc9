/* Keeps perf from timing out on a slow look-up, as it waits only one second for each byte. An
 * answer's address is known before the look-up, so while the answer is late, a thread writes the
 * address one byte at a time. The client reads the same bytes either way. */
#ifndef CLI_KEEP_ALIVE_H
#define CLI_KEEP_ALIVE_H

#include <stddef.h>
#include <stdint.h>

struct keep_alive;

/* Returns NULL if standard output is not a pipe or socket, or if warnings go there too, as one
 * could then land inside an address. */
struct keep_alive *keep_alive_open(unsigned address_digits);

/* Accepts NULL. */
void keep_alive_close(struct keep_alive *keep_alive);

/* Says that the next output starts with this address. */
void keep_alive_begin(struct keep_alive *keep_alive, uint64_t address);

/* Call it before any write. Returns how many bytes the thread wrote since keep_alive_begin. */
size_t keep_alive_end(struct keep_alive *keep_alive);

#endif
