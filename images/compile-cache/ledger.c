#define _GNU_SOURCE
#include "ledger.h"

#include <fcntl.h>
#include <string.h>
#include <sys/file.h>
#include <unistd.h>

#include "buffer.h"

static int ledger = -1;

bool ledger_open(const char *path) {
    ledger = open(path, O_RDWR | O_APPEND | O_CLOEXEC);
    return ledger >= 0;
}

bool ledger_get(Digest key, Digest *value) {
    Buffer pairs = {0};
    lseek(ledger, 0, SEEK_SET);
    bool found = false;
    read_descriptor(ledger, &pairs);
    for (size_t offset = 0; !found && offset + 2 * sizeof key <= pairs.size; offset += 2 * sizeof key) {
        found = memcmp(pairs.data + offset, &key, sizeof key) == 0;
        if (found) memcpy(value, pairs.data + offset + sizeof key, sizeof *value);
    }
    buffer_free(&pairs);
    return found;
}

bool ledger_put(Digest key, Digest value) {
    Digest pair[] = {key, value};
    flock(ledger, LOCK_EX);
    bool added = !ledger_get(key, &value) && write(ledger, pair, sizeof pair) == sizeof pair;
    flock(ledger, LOCK_UN);
    return added;
}

bool ledger_add(Digest key) {
    return ledger_put(key, key);
}
