#define _GNU_SOURCE
#include "release.h"

#include <dirent.h>
#include <sched.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/ptrace.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "process.h"

enum { MOST_MILLISECONDS = 1000 }; /* a first thread that has ended, while others go on, never stops */

pid_t thread_to_be_traced(pid_t caller, long call, const unsigned long *argument) {
    if (call == SYS_clone) return argument[0] & CLONE_UNTRACED ? caller : 0;
    if (call != SYS_ptrace) return 0;
    if (argument[0] == PTRACE_TRACEME) return caller;
    return argument[0] == PTRACE_ATTACH || argument[0] == PTRACE_SEIZE ? (pid_t)argument[1] : 0;
}

/* Only a stopped thread can be let go. Returns whether it was. */
static bool release_thread(pid_t thread) {
    int status;
    if (ptrace(PTRACE_INTERRUPT, thread, 0, 0)) return false;
    for (int waited = 0; waitpid(thread, &status, __WALL | WNOHANG) != thread; waited++) {
        if (waited == MOST_MILLISECONDS) return false;
        usleep(1000);
    }
    bool has_signal = WIFSTOPPED(status) && !(status >> 16) && WSTOPSIG(status) != (SIGTRAP | 0x80);
    ptrace(PTRACE_DETACH, thread, 0, has_signal ? WSTOPSIG(status) : 0);
    forget_thread(thread);
    return true;
}

void release_process(pid_t thread, pid_t caller) {
    char path[64];
    snprintf(path, sizeof path, "/proc/%d/task", thread);
    /* A thread may have started another meanwhile. */
    for (bool released = true; released;) {
        released = false;
        DIR *threads = opendir(path);
        if (!threads) return;
        for (struct dirent *entry; (entry = readdir(threads));) {
            pid_t each = atoi(entry->d_name);
            if (each && each != caller) released |= release_thread(each);
        }
        closedir(threads);
    }
}
