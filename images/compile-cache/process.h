/* Runs the real tool. */
#pragma once
#include <stdint.h>
#include <sys/types.h>

#include "buffer.h"

typedef struct {
    uint64_t milliseconds; /* of CPU time, since the time on the clock depends on what else runs */
    uint64_t peak_bytes;
} Cost;

typedef struct {
    int status; /* as waitpid gives it */
    Buffer out;
    Buffer err;
    Cost cost;
} Outcome;

typedef struct {
    pid_t pid;
    int out, err; /* files in memory that take what it prints */
} Child;

/* Each is false if the process could not be started, or what it printed was lost. */
bool start_captured(const char *program, char **args, Child *child);
bool wait_captured(Child child, Outcome *outcome);
bool run_captured(const char *program, char **args, Outcome *outcome);
/* Reads all of standard input, and leaves it there for the tool to read again. */
bool peek_standard_input(Buffer *content);
/* Lets the processes started from now on run on any CPU of the container. */
void use_every_cpu(void);
/* Prints what the tool printed, and ends as it did: by the same status or signal. */
_Noreturn void finish_as(const Outcome *outcome);
