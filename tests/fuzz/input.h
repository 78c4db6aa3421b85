/* What every target shares. An input is text in sections, with a line "%%" between two. */
#pragma once
#include <stdint.h>

#include "compile-cache/buffer.h"

typedef struct {
    const uint8_t *data;
    size_t size;
} Input;

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

/* A copy with no spare room after its NUL, so that AddressSanitizer sees a read beyond that. */
Buffer exact_copy(const void *data, size_t size);
/* Empty once the input is used up. */
Buffer next_section(Input *input);
/* A copy of each line of the next section, then NULL. */
char **next_lines(Input *input);
void free_lines(char **lines);
bool are_equal(const Buffer *left, const Buffer *right);
