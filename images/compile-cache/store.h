/* The cache's directory: one file for each entry, named by its key. No error here is more than a miss. */
#pragma once
#include "buffer.h"
#include "hash.h"

void store_open(const char *directory, uint64_t limit);

/* False unless the entry is there and whole. It then counts as just used. */
bool store_get(Digest key, Buffer *content);
void store_put(Digest key, const Buffer *content);

enum { NO_LOCK = -1 };
/* Takes the right to compute `key`, unless another process has it. Returns what store_unlock takes. */
int store_try_lock(Digest key);
void store_unlock(int lock);
/* Waits until no other process has that right, and takes nothing. */
void store_await(Digest key);

/* Removes the least recently used entries until `size` bytes at most remain. Returns what remains, or -1. */
int64_t store_trim(uint64_t size);
