/* Follows what was read from a toolkit through the files that are made of it. docs/observing.md has the rules. */
#pragma once
#include <sys/stat.h>

#include "process.h"

/* Tools, other processes and files are numbered in one series. */
int next_id(void);

/* Until some file holds something of a toolkit, flow_read and flow_remove have nothing to do. */
bool flow_has_files(void);

void flow_from_toolkit(Process *process);
void flow_read(Process *process, const char *path, const struct stat *file);

/* Whether flow_write must be told of the files that the process opens for writing. */
bool flow_is_carried_by(Process *process);
void flow_write(Process *process, int descriptor);

/* The file is about to be truncated or replaced. */
void flow_remove(const struct stat *file);
/* The process is about to take the file's last name. */
void flow_unlink(Process *process, const struct stat *file);
void flow_run(const struct stat *file);

void flow_exec(Process *process);
void flow_exit(Process *process);
/* The build is over. */
void flow_end(void);
