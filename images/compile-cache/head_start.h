/* The first compile of a file is sure to miss, so the compiler need not wait for the preprocessor to give its key.
 * The two run side by side, which hides the cost of a miss wherever a CPU is free. */
#pragma once
#include "process.h"
#include "step.h"

/* Starts the tool, unless the cache has met a file of this name with these options and a tool of this size. */
void head_start_if_new(const Step *step, const char *input);
/* The tool, if it was started. It is handed over once. */
bool head_start_take(Child *tool);
/* Ends the time in which the tool runs with no key locked. Call it once the key is locked. */
void head_start_release(void);
/* If another cell has such a head start, waits until it has locked its key, which may be ours. */
void head_start_await_others(void);
