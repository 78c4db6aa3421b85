#define _GNU_SOURCE
#include "installed.h"

#include <elf.h>
#include <fcntl.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "ledger.h"
#include "process.h"
#include "store.h"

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

/* No program can set the time of the last change, so it tells any two versions of a file apart. */
static bool hash_identity(Hash *hash, const char *path) {
    struct stat status;
    if (stat(path, &status) || !S_ISREG(status.st_mode)) return false;
    hash_text(hash, path);
    hash_field(hash, &status.st_ino, sizeof status.st_ino);
    hash_field(hash, &status.st_size, sizeof status.st_size);
    hash_field(hash, &status.st_mtim, sizeof status.st_mtim);
    hash_field(hash, &status.st_ctim, sizeof status.st_ctim);
    return true;
}

bool hash_installed_file(Hash *hash, const char *path) {
    Hash identity = hash_new();
    if (!hash_identity(&identity, path)) return false;
    Digest memo_key = hash_digest(identity);

    Buffer memo = {0};
    if (!store_get(memo_key, &memo)) {
        Digest digest;
        if (!digest_file(path, &digest)) return false;
        buffer_append(&memo, &digest, sizeof digest);
        store_put(memo_key, &memo);
    }
    hash_field(hash, memo.data, memo.size);
    buffer_free(&memo);
    return true;
}

/* Leaves `loader` empty for a static program. */
static bool read_loader(int file, char loader[PATH_MAX]) {
    Elf64_Ehdr header;
    if (pread(file, &header, sizeof header, 0) != sizeof header) return false;
    for (int i = 0; i < header.e_phnum; i++) {
        Elf64_Phdr segment;
        if (pread(file, &segment, sizeof segment, header.e_phoff + i * sizeof segment) != sizeof segment) return false;
        if (segment.p_type != PT_INTERP) continue;
        return segment.p_filesz < PATH_MAX && pread(file, loader, segment.p_filesz, segment.p_offset) > 0;
    }
    return true;
}

/* A line is "\tlibz.so.1 => /lib/libz.so.1 (0x7f00)", or has only the path. */
static bool hash_listed_library(Hash *hash, char *line) {
    char *address = strrchr(line, '(');
    if (!address || address == line) return false;
    address[-1] = 0;
    char *arrow = strstr(line, " => ");
    char *path = arrow ? arrow + strlen(" => ") : line + strspn(line, "\t");
    bool is_kernels = strncmp(path, "linux-vdso", strlen("linux-vdso")) == 0;
    return is_kernels || hash_installed_file(hash, path);
}

/* Asks the tool's own loader, as ldd does. */
static bool hash_libraries(Hash *hash, const char *tool) {
    char loader[PATH_MAX] = "";
    char real[PATH_MAX]; /* $ORIGIN is where the file really lies */
    int file = realpath(tool, real) ? open(real, O_RDONLY | O_CLOEXEC) : -1;
    if (file < 0) return false;
    bool is_readable = read_loader(file, loader);
    close(file);
    if (!is_readable || !*loader) return is_readable;

    Outcome listing;
    char *args[] = {loader, "--list", real, NULL};
    if (!run_captured(loader, args, &listing) || listing.status != 0) return false;
    hash_field(hash, listing.err.data, listing.err.size);
    for (char *line = strtok(listing.out.data, "\n"); line; line = strtok(NULL, "\n"))
        if (!hash_listed_library(hash, line)) return false;
    return true;
}

bool hash_tool(Hash *hash, const char *tool) {
    char directory[PATH_MAX]; /* an empty entry of LD_LIBRARY_PATH stands for it */
    Hash setting = hash_new();
    if (!hash_identity(&setting, tool)) return false;
    hash_text(&setting, getenv("LD_LIBRARY_PATH") ?: "");
    hash_text(&setting, getenv("LD_PRELOAD") ?: "");
    hash_text(&setting, getcwd(directory, sizeof directory) ?: "");
    Digest memo_key = hash_digest(setting);

    Digest digest;
    if (!ledger_get(memo_key, &digest)) {
        Hash files = hash_new();
        if (!hash_installed_file(&files, tool) || !hash_libraries(&files, tool)) return false;
        digest = hash_digest(files);
        ledger_put(memo_key, digest);
    }
    hash_field(hash, &digest, sizeof digest);
    return true;
}
