/* Files are known by inode, so a rename or a link needs no record. Only files that may hold something of a
 * toolkit are followed, which leaves most of a build unrecorded. */
#define _GNU_SOURCE
#include "flow.h"

#include <dirent.h>
#include <limits.h>
#include <search.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

typedef struct { Inode key; int id; char *path; /* as it was written */ } File;
static void *followed; /* a tsearch tree of File */

int next_id(void) {
    static int last;
    return ++last;
}

static Inode inode_of(const struct stat *file) { return (Inode){file->st_dev, file->st_ino}; }

static int compare(const void *left, const void *right) {
    const Inode *a = left, *b = right;
    if (a->inode != b->inode) return a->inode < b->inode ? -1 : 1;
    return (a->device > b->device) - (a->device < b->device);
}

static File *find_file(Inode key) {
    File **found = tfind(&key, &followed, compare);
    return found ? *found : NULL;
}

bool flow_has_files(void) { return followed; }

/* Records that the file holds something of `source`. A pipe has no path. */
static void derive(int source, const struct stat *status, const char *path) {
    File *file = find_file(inode_of(status));
    if (!file) {
        if (!(file = malloc(sizeof *file))) abort();
        bool has_name = S_ISREG(status->st_mode) && status->st_nlink;
        *file = (File){inode_of(status), next_id(), strdup(has_name ? path : "")};
        if (!file->path || !tsearch(file, &followed, compare)) abort();
        record_write(file->id, file->path);
    }
    if (source != file->id) record_flow(source, file->id);
}

void flow_remove(const struct stat *status) {
    File *file = find_file(inode_of(status));
    if (!file) return;
    record_remove(file->id);
    tdelete(file, &followed, compare);
    free(file->path);
    free(file);
}

void flow_unlink(Process *process, const struct stat *status) {
    File *file = find_file(inode_of(status));
    if (!file) return;
    /* A compiler removes its temporary files, and a script the test programs that it has compiled. */
    bool is_own = process->leader || process->launcher;
    if (!is_own) record_about(process->under_make ? "make-clean" : "clean", file->id);
    flow_remove(status);
}

void flow_run(const struct stat *status) {
    File *file = find_file(inode_of(status));
    if (file) record_about("ran", file->id);
}

static void record_if_moved(const void *node, VISIT visit, int depth) {
    (void)depth;
    const File *file = *(File *const *)node;
    struct stat status;
    if ((visit != leaf && visit != postorder) || !*file->path) return;
    bool is_there = !lstat(file->path, &status) && status.st_ino == file->key.inode;
    if (!is_there || status.st_nlink > 1) record_about("moved", file->id);
}

void flow_end(void) { twalk(followed, record_if_moved); }

typedef struct { struct stat status; bool writable; char path[PATH_MAX]; } Descriptor;

static bool describe(pid_t pid, int number, Descriptor *result) {
    char link[64];
    struct stat access;
    snprintf(link, sizeof link, "/proc/%d/fd/%d", pid, number);
    ssize_t length = readlink(link, result->path, PATH_MAX - 1);
    if (length < 0 || stat(link, &result->status) || lstat(link, &access)) return false;
    result->path[length] = 0;
    result->writable = access.st_mode & S_IWUSR;
    return S_ISREG(result->status.st_mode) || S_ISFIFO(result->status.st_mode);
}

/* Standard output is a log when standard error goes to the same place. */
static bool describe_output(pid_t pid, Descriptor *output) {
    Descriptor errors;
    if (!describe(pid, STDOUT_FILENO, output)) return false;
    return !describe(pid, STDERR_FILENO, &errors) || errors.status.st_ino != output->status.st_ino;
}

/* Steps through the descriptors of a process, after the three standard ones. */
static bool next_descriptor(DIR **listing, pid_t pid, Descriptor *result) {
    char path[64];
    snprintf(path, sizeof path, "/proc/%d/fd", pid);
    if (!*listing && !(*listing = opendir(path))) return false;
    for (struct dirent *entry; (entry = readdir(*listing));) {
        int number = atoi(entry->d_name);
        if (number > STDERR_FILENO && describe(pid, number, result)) return true;
    }
    closedir(*listing);
    return false;
}

/* Whether the parent has the file open too, as with a lock or a log that it hands down. */
static bool is_inherited(Process *process, const struct stat *file) {
    Descriptor each;
    bool found = false;
    for (DIR *listing = NULL; next_descriptor(&listing, process->parent, &each);)
        found |= each.status.st_ino == file->st_ino && each.status.st_dev == file->st_dev;
    return found;
}

/* An archiver or a linker opens its output before its inputs. */
static void derive_open_files(Process *process, int source) {
    Descriptor each;
    for (DIR *listing = NULL; next_descriptor(&listing, process->pid, &each);) {
        if (!each.writable) continue;
        /* tar hands its archive to gzip through a pipe. */
        if (S_ISFIFO(each.status.st_mode) && (process->leader || process->launcher)) continue;
        if (!is_inherited(process, &each.status)) derive(source, &each.status, each.path);
    }
    if (!process->launcher && describe_output(process->pid, &each) && S_ISFIFO(each.status.st_mode))
        derive(source, &each.status, "");
}

/* All the processes of one call of a compiler act as one, whatever they hand each other. */
static Process *actor_of(Process *process) {
    Process *leader = find_process(process->leader);
    return leader ? leader : process;
}

/* A build system reads its own test programs, and what it writes next is not made of them. */
static bool only_copies(Process *process) {
    return !process->leader && !process->parses && (process->launcher || process->configures);
}

static int start_carrying(Process *process) {
    Process *actor = actor_of(process);
    if (!actor->node) {
        actor->node = next_id();
        record_reader(actor->node, actor->leader || actor->parses ? actor->id : 0);
    }
    if (!process->outputs_known) derive_open_files(process, actor->node);
    process->outputs_known = true;
    return actor->node;
}

void flow_from_toolkit(Process *process) { start_carrying(process); }

void flow_read(Process *process, const char *path, const struct stat *status) {
    File *file = find_file(inode_of(status));
    if (!file) return;
    if (!only_copies(process)) {
        record_flow(file->id, start_carrying(process));
        return;
    }
    free(process->last_read_name);
    process->last_read_name = strdup(base_name(path));
    /* The copy may be made after the original is gone. */
    record_remove(process->node);
    process->node = next_id();
    record_reader(process->node, 0);
    record_flow(file->id, process->node);
    derive_open_files(process, process->node);
}

bool flow_is_carried_by(Process *process) { return actor_of(process)->node; }

void flow_write(Process *process, int number) {
    Descriptor output, each;
    if (!describe(process->pid, number, &output)) return;
    if (!only_copies(process)) {
        derive(actor_of(process)->node, &output.status, output.path);
        return;
    }
    /* A copy has the name of its original, or is written while the original is open. */
    if (process->last_read_name && !strcmp(process->last_read_name, base_name(output.path)))
        derive(process->node, &output.status, output.path);
    for (DIR *listing = NULL; next_descriptor(&listing, process->pid, &each);) {
        File *original = each.writable ? NULL : find_file(inode_of(&each.status));
        if (original && S_ISREG(each.status.st_mode)) derive(original->id, &output.status, output.path);
    }
}

void flow_exec(Process *process) {
    Descriptor each;
    free(process->output);
    process->output = NULL;
    process->outputs_known = false;
    /* With -pipe, as in conda's CFLAGS, the assembler opens its output before the compiler has read a header. */
    bool is_stage = process->leader && process->leader != process->pid;
    if (is_stage && describe(process->pid, STDIN_FILENO, &each) && S_ISFIFO(each.status.st_mode))
        start_carrying(process);
    /* A file that has text already is the log of some longer job. */
    if (!describe_output(process->pid, &each) || (S_ISREG(each.status.st_mode) && each.status.st_size)) return;
    if (S_ISREG(each.status.st_mode)) process->output = strdup(each.path);
    if (process->output && describe(process->pid, STDIN_FILENO, &each)) process->input = inode_of(&each.status);
}

void flow_exit(Process *process) {
    struct stat output;
    if (process->output && !only_copies(process) && !stat(process->output, &output) && output.st_size) {
        File *input = find_file(process->input);
        if (input) derive(input->id, &output, process->output);
        if (flow_is_carried_by(process)) derive(actor_of(process)->node, &output, process->output);
    }
    record_remove(process->node);
}
