#define _GNU_SOURCE
#include "marks.h"

#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "record.h"

enum { USUAL_DATE = 1700000000, FIRST_MARK = USUAL_DATE - 100, PLACEHOLDER_DATE = USUAL_DATE - 50 };
/* A linker opens all its libraries within this time, so that one more attempt can bring them all. */
enum { GRACE_SECONDS = 2 };

/* ldconfig takes only the soname, which a placeholder has. */
static bool is_ldconfig(pid_t pid) {
    char link[64], program[PATH_MAX];
    snprintf(link, sizeof link, "/proc/%d/exe", pid);
    return realpath(link, program) && !strncmp(base_name(program), "ldconfig", strlen("ldconfig"));
}

/* A placeholder ends with a comment that names its component. */
static bool read_component(const char *path, off_t size, char component[64]) {
    static const char opening[] = "/* placeholder of ";
    char tail[128] = {0};
    int file = open(path, O_RDONLY | O_CLOEXEC | O_NOCTTY);
    if (file < 0) return false;
    off_t start = size < (off_t)sizeof tail ? 0 : size - (off_t)sizeof tail + 1;
    ssize_t length = pread(file, tail, sizeof tail - 1, start);
    close(file);
    const char *comment = length > 0 ? memmem(tail, length, opening, strlen(opening)) : NULL;
    return comment && sscanf(comment + strlen(opening), "%63s", component) == 1;
}

/* Nothing that the build does from here on is what it would do with the real file, so it is ended. */
static void note_placeholder(pid_t pid, const char *real, off_t size) {
    static bool ending;
    char component[64];
    if (is_ldconfig(pid) || !read_component(real, size, component)) return;
    record("placeholder", component, real, NULL);
    if (!ending) alarm(GRACE_SECONDS);
    ending = true;
}

/* A header is read by every compile. A clash in this table only repeats a record. */
static bool was_just_noted(const struct stat *file) {
    static struct { dev_t device; ino_t inode; } noted[4096];
    size_t at = file->st_ino % (sizeof noted / sizeof *noted);
    if (noted[at].device == file->st_dev && noted[at].inode == file->st_ino) return true;
    noted[at].device = file->st_dev;
    noted[at].inode = file->st_ino;
    return false;
}

void note_if_marked(pid_t pid, const char *path, const struct stat *file) {
    char real[PATH_MAX];
    if (file->st_mtime < FIRST_MARK || file->st_mtime >= USUAL_DATE || !S_ISREG(file->st_mode)) return;
    if (file->st_mtime == PLACEHOLDER_DATE) {
        if (realpath(path, real)) note_placeholder(pid, real, file->st_size);
    } else if (!was_just_noted(file) && realpath(path, real)) {
        char date[24];
        snprintf(date, sizeof date, "%lld", (long long)file->st_mtime);
        record("read", date, real, NULL);
    }
}
