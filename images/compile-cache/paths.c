#define _GNU_SOURCE
#include "paths.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>

/* A number is written as a NUL and four bytes. Number 0 is a NUL of the text itself. */
typedef uint32_t Number;

enum { SLOTS = 1 << 17, MOST_PATHS = SLOTS / 2, ESCAPE = 27 };
static const char NVCC_TEMPORARY[] = "tmpxft_"; /* as in tmpxft_00004905_00000000-7_kernel.cpp1.ii */

static char *paths[MOST_PATHS];
static Number last_number;
static Number slots[SLOTS]; /* a hash table with linear probing */
static const char *fixed_source = "";
static bool only_temporary;
static bool in_path[256];

static bool starts_with(const char *text, const char *prefix) {
    return strncmp(text, prefix, strlen(prefix)) == 0;
}

static Number *slot_of(const char *path, size_t size) {
    size_t index = 0;
    for (size_t i = 0; i < size; i++) index = index * 31 + path[i];
    for (;; index++) {
        Number *slot = &slots[index % SLOTS];
        if (!*slot) return slot;
        if (strncmp(paths[*slot], path, size) == 0 && !paths[*slot][size]) return slot;
    }
}

void paths_begin(bool exact) {
    only_temporary = exact;
    for (int byte = 1; byte < 256; byte++) in_path[byte] = isalnum(byte) || byte > 127 || strchr("/._-+~@", byte);
}

void paths_add(const char *path, size_t size) {
    Number *slot = slot_of(path, size);
    if (*slot || last_number + 1 == MOST_PATHS || memchr(path, 0, size)) return;
    char *copy = strndup(path, size);
    bool is_temporary = starts_with(basename(copy), NVCC_TEMPORARY);
    bool may_differ = !only_temporary && *copy == '/' && strcmp(copy, fixed_source) != 0;
    if (!is_temporary && !may_differ) {
        free(copy);
        return;
    }
    *slot = ++last_number;
    paths[last_number] = copy;
    /* These files include one another by their bare names. */
    if (is_temporary) paths_add(basename(copy), strlen(basename(copy)));
}

void paths_add_source(const char *path) {
    const char *temporary = getenv("TMPDIR");
    bool is_temporary = starts_with(path, "/tmp/") || (temporary && *temporary && starts_with(path, temporary));
    if (!is_temporary && *path == '/') fixed_source = path;
    paths_add(path, strlen(path));
}

/* The end of the word at `start`: a run of the characters of paths, a colour code, or any other one byte. */
static const char *end_of_word(const char *start, const char *end) {
    const char *at = start;
    if (*at == ESCAPE) {
        while (at + 1 < end && at[1] && !isalpha((unsigned char)*at)) at++;
        return at + 1;
    }
    while (in_path[(unsigned char)*at]) at++; /* a buffer ends in a NUL */
    return at == start ? at + 1 : at;
}

/* The first place from `at` on that may be part of a numbered path, or is a NUL. `temporary` remembers the next
 * of nvcc's names between calls. */
static const char *next_sign_of_path(const char *at, const char *end, const char **temporary) {
    if (*temporary <= at) *temporary = memmem(at, end - at, NVCC_TEMPORARY, strlen(NVCC_TEMPORARY)) ?: end;
    const char *slash = strchrnul(at, '/');
    return slash < *temporary ? slash : *temporary;
}

Buffer paths_to_numbers(const Buffer *text, Scope scope) {
    Buffer result = {0};
    const char *end = text->data + text->size;
    const char *copied = text->data;
    const char *temporary = text->data;
    const char *sign = NULL;
    for (const char *word = text->data, *next; word < end; word = next) {
        if (scope == EVERYWHERE && (!sign || sign < word)) {
            /* Nearly all words are no paths. Reading goes on from the last space before one that may be. */
            const char *from = word;
            word = sign = next_sign_of_path(from, end, &temporary);
            while (word > from && word[-1] != ' ') word--;
            if (word == end) break;
        }
        bool starts_line = word == text->data || word[-1] == '\n';
        if (scope == IN_DIRECTIVES && starts_line && *word && *word != '#') {
            next = strchrnul(word, '\n');
            if (*next) next++;
            continue;
        }
        next = end_of_word(word, end);
        Number number = 0;
        if (*word == '/' || (*word == 't' && word[1] == 'm')) number = *slot_of(word, next - word);
        if (!number && *word) continue;
        buffer_append(&result, copied, word - copied);
        buffer_append(&result, "", 1);
        buffer_append(&result, &number, sizeof number);
        copied = next;
    }
    buffer_append(&result, copied, end - copied);
    return result;
}

Buffer paths_from_numbers(const Buffer *text) {
    Buffer result = {0};
    const char *at = text->data;
    const char *end = at + text->size;
    while (at < end) {
        const char *mark = memchr(at, 0, end - at);
        if (!mark) break;
        Number number;
        memcpy(&number, mark + 1, sizeof number);
        buffer_append(&result, at, mark - at);
        /* The key holds the count of paths, so every stored number has one here. */
        if (number) buffer_append(&result, paths[number], strlen(paths[number]));
        else buffer_append(&result, "", 1);
        at = mark + 1 + sizeof number;
    }
    buffer_append(&result, at, end - at);
    return result;
}

void paths_hash_names(Hash *hash) {
    hash_field(hash, &last_number, sizeof last_number);
    for (Number number = 1; number <= last_number; number++) {
        const char *name = basename(paths[number]);
        if (starts_with(name, NVCC_TEMPORARY)) {
            name += strlen(NVCC_TEMPORARY);
            name += strspn(name, "0123456789abcdef_"); /* nvcc's process id */
            name += strspn(name, "-0123456789");       /* its count of files */
        }
        hash_text(hash, name);
    }
}
