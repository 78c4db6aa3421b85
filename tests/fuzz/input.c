#define _GNU_SOURCE
#include "input.h"

#include <stdlib.h>
#include <string.h>

static const char SEPARATOR[] = "\n%%\n";

Buffer exact_copy(const void *data, size_t size) {
    char *copy = calloc(size + 1, 1);
    if (size) memcpy(copy, data, size);
    return (Buffer){copy, size, size + 1};
}

Buffer next_section(Input *input) {
    const uint8_t *end = memmem(input->data, input->size, SEPARATOR, strlen(SEPARATOR));
    size_t size = end ? (size_t)(end - input->data) : input->size;
    Buffer section = exact_copy(input->data, size);
    size_t used = end ? size + strlen(SEPARATOR) : size;
    input->data += used;
    input->size -= used;
    return section;
}

char **next_lines(Input *input) {
    Buffer section = next_section(input);
    char **lines = calloc(section.size + 2, sizeof *lines);
    char *rest = section.data;
    for (size_t i = 0; rest; i++) lines[i] = strdup(strsep(&rest, "\n"));
    buffer_free(&section);
    return lines;
}

void free_lines(char **lines) {
    for (char **line = lines; *line; line++) free(*line);
    free(lines);
}

bool are_equal(const Buffer *left, const Buffer *right) {
    return left->size == right->size && (!left->size || memcmp(left->data, right->data, left->size) == 0);
}
