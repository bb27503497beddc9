/* Defers SIGINT, SIGTERM and SIGHUP until the lines that are held back have been printed. */
#ifndef CLI_LOGS_INTERRUPT_H
#define CLI_LOGS_INTERRUPT_H

#include <stdbool.h>

/* From now on, the first of these signals is only recorded. An alarm still ends the program a few
 * seconds later. */
void interrupts_catch(void);

bool interrupt_has_come(void);

/* As wait_for_input, but a signal ends the wait too. */
bool interrupt_wait_for_input(int descriptor, int timeout);

/* If a signal was caught, raises it again, which ends the program. */
void interrupts_finish(void);

#endif
