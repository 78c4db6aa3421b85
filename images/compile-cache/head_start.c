#define _GNU_SOURCE
#include "head_start.h"

#include <string.h>
#include <sys/stat.h>

#include "store.h"

static Digest marker; /* the key of an empty entry, which says that such a step was met */
static bool has_marker;
static int marker_lock = NO_LOCK;
static Child started;

static bool was_met(void) {
    Buffer nothing = {0};
    bool found = store_get(marker, &nothing);
    buffer_free(&nothing);
    return found;
}

void head_start_if_new(const Step *step, const char *input) {
    struct stat tool;
    if (stat(step->tool, &tool)) return;
    /* Only what two steps with one key are sure to have in common. */
    Hash hash = step->key;
    hash_text(&hash, "met");
    hash_text(&hash, basename(input));
    hash_field(&hash, &tool.st_size, sizeof tool.st_size);
    marker = hash_digest(hash);
    has_marker = true;

    if (was_met()) return;
    marker_lock = store_try_lock(marker);
    if (marker_lock == NO_LOCK || was_met()) {
        head_start_release();
        return;
    }
    if (!start_captured(step->tool, step->args, &started)) head_start_release();
    store_put(marker, &(Buffer){0});
}

bool head_start_take(Child *tool) {
    *tool = started;
    started = (Child){0};
    return tool->pid > 0;
}

void head_start_release(void) {
    store_unlock(marker_lock);
    marker_lock = NO_LOCK;
}

void head_start_await_others(void) {
    if (has_marker) store_await(marker);
}
