/* From a return address to its call, by each machine's conventions. */
#ifndef SYMBOLIZE_RETURN_ADDRESS_H
#define SYMBOLIZE_RETURN_ADDRESS_H

#include "symbolize/location.h"
#include "symbolize/module.h"

#include <stdbool.h>
#include <stdint.h>

/* Removes what a machine keeps in the top bits of a return address: AArch64's signature and tag,
 * and Xtensa's window size. `bias` is what the loader added to the module's addresses. */
uint64_t return_address_strip(const struct module *module, uint64_t address, uint64_t bias);

/* Steps back to the last byte of the call that has the call's line. */
struct location return_address_to_call(struct module *module, struct location returned_to);

/* The same for an address that was counted from a symbol. */
struct location return_address_to_call_from(struct module *module,
                                            const struct module_symbol *symbol, uint64_t address);

/* True if the location starts the code that returns from a signal handler. No call comes before it,
 * and the next frame of a backtrace is the instruction that the signal interrupted. */
bool return_address_is_trampoline(struct module *module, struct location returned_to);

#endif
