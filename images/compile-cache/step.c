#define _GNU_SOURCE
#include "step.h"

#include <fcntl.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include "store.h"

/* Variables that change a tool's messages or code. Those that steer the preprocessor show in its output. */
static const char *const VARIABLES[] = {
    "LANG=*", "LANGUAGE=*", "LC_ALL=*", "LC_CTYPE=*", "LC_MESSAGES=*", "GCC_COLORS=*", "GCC_URLS=*",
    "TERM_URLS=*", "GCC_EXTRA_DIAGNOSTIC_OUTPUT=*", "COLLECT_AS_OPTIONS=*", "SOURCE_DATE_EPOCH=*",
    "LD_PRELOAD=*", "NV_NVVM_*", "NVVM_*", "LIBNVVM_*", NULL,
};

bool matches_any(const char *text, const char *const *globs) {
    for (; *globs; globs++)
        if (fnmatch(*globs, text, 0) == 0) return true;
    return false;
}

bool names_stream(const char *path) {
    static const char *const STREAMS[] = {"-", "/dev/std*", "/dev/fd/*", "/proc/*", NULL};
    return matches_any(path, STREAMS);
}

bool step_add_output(Step *step, const char *path, Scope scope) {
    struct stat status;
    bool is_special = stat(path, &status) == 0 && !S_ISREG(status.st_mode);
    if (is_special || names_stream(path) || step->output_count == MOST_OUTPUTS) return false;
    step->outputs[step->output_count++] = (Output){path, scope};
    return true;
}

void step_hash_numbered(Step *step, const Buffer *text, Scope scope) {
    Buffer numbered = paths_to_numbers(text, scope);
    hash_field(&step->key, numbered.data, numbered.size);
    buffer_free(&numbered);
}

void step_hash_argument(Step *step, const char *argument) {
    Buffer text = {.data = (char *)argument, .size = strlen(argument)};
    step_hash_numbered(step, &text, EVERYWHERE);
}

/* In pieces: fresh memory for a tool of 100 MB takes as long as hashing it. */
static bool digest_file(const char *path, Digest *digest) {
    static char piece[1 << 17];
    int file = open(path, O_RDONLY | O_CLOEXEC);
    if (file < 0) return false;
    Hash hash = hash_new();
    ssize_t size;
    while ((size = read(file, piece, sizeof piece)) > 0) hash_bytes(&hash, piece, size);
    close(file);
    *digest = hash_digest(hash);
    return size == 0;
}

bool step_hash_installed_file(Step *step, const char *path) {
    struct stat status;
    if (stat(path, &status) || !S_ISREG(status.st_mode)) return false;
    /* No program can set the time of the last change, so it tells any two versions of a file apart. */
    Hash identity = hash_new();
    hash_text(&identity, path);
    hash_field(&identity, &status.st_ino, sizeof status.st_ino);
    hash_field(&identity, &status.st_size, sizeof status.st_size);
    hash_field(&identity, &status.st_mtim, sizeof status.st_mtim);
    hash_field(&identity, &status.st_ctim, sizeof status.st_ctim);
    Digest memo_key = hash_digest(identity);

    Buffer memo = {0};
    if (!store_get(memo_key, &memo)) {
        Digest digest;
        if (!digest_file(path, &digest)) return false;
        buffer_append(&memo, &digest, sizeof digest);
        store_put(memo_key, &memo);
    }
    hash_field(&step->key, memo.data, memo.size);
    buffer_free(&memo);
    return true;
}

void step_hash_directory_if_exact(Step *step) {
    if (!step->exact) return;
    /* GCC believes $PWD, which may lead through a link. NVIDIA's tools ask the kernel. */
    char *spellings[] = {get_current_dir_name(), getcwd(NULL, 0)};
    for (int i = 0; i < 2; i++) {
        hash_text(&step->key, spellings[i] ? spellings[i] : "");
        free(spellings[i]);
    }
}

void step_hash_environment(Step *step) {
    /* In the table's order, because shells and Python each reorder the environment. */
    for (const char *const *glob = VARIABLES; *glob; glob++)
        for (char **variable = environ; *variable; variable++)
            if (fnmatch(*glob, *variable, 0) == 0) hash_text(&step->key, *variable);
}

bool step_sources_changed(const Step *step) {
    for (const Source *source = step->sources; source; source = source->next) {
        struct stat status;
        if (stat(source->path, &status)) continue;
        struct timespec changed = status.st_ctim;
        if (changed.tv_sec > step->started.tv_sec) return true;
        if (changed.tv_sec == step->started.tv_sec && changed.tv_nsec > step->started.tv_nsec) return true;
    }
    return false;
}
