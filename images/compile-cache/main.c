/* The compile cache. docs/compile-cache.md says what it reuses, and why that is safe.
 *
 *   compile-cache trim DIRECTORY [BYTES]   evicts down to BYTES, if given, and prints the bytes that remain
 *   compile-cache run ...                  stands in for a code generator; see protocol.h */
#define _GNU_SOURCE
#include <ctype.h>
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/resource.h>
#include <unistd.h>

#include "ledger.h"
#include "process.h"
#include "reuse.h"
#include "store.h"

static int usage(void) {
    fputs("usage: compile-cache trim DIRECTORY [BYTES]\n", stderr);
    return 2;
}

static int trim(const char *directory, const char *bytes) {
    uint64_t limit = UINT64_MAX;
    if (bytes) {
        char *end;
        limit = strtoull(bytes, &end, 10);
        if (*end || !isdigit((unsigned char)*bytes)) return usage();
    }
    if (access(directory, R_OK | X_OK)) {
        fprintf(stderr, "compile-cache: cannot read %s: %s\n", directory, strerror(errno));
        return 1;
    }
    store_open(directory, limit);
    int64_t size = store_trim(limit);
    if (size < 0) {
        fprintf(stderr, "compile-cache: %s is not a directory\n", directory);
        return 1;
    }
    printf("%" PRId64 "\n", size);
    return 0;
}

/* Whether the tool would behave the same as our child, with its messages captured. Under a `ulimit` only the
 * tool itself can say whether it fits, and on a terminal it uses colour. */
static bool can_stand_in(void) {
    static const int LIMITS[] = {RLIMIT_AS, RLIMIT_DATA, RLIMIT_CPU, RLIMIT_FSIZE};
    for (size_t i = 0; i < sizeof LIMITS / sizeof *LIMITS; i++) {
        struct rlimit limit;
        if (getrlimit(LIMITS[i], &limit) || limit.rlim_cur != RLIM_INFINITY) return false;
    }
    for (int stream = STDIN_FILENO; stream <= STDERR_FILENO; stream++)
        if (fcntl(stream, F_GETFD) < 0) return false;
    struct sigaction on_child;
    sigaction(SIGCHLD, NULL, &on_child);
    return on_child.sa_handler != SIG_IGN && !isatty(STDERR_FILENO);
}

static int run(char **argv) {
    Step step = {
        .generator = generator_at(argv[ARG_TOOL]),
        .tool = argv[ARG_TOOL],
        .args = argv + ARG_TOOL_ARGV,
    };
    clock_gettime(CLOCK_REALTIME, &step.started);
    store_open(argv[ARG_DIRECTORY], strtoull(argv[ARG_LIMIT], NULL, 10));
    /* Other cells' CPUs are idle while they wait for this result, and once they have ended. How many steps run at
     * once is still decided by make or Ninja, which see only this cell's share. */
    use_every_cpu();
    if (can_stand_in() && ledger_open(argv[ARG_LEDGER])) reuse_or_run(&step);
    execv(step.tool, step.args);
    perror(step.tool);
    return 127;
}

int main(int argc, char **argv) {
    if (argc > ARG_TOOL_ARGV && strcmp(argv[ARG_COMMAND], "run") == 0) return run(argv);
    if ((argc == 3 || argc == 4) && strcmp(argv[ARG_COMMAND], "trim") == 0) return trim(argv[2], argv[3]);
    return usage();
}
