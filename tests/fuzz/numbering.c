#include "compile-cache/paths.c" /* for its static table */

#include "numbering.h"

#include <assert.h>

#include "input.h"

void forget_paths(void) {
    /* Newest first, or the search for an older path's slot could end at a gap. */
    for (; last_number; last_number--) {
        Path *path = &paths[last_number];
        *slot_of(path->text, path->size) = 0;
        free(path->text);
        *path = (Path){0};
        needs[last_number] = 0;
    }
    longest = 0;
}

void assert_gives_back(const Buffer *text, Buffer numbered) {
    Buffer stored = exact_copy(numbered.data, numbered.size);
    Buffer restored = paths_from_numbers(&stored);
    assert(are_equal(text, &restored));
    buffer_free(&restored);
    buffer_free(&stored);
    buffer_free(&numbered);
}
