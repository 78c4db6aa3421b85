#include "entries.h"

#include "paths.h"
#include "store.h"

/* The last byte of an entry. */
static const char RESULT = 'R';
static const char DEPENDENCIES = 'D';

static Digest second_key(Digest key, const Buffer *dependencies) {
    Hash hash = hash_new();
    hash_bytes(&hash, &key, sizeof key);
    paths_hash_dependencies(&hash, dependencies);
    return hash_digest(hash);
}

/* Returns the kind of the entry, or 0 if there is none. */
static char get(Digest key, Buffer *content) {
    if (!store_get(key, content)) return 0;
    return content->data[--content->size];
}

static void put(Digest key, Buffer *content, char kind) {
    buffer_append(content, &kind, 1);
    store_put(key, content);
    content->size--;
}

bool entry_get(Digest key, Digest *place, Buffer *result) {
    *place = key;
    char kind = get(key, result);
    if (kind != DEPENDENCIES) return kind == RESULT;
    *place = second_key(key, result);
    buffer_free(result);
    return get(*place, result) == RESULT;
}

void entry_put(Digest key, Buffer *dependencies, Buffer *result) {
    if (!dependencies->size) {
        put(key, result, RESULT);
        return;
    }
    put(second_key(key, dependencies), result, RESULT);
    put(key, dependencies, DEPENDENCIES);
}
