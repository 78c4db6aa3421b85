/* The processes of a build, and why the build failed. */
#pragma once
#include <stdbool.h>
#include <sys/types.h>

#include "record.h"

enum { PID_LIMIT = 1 << 22 }; /* the kernel's; of a table that long, only the pages in use take memory */

typedef struct { dev_t device; ino_t inode; } Inode;

typedef struct Process {
    pid_t pid, parent;
    unsigned long birth; /* its place in the order of starting */
    pid_t leader;  /* the outermost compiler or linker that this process works for, or 0 */
    int id;        /* in the records; 0 unless it is a tool */

    char *path;  /* of an execve that is under way */
    List args, env; /* of that execve, if it starts a tool */
    bool configures; /* whether it is CMake, Meson or a configure script */

    /* opens.c */
    bool parses; /* whether it has loaded libclang */
    bool in_source;
    List include_roots;

    /* flow.c */
    int node;       /* its id in `flow` records; 0 until it has read anything that came from a toolkit */
    bool launcher;  /* whether it has started a tool, as make, pip and setup.py do */
    bool outputs_known;
    char *last_read_name;
    char *output;  /* the file that its standard output was redirected to */
    Inode input;

    /* process.c */
    int child_status;  /* of the last child that failed */
    bool child_killed, started_another, is_shell, is_mktemp, under_make;
} Process;

/* The process that a thread belongs to. The first call must come while the thread is alive. */
Process *process_of(pid_t thread);

/* NULL if it has ended, or is not of the build. */
Process *find_process(pid_t pid);

Process *parent_of(Process *process);

/* The id of the process if it is a tool, else of the closest tool that started it, else 0. */
int nearest_tool(Process *process);

void note_program(Process *process, const char *path);

/* Whether the process failed because it, or a process that it waited for, died by SIGKILL. */
bool pass_on_failure(Process *process, int status);

void forget_thread(pid_t thread);
