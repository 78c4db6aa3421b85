#include "hash.h"

#include <string.h>

enum { TREE_DEPTH = 2, LEAF_DIGEST_BYTES = 64 };

static const uint64_t INITIAL[8] = {
    0x6a09e667f3bcc908, 0xbb67ae8584caa73b, 0x3c6ef372fe94f82b, 0xa54ff53a5f1d36f1,
    0x510e527fade682d1, 0x9b05688c2b3e6c1f, 0x1f83d9abfb41bd6b, 0x5be0cd19137e2179,
};

static const uint8_t SCHEDULE[10][16] = {
    {0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15},
    {14, 10, 4, 8, 9, 15, 13, 6, 1, 12, 0, 2, 11, 7, 5, 3},
    {11, 8, 12, 0, 5, 2, 15, 13, 10, 14, 3, 6, 7, 1, 9, 4},
    {7, 9, 3, 1, 13, 12, 11, 14, 2, 6, 5, 10, 4, 0, 15, 8},
    {9, 0, 5, 7, 2, 4, 10, 15, 14, 1, 11, 12, 6, 8, 3, 13},
    {2, 12, 6, 10, 0, 11, 8, 3, 4, 13, 7, 5, 15, 14, 1, 9},
    {12, 5, 1, 15, 14, 13, 4, 10, 0, 7, 6, 3, 9, 2, 8, 11},
    {13, 11, 7, 14, 12, 1, 3, 9, 5, 0, 15, 4, 8, 6, 2, 10},
    {6, 15, 14, 9, 11, 3, 0, 8, 12, 2, 13, 7, 1, 4, 10, 5},
    {10, 2, 8, 4, 7, 6, 1, 5, 15, 11, 9, 14, 3, 12, 13, 0},
};

/* One word of each leaf. */
typedef uint64_t Words __attribute__((vector_size(LEAVES * sizeof(uint64_t))));

#define ROTATE(words, bits) ((words) >> (bits) | (words) << (64 - (bits)))

__attribute__((always_inline))
static inline void mix(Words *v, int a, int b, int c, int d, const Words *x, const Words *y) {
    v[a] += v[b] + *x;
    v[d] = ROTATE(v[d] ^ v[a], 32);
    v[c] += v[d];
    v[b] = ROTATE(v[b] ^ v[c], 24);
    v[a] += v[b] + *y;
    v[d] = ROTATE(v[d] ^ v[a], 16);
    v[c] += v[d];
    v[b] = ROTATE(v[b] ^ v[c], 63);
}

/* Adds the stripe. `last_node` is -1 until the last stripe, and then the leaf that ends its level of the tree. */
#if defined __x86_64__ && __GNUC__ >= 12
__attribute__((target_clones("arch=x86-64-v4", "avx2", "default")))
#endif
static void compress(Hash *hash, int last_node) {
    uint64_t blocks[LEAVES][16];
    Words words[16];
    Words state[8];
    Words v[16];
    memcpy(blocks, hash->stripe, sizeof blocks); /* x86-64 and Arm are both little-endian */
    memcpy(state, hash->state, sizeof state);
#pragma GCC unroll 16
    for (int i = 0; i < 16; i++) words[i] = (Words){blocks[0][i], blocks[1][i], blocks[2][i], blocks[3][i]};
#pragma GCC unroll 8
    for (int i = 0; i < 8; i++) {
        v[i] = state[i];
        v[i + 8] = (Words){0} + INITIAL[i];
    }
    hash->length += BLOCK_BYTES;
    v[12] ^= hash->length;
    if (last_node >= 0) {
        v[14] = ~v[14];
        v[15] ^= (Words)((Words){0, 1, 2, 3} == (uint64_t)last_node);
    }
#pragma GCC unroll 12
    for (int round = 0; round < 12; round++) {
        const uint8_t *order = SCHEDULE[round % 10];
        mix(v, 0, 4, 8, 12, &words[order[0]], &words[order[1]]);
        mix(v, 1, 5, 9, 13, &words[order[2]], &words[order[3]]);
        mix(v, 2, 6, 10, 14, &words[order[4]], &words[order[5]]);
        mix(v, 3, 7, 11, 15, &words[order[6]], &words[order[7]]);
        mix(v, 0, 5, 10, 15, &words[order[8]], &words[order[9]]);
        mix(v, 1, 6, 11, 12, &words[order[10]], &words[order[11]]);
        mix(v, 2, 7, 8, 13, &words[order[12]], &words[order[13]]);
        mix(v, 3, 4, 9, 14, &words[order[14]], &words[order[15]]);
    }
#pragma GCC unroll 8
    for (int i = 0; i < 8; i++) state[i] ^= v[i] ^ v[i + 8];
    memcpy(hash->state, state, sizeof state);
}

static Hash new_nodes(uint64_t depth, uint64_t digest_bytes) {
    Hash hash = {0};
    for (int leaf = 0; leaf < LEAVES; leaf++) {
        for (int i = 0; i < 8; i++) hash.state[i][leaf] = INITIAL[i];
        hash.state[0][leaf] ^= digest_bytes | LEAVES << 16 | TREE_DEPTH << 24;
        hash.state[1][leaf] ^= leaf;
        hash.state[2][leaf] ^= depth | LEAF_DIGEST_BYTES << 8;
    }
    return hash;
}

Hash hash_new(void) {
    return new_nodes(0, LEAF_DIGEST_BYTES);
}

void hash_bytes(Hash *hash, const void *data, size_t size) {
    for (size_t done = 0; done < size;) {
        size_t count = sizeof hash->stripe - hash->filled;
        if (count > size - done) count = size - done;
        memcpy(hash->stripe + hash->filled, (const char *)data + done, count);
        done += count;
        hash->filled = (hash->filled + count) % sizeof hash->stripe;
        if (hash->filled == 0) compress(hash, -1);
    }
}

void hash_field(Hash *hash, const void *data, size_t size) {
    hash_bytes(hash, &size, sizeof size);
    hash_bytes(hash, data, size);
}

void hash_text(Hash *hash, const char *text) {
    hash_field(hash, text, strlen(text));
}

Digest hash_digest(Hash hash) {
    memset(hash.stripe + hash.filled, 0, sizeof hash.stripe - hash.filled);
    hash.stripe[hash.filled] = 1;
    compress(&hash, LEAVES - 1);

    /* The root is computed in the first leaf's place. Its input is the leaves' digests, two to a block. */
    Hash root = new_nodes(1, sizeof(Digest));
    for (int leaf = 0; leaf < LEAVES; leaf += 2) {
        for (int i = 0; i < 16; i++) memcpy(root.stripe + 8 * i, &hash.state[i % 8][leaf + i / 8], 8);
        compress(&root, leaf + 2 == LEAVES ? 0 : -1);
    }
    Digest digest;
    for (int i = 0; i < 4; i++) memcpy(digest.bytes + 8 * i, &root.state[i][0], 8);
    return digest;
}

Digest digest_of(const void *data, size_t size) {
    Hash hash = hash_new();
    hash_bytes(&hash, data, size);
    return hash_digest(hash);
}
