/* Files that cudamatrix has dated so that a read of them can be told. The dates are those of source/dates.py
 * and kinds/assembly/placeholders.py. */
#pragma once
#include <sys/stat.h>
#include <sys/types.h>

/* The process is about to read or run `path`, which is absolute and whose status is `file`. */
void note_if_marked(pid_t pid, const char *path, const struct stat *file);
