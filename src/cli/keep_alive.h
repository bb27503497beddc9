/* Keeps perf from giving up on a slow look-up. It waits one second for each byte. An answer's
 * address is known before the look-up, so a thread lets that out one byte at a time, and only while
 * the answer is late. The bytes that the client reads are the same either way. */
#ifndef CLI_KEEP_ALIVE_H
#define CLI_KEEP_ALIVE_H

#include <stddef.h>
#include <stdint.h>

struct keep_alive;

/* Returns NULL if standard output is no pipe or socket, or if warnings go there too, as one could
 * then land inside an address. */
struct keep_alive *keep_alive_open(unsigned address_digits);

/* Accepts NULL. */
void keep_alive_close(struct keep_alive *keep_alive);

/* Says that the next output starts with this address. */
void keep_alive_begin(struct keep_alive *keep_alive, uint64_t address);

/* Call it before any write. Returns how many bytes have left since keep_alive_begin. */
size_t keep_alive_end(struct keep_alive *keep_alive);

#endif
