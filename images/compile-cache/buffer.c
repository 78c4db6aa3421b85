#define _GNU_SOURCE
#include "buffer.h"

#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "protocol.h"

static void reserve(Buffer *buffer, size_t more) {
    size_t needed = buffer->size + more + 1;
    if (needed <= buffer->capacity) return;
    buffer->capacity = needed > 2 * buffer->capacity ? needed : 2 * buffer->capacity;
    buffer->data = realloc(buffer->data, buffer->capacity);
    if (!buffer->data) abort();
}

void buffer_append(Buffer *buffer, const void *data, size_t size) {
    reserve(buffer, size);
    if (size) memcpy(buffer->data + buffer->size, data, size);
    buffer->size += size;
    buffer->data[buffer->size] = 0;
}

void buffer_free(Buffer *buffer) {
    free(buffer->data);
    *buffer = (Buffer){0};
}

bool buffer_contains(const Buffer *buffer, const char *text) {
    return buffer->size && memmem(buffer->data, buffer->size, text, strlen(text));
}

bool read_descriptor(int descriptor, Buffer *buffer) {
    struct stat status;
    if (fstat(descriptor, &status)) return false;
    reserve(buffer, status.st_size + 1);
    for (;;) {
        reserve(buffer, 1);
        ssize_t count = read(descriptor, buffer->data + buffer->size, buffer->capacity - buffer->size - 1);
        if (count <= 0) {
            buffer->data[buffer->size] = 0;
            return count == 0;
        }
        buffer->size += count;
    }
}

static bool read_regular_file(const char *path, int mode, Buffer *buffer) {
    /* Reading a pipe or a device would take its content away from the tool. */
    struct stat status;
    if (stat(path, &status) || !S_ISREG(status.st_mode)) return false;
    int descriptor = syscall(SYS_openat, AT_FDCWD, path, O_RDONLY | O_CLOEXEC, mode); /* open() would drop the mode */
    if (descriptor < 0) return false;
    bool complete = read_descriptor(descriptor, buffer);
    close(descriptor);
    return complete;
}

bool read_file(const char *path, Buffer *buffer) {
    return read_regular_file(path, 0, buffer);
}

bool read_file_unobserved(const char *path, Buffer *buffer) {
    return read_regular_file(path, UNOBSERVED, buffer);
}

bool write_descriptor(int descriptor, const Buffer *buffer) {
    for (size_t done = 0; done < buffer->size;) {
        ssize_t count = write(descriptor, buffer->data + done, buffer->size - done);
        if (count <= 0) return false;
        done += count;
    }
    return true;
}

bool write_file(const char *path, const Buffer *buffer) {
    int descriptor = open(path, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0666);
    if (descriptor < 0) return false;
    bool complete = write_descriptor(descriptor, buffer);
    return close(descriptor) == 0 && complete;
}
