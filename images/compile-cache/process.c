#define _GNU_SOURCE
#include "process.h"

#include <sched.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/time.h>
#include <sys/wait.h>
#include <unistd.h>

static bool input_was_read;

static bool read_back(int descriptor, Buffer *content) {
    return lseek(descriptor, 0, SEEK_SET) == 0 && read_descriptor(descriptor, content);
}

bool start_captured(const char *program, char **args, Child *child) {
    child->out = memfd_create("out", MFD_CLOEXEC);
    child->err = memfd_create("err", MFD_CLOEXEC);
    child->pid = child->out < 0 || child->err < 0 ? -1 : fork();
    if (child->pid != 0) return child->pid > 0;
    /* The build takes our process for the tool's, and may kill it as such. */
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    dup2(child->out, STDOUT_FILENO);
    dup2(child->err, STDERR_FILENO);
    execv(program, args);
    perror(program);
    _exit(127);
}

static Cost cost_of(const struct rusage *usage) {
    struct timeval time;
    timeradd(&usage->ru_utime, &usage->ru_stime, &time);
    return (Cost){time.tv_sec * 1000 + (time.tv_usec + 999) / 1000, usage->ru_maxrss * 1024};
}

bool wait_captured(Child child, Outcome *outcome) {
    *outcome = (Outcome){0};
    struct rusage usage = {0};
    bool ended = wait4(child.pid, &outcome->status, 0, &usage) == child.pid;
    outcome->cost = cost_of(&usage);
    bool captured = ended && read_back(child.out, &outcome->out) && read_back(child.err, &outcome->err);
    close(child.out);
    close(child.err);
    if (input_was_read) lseek(STDIN_FILENO, 0, SEEK_SET);
    return captured;
}

bool run_captured(const char *program, char **args, Outcome *outcome) {
    Child child;
    return start_captured(program, args, &child) && wait_captured(child, outcome);
}

bool peek_standard_input(Buffer *content) {
    if (isatty(STDIN_FILENO)) return false;
    int copy = memfd_create("in", MFD_CLOEXEC);
    if (copy < 0) return false;
    bool complete = read_descriptor(STDIN_FILENO, content);
    if (!write_descriptor(copy, content)) abort(); /* out of memory, and the input cannot be put back */
    lseek(copy, 0, SEEK_SET);
    dup2(copy, STDIN_FILENO);
    input_was_read = true;
    return complete;
}

void use_every_cpu(void) {
    cpu_set_t every;
    memset(&every, 0xff, sizeof every);
    sched_setaffinity(0, sizeof every, &every);
}

void finish_as(const Outcome *outcome) {
    write_descriptor(STDERR_FILENO, &outcome->err);
    bool printed = write_descriptor(STDOUT_FILENO, &outcome->out);
    if (WIFSIGNALED(outcome->status)) {
        setrlimit(RLIMIT_CORE, &(struct rlimit){0}); /* the tool's core file is the one to keep */
        signal(WTERMSIG(outcome->status), SIG_DFL);
        raise(WTERMSIG(outcome->status));
    }
    exit(printed && WIFEXITED(outcome->status) ? WEXITSTATUS(outcome->status) : EXIT_FAILURE);
}
