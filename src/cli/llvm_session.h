/* The front end that stands in for llvm-symbolizer. */
#ifndef CLI_LLVM_SESSION_H
#define CLI_LLVM_SESSION_H

#include <stdbool.h>

/* True if the program was started under that tool's name. Like the sanitizers, it allows a suffix,
 * such as a version. */
bool llvm_session_is_wanted(const char *program);

/* Answers the queries among the arguments, or else those on stdin. */
void llvm_session_run(int argc, char **argv);

#endif
