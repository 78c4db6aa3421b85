/* What the tracer writes about a build. docs/observing.md has the format. */
#pragma once
#include <stdbool.h>
#include <sys/types.h>

/* A growing list of strings, which it owns. */
typedef struct { char **at; size_t count; } List;

void push(List *list, char *text);
void drop(List *list);

/* The kinds of glob in the watch list, which catalogue/watch.py writes. */
typedef enum { TOOL, CONFIGURER, PARSER, FILE_NAME, HEADER, SOURCE, LOADABLE, VARIABLE, KINDS } Kind;

/* Reads the watch list, and opens the stream of records. */
void begin_records(const char *watch, int descriptor);

const char *base_name(const char *path);
bool is_watched(Kind kind, const char *name);

/* Whether the program has a watched name, or is a link to one that has. */
bool is_program(Kind kind, pid_t pid, const char *path);

/* `path` as the process means it: from the descriptor `directory`, or from its working directory.
 * `result` has room for PATH_MAX. */
char *absolute(pid_t pid, int directory, const char *path, char *result);

/* The strings of /proc/PID/cmdline or /proc/PID/environ. */
void read_proc_strings(pid_t pid, const char *name, List *list);

/* One record, whose fields end with NULL. */
void record(const char *kind, ...) __attribute__((sentinel));

/* How a tool came to be: as a child of its parent, by the parent's execve, or by loading libclang. */
typedef enum { AS_CHILD, BY_EXEC, BY_LIBRARY } Origin;

void record_start(int id, int parent, Origin origin, pid_t pid, const char *path, List *args, List *env);
void record_open(int id, const char *path);
void record_exit(int id, int status);
void record_reader(int id, int tool);
void record_write(int id, const char *path);
void record_flow(int from, int to);
void record_remove(int id);
/* A record whose one field is an id. */
void record_about(const char *kind, int id);
