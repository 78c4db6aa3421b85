#define _GNU_SOURCE
#include "opens.h"

#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "flow.h"
#include "marks.h"

static bool exists(const char *path) { return !access(path, F_OK); }

static bool is_regular(const char *path, struct stat *file) { return !stat(path, file) && S_ISREG(file->st_mode); }

/* A program that loads libclang, as bindgen does, is a compiler from then on. */
static void become_parser(Process *process, const char *library) {
    List args = {0}, env = {0};
    read_proc_strings(process->pid, "cmdline", &args);
    read_proc_strings(process->pid, "environ", &env);
    int parent = nearest_tool(process);
    process->id = next_id();
    process->parses = true;
    record_remove(process->node);
    process->node = 0;
    process->outputs_known = false;
    record_start(process->id, parent, BY_LIBRARY, process->pid, library, &args, &env);
    drop(&args), drop(&env);
}

/* The first toolkit header from each include directory is one that the project asked for. The hundreds that
 * follow are mostly its own includes. */
static bool is_first_header(Process *process, const char *path) {
    const char *name = NULL;
    for (const char *at = path; (at = strstr(at, "/include/")); at++) name = at + strlen("/include/");
    if (!name) return false;
    size_t length = name - path;
    for (size_t i = 0; i < process->include_roots.count; i++) {
        const char *root = process->include_roots.at[i];
        if (strlen(root) == length && !strncmp(root, path, length)) return false;
    }
    if (!is_watched(HEADER, name) || !exists(path)) return false;
    push(&process->include_roots, strndup(path, length));
    return true;
}

/* clang's driver reads the default toolkit's cuda.h to learn its version. That is before it opens any source, so
 * nothing can have included the header. */
static bool is_version_check(Process *process, const char *name) {
    if (process->in_source) return false;
    if (!strcmp(name, "cuda.h")) return true;
    process->in_source = is_watched(SOURCE, name);
    return false;
}

static void on_read_by_tool(Process *process, const char *path) {
    const char *name = base_name(path);
    if (is_version_check(process, name)) return;
    if (!is_first_header(process, path) && !is_watched(FILE_NAME, name)) return;
    record_open(process->id, path);
    if (exists(path)) flow_from_toolkit(process);
}

bool on_open(Process *process, const char *path, int flags) {
    if (flags & O_PATH) return false;
    if ((flags & O_TMPFILE) == O_DIRECTORY) {
        /* libclang runs the driver again for each source, and that lists GCC's directories. */
        if (process->parses) process->in_source = false;
        return false;
    }
    struct stat file;
    int mode = flags & O_ACCMODE;
    bool is_file = is_regular(path, &file);
    if (is_file && !(flags & O_TRUNC)) note_if_marked(process->pid, path, &file);
    if (is_file && flow_has_files()) {
        if (flags & O_TRUNC) flow_remove(&file);
        else if (mode != O_WRONLY) flow_read(process, path, &file);
    }
    if (mode != O_RDONLY) return flow_is_carried_by(process);

    bool compiles = process->id && (process->leader || process->parses);
    bool loads_parser = !process->id && is_watched(PARSER, base_name(path));
    if (compiles) on_read_by_tool(process, path);
    else if (loads_parser && is_file) become_parser(process, path);
    return false;
}
