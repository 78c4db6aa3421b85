/* Finds a step's result in the store.
 *
 * Which paths and files a result depends on shows only once the tool has written it. If there are any, the step's
 * key leads to a list of them, and the result lies under a second key, made of the first and of what they are in
 * the cell. So cells that differ in them keep a result each. */
#pragma once
#include "buffer.h"
#include "hash.h"

/* `place` becomes the key where this cell's result is, or as far as is known would be. */
bool entry_get(Digest key, Digest *place, Buffer *result);
void entry_put(Digest key, Buffer *dependencies, Buffer *result);
