/* What the tracer (redirect.c) and the program compile-cache agree on. */
#pragma once
#include <fnmatch.h>
#include <stdbool.h>
#include <string.h>

/* In place of a code generator, the tracer starts: compile-cache run DIRECTORY BYTES LEDGER TOOL ARGV... */
enum { ARG_COMMAND = 1, ARG_DIRECTORY, ARG_LIMIT, ARG_LEDGER, ARG_TOOL, ARG_TOOL_ARGV };

/* A build has no descriptor that leads to the tracer, but the tracer sees every execve. So the program reports
 * by trying to execute these paths, which cannot exist. */
#define REPORT_PREFIX "/dev/null/compile/"
#define REPORT_HIT REPORT_PREFIX "hit " /* then its miss's CPU seconds and peak bytes, and the cell's bytes */
#define REPORT_MISS REPORT_PREFIX "miss"

/* The kernel ignores the mode of an openat that creates nothing. With this one, the tracer does not stop the call. */
enum { UNOBSERVED = 0x63756d78 };

typedef enum { NO_GENERATOR, GCC, ASSEMBLER, CUDAFE, CICC, PTXAS, FATBINARY } Generator;

static inline Generator generator_at(const char *path) {
    static const struct {
        const char *glob;
        Generator generator;
    } names[] = {
        {"cc1", GCC},
        {"cc1plus", GCC},
        {"as", ASSEMBLER},
        {"*-linux-*-as", ASSEMBLER},
        {"*-linux-as", ASSEMBLER},
        {"cudafe++", CUDAFE},
        {"cicc", CICC},
        {"ptxas", PTXAS},
        {"fatbinary", FATBINARY},
    };
    const char *slash = strrchr(path, '/');
    for (size_t i = 0; i < sizeof names / sizeof *names; i++)
        if (fnmatch(names[i].glob, slash ? slash + 1 : path, 0) == 0) return names[i].generator;
    return NO_GENERATOR;
}
