/* Lets a signal that would end the program wait until the lines that are held have been printed. */
#ifndef CLI_LOGS_INTERRUPT_H
#define CLI_LOGS_INTERRUPT_H

#include <stdbool.h>

/* From now on, the first such signal is only noted. The program still ends a few seconds later. */
void interrupts_catch(void);

bool interrupt_has_come(void);

/* As wait_for_input, but a signal ends the wait too. */
bool interrupt_wait_for_input(int descriptor, int timeout);

/* If a signal has come, the program ends by it now. */
void interrupts_finish(void);

#endif
