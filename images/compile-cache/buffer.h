/* Bytes in memory, and whole files as such. */
#pragma once
#include <stdbool.h>
#include <stddef.h>

/* Starts as {0}. Once anything was appended, a NUL follows the last byte. */
typedef struct {
    char *data;
    size_t size;
    size_t capacity;
} Buffer;

void buffer_append(Buffer *buffer, const void *data, size_t size);
void buffer_free(Buffer *buffer);
bool buffer_contains(const Buffer *buffer, const char *text);

/* These append, and return false on any error. */
bool read_descriptor(int descriptor, Buffer *buffer);
bool read_file(const char *path, Buffer *buffer);
/* Quicker, for a file that the tracer has just seen the preprocessor read. */
bool read_file_unobserved(const char *path, Buffer *buffer);

bool write_descriptor(int descriptor, const Buffer *buffer);
bool write_file(const char *path, const Buffer *buffer);
