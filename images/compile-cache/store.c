/* An entry is its content, then a checksum of key and content. Its modification time is that of its last
 * use, which tar keeps. The file "state" holds the running total of bytes, and its byte ranges are the locks:
 * the kernel shares those between containers, and frees them when a process is killed. */
#define _GNU_SOURCE
#include "store.h"

#include <dirent.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <time.h>
#include <unistd.h>

enum { NAME_LENGTH = 2 * sizeof(Digest), TOTAL_LOCK = 0, ABANDONED_SECONDS = 3600, SPARE_BYTES = 1 << 30 };

typedef struct {
    char name[NAME_MAX + 1];
    struct timespec used;
    uint64_t size;
} Entry;

static const char *root;
static uint64_t size_limit;

void store_open(const char *directory, uint64_t limit) {
    root = directory;
    size_limit = limit;
}

static void entry_path(Digest key, char path[PATH_MAX]) {
    char name[NAME_LENGTH + 1];
    for (size_t i = 0; i < sizeof key.bytes; i++) sprintf(name + 2 * i, "%02x", key.bytes[i]);
    snprintf(path, PATH_MAX, "%s/%s", root, name);
}

static Digest checksum(Digest key, const Buffer *content) {
    Hash hash = hash_new();
    hash_bytes(&hash, &key, sizeof key);
    hash_bytes(&hash, content->data, content->size);
    return hash_digest(hash);
}

static int open_state(void) {
    char path[PATH_MAX];
    snprintf(path, sizeof path, "%s/state", root);
    return open(path, O_RDWR | O_CREAT | O_CLOEXEC, 0666);
}

static int lock_byte(int state, int command, off_t offset) {
    struct flock range = {.l_type = F_WRLCK, .l_whence = SEEK_SET, .l_start = offset, .l_len = 1};
    return fcntl(state, command, &range);
}

static int lock_key(Digest key, int command) {
    uint64_t bits;
    memcpy(&bits, key.bytes, sizeof bits);
    int state = open_state();
    if (state < 0) return NO_LOCK;
    if (lock_byte(state, command, TOTAL_LOCK + 1 + (bits >> 2)) == 0) return state;
    close(state);
    return NO_LOCK;
}

int store_try_lock(Digest key) {
    return lock_key(key, F_OFD_SETLK);
}

void store_unlock(int lock) {
    if (lock != NO_LOCK) close(lock);
}

void store_await(Digest key) {
    store_unlock(lock_key(key, F_OFD_SETLKW));
}

bool store_get(Digest key, Buffer *content) {
    char path[PATH_MAX];
    entry_path(key, path);
    if (read_file(path, content) && content->size >= sizeof(Digest)) {
        content->size -= sizeof(Digest);
        Digest expected = checksum(key, content);
        if (memcmp(&expected, content->data + content->size, sizeof expected) == 0) {
            content->data[content->size] = 0;
            utimensat(AT_FDCWD, path, NULL, 0);
            return true;
        }
    }
    buffer_free(content);
    return false;
}

static int newest_first(const void *left, const void *right) {
    const struct timespec *a = &((const Entry *)left)->used;
    const struct timespec *b = &((const Entry *)right)->used;
    if (a->tv_sec != b->tv_sec) return a->tv_sec < b->tv_sec ? 1 : -1;
    return b->tv_nsec - a->tv_nsec;
}

/* An array of Entry. On the way, removes what killed writers left. */
static Buffer list_entries(DIR *directory) {
    Buffer entries = {0};
    for (struct dirent *file; (file = readdir(directory));) {
        struct stat status;
        if (strspn(file->d_name, "0123456789abcdef") != NAME_LENGTH) continue;
        if (fstatat(dirfd(directory), file->d_name, &status, AT_SYMLINK_NOFOLLOW)) continue;
        bool is_partial = file->d_name[NAME_LENGTH];
        if (is_partial && time(NULL) - status.st_mtime > ABANDONED_SECONDS) {
            unlinkat(dirfd(directory), file->d_name, 0);
            continue;
        }
        Entry entry = {.used = status.st_mtim, .size = status.st_size};
        strcpy(entry.name, file->d_name);
        buffer_append(&entries, &entry, sizeof entry);
    }
    return entries;
}

static int64_t evict(uint64_t size) {
    DIR *directory = opendir(root);
    if (!directory) return -1;
    Buffer list = list_entries(directory);
    Entry *entries = (Entry *)list.data;
    size_t count = list.size / sizeof *entries;
    if (count) qsort(entries, count, sizeof *entries, newest_first);
    uint64_t seen = 0;
    uint64_t kept = 0;
    for (size_t i = 0; i < count; i++) {
        seen += entries[i].size;
        if (seen <= size || unlinkat(dirfd(directory), entries[i].name, 0)) kept += entries[i].size;
    }
    closedir(directory);
    buffer_free(&list);
    return kept;
}

static void save_total(int state, int64_t total) {
    /* A total that is lost or too high costs one more look at the directory. */
    ssize_t ignored = pwrite(state, &total, sizeof total, 0);
    (void)ignored;
    close(state);
}

int64_t store_trim(uint64_t size) {
    int state = open_state();
    lock_byte(state, F_OFD_SETLKW, TOTAL_LOCK);
    int64_t total = evict(size);
    save_total(state, total);
    return total;
}

/* Counts an entry before it is written, so that a kill cannot leave bytes uncounted. */
static void make_room(uint64_t size) {
    uint64_t total;
    int state = open_state();
    lock_byte(state, F_OFD_SETLKW, TOTAL_LOCK);
    bool is_known = pread(state, &total, sizeof total, 0) == sizeof total;
    uint64_t room = size_limit - size;
    /* A tenth more than is needed goes, or every later entry would list the directory again. */
    if (!is_known) total = evict(room);
    else if (total > room) total = evict(room - room / 10);
    save_total(state, total + size);
}

/* Builds write to the same disk, and the cache must not be what fills it. */
static bool disk_can_spare(uint64_t size) {
    struct statvfs disk;
    if (statvfs(root, &disk)) return false;
    uint64_t spare = disk.f_blocks * disk.f_frsize / 10;
    if (spare > SPARE_BYTES) spare = SPARE_BYTES;
    return disk.f_bavail * disk.f_frsize >= size + spare;
}

void store_put(Digest key, const Buffer *content) {
    uint64_t size = content->size + sizeof(Digest);
    if (size > size_limit || access(root, W_OK) || !disk_can_spare(size)) return;
    make_room(size);

    char path[PATH_MAX];
    char partial[PATH_MAX + sizeof ".XXXXXX"];
    entry_path(key, path);
    sprintf(partial, "%s.XXXXXX", path);
    int file = mkostemp(partial, O_CLOEXEC);
    if (file < 0) return;
    fchmod(file, 0644);
    Digest sum = checksum(key, content);
    bool written = write_descriptor(file, content) && write(file, &sum, sizeof sum) == sizeof sum;
    if (close(file) || !written || rename(partial, path)) unlink(partial);
}
