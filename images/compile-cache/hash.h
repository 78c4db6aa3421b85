/* BLAKE2b as a tree of four leaves, the mode called BLAKE2bp, so that vector instructions can do four at once.
 * The input is first padded to whole stripes with a byte 1 and zeros, which lets the leaves end together. */
#pragma once
#include <stddef.h>
#include <stdint.h>

typedef struct {
    uint8_t bytes[32];
} Digest;

enum { LEAVES = 4, BLOCK_BYTES = 128 };

typedef struct {
    uint64_t state[8][LEAVES];
    uint64_t length;                      /* of each leaf */
    uint8_t stripe[LEAVES * BLOCK_BYTES]; /* the next block of each leaf */
    size_t filled;
} Hash;

Hash hash_new(void);
void hash_bytes(Hash *hash, const void *data, size_t size);
/* These add the length too, so that "ab", "c" differs from "a", "bc". */
void hash_field(Hash *hash, const void *data, size_t size);
void hash_text(Hash *hash, const char *text);
Digest hash_digest(Hash hash);
Digest digest_of(const void *data, size_t size);
