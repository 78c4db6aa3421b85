/* A process can have only one tracer. These make way for a debugger, and for LeakSanitizer, which traces the
 * threads of its own program at the end. */
#pragma once
#include <sys/types.h>

/* The thread that this system call of `caller` is going to trace, or 0. */
pid_t thread_to_be_traced(pid_t caller, long call, const unsigned long *argument);

/* Stops tracing every thread of that one's process. `caller` is stopped, and is left to its own stop's handler. */
void release_process(pid_t thread, pid_t caller);
