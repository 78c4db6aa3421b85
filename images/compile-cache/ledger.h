/* What has happened in this cell so far: a map of digests, in a file in the tracer's memory. */
#pragma once
#include <stdbool.h>

#include "hash.h"

bool ledger_open(const char *path);
bool ledger_get(Digest key, Digest *value);
/* Each is false if the key was there already. */
bool ledger_put(Digest key, Digest value);
bool ledger_add(Digest key);
