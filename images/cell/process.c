#define _GNU_SOURCE
#include "process.h"

#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static Process *processes[PID_LIMIT];
static pid_t groups[PID_LIMIT];
static unsigned long births;

Process *find_process(pid_t pid) { return processes[pid]; }

Process *parent_of(Process *process) {
    Process *parent = processes[process->parent];
    /* A younger one has only inherited the number. */
    return parent && parent->birth < process->birth ? parent : NULL;
}

static void read_family(pid_t thread, pid_t *group, pid_t *parent) {
    char line[256];
    snprintf(line, sizeof line, "/proc/%d/status", thread);
    FILE *file = fopen(line, "re");
    if (!file) return;
    while (fgets(line, sizeof line, file) && sscanf(line, "PPid: %d", parent) != 1) sscanf(line, "Tgid: %d", group);
    fclose(file);
}

Process *process_of(pid_t thread) {
    if (processes[groups[thread]]) return processes[groups[thread]];
    pid_t group = thread, parent_pid = 0;
    read_family(thread, &group, &parent_pid);
    groups[thread] = group;
    if (processes[group]) return processes[group];

    Process *process = calloc(1, sizeof *process), *parent = processes[parent_pid];
    if (!process) abort();
    process->birth = ++births;
    process->pid = group;
    process->parent = parent_pid;
    if (parent) {
        process->leader = parent->leader;
        process->is_shell = parent->is_shell;
        process->under_make = parent->under_make;
        parent->started_another = true;
    }
    return processes[group] = process;
}

int nearest_tool(Process *process) {
    while (process && !process->id) process = parent_of(process);
    return process ? process->id : 0;
}

void note_program(Process *process, const char *path) {
    const char *name = base_name(path);
    process->is_shell = !strcmp(name, "sh") || !strcmp(name, "bash") || !strcmp(name, "dash");
    process->is_mktemp = !strcmp(name, "mktemp");
    process->under_make |= !strcmp(name, "make") || !strcmp(name, "gmake");
}

bool pass_on_failure(Process *process, int status) {
    if (!status) return false;
    /* A shell that stops at a failure exits with its status. Other programs have a status of their own, but
     * start nothing more. */
    bool stopped_there = process->is_shell ? status == process->child_status : !process->started_another;
    bool killed = status == 128 + SIGKILL || (process->child_killed && stopped_there);

    Process *parent = parent_of(process);
    if (!parent) return killed;
    /* The other jobs of a parallel build may fail in the wake of the one that was killed. */
    if (parent->child_killed && !parent->started_another && !killed) return false;
    parent->child_status = status;
    parent->child_killed = killed;
    parent->started_another = false;
    return killed;
}

void forget_thread(pid_t thread) {
    Process *process = processes[thread];
    groups[thread] = 0;
    processes[thread] = NULL;
    if (!process) return;
    drop(&process->args), drop(&process->env), drop(&process->include_roots);
    free(process->path), free(process->last_read_name), free(process->output);
    free(process);
}
