/* The tool itself, as a part of the key. Its files are large and rarely change, so their digests are remembered. */
#pragma once
#include <stdbool.h>

#include "hash.h"

bool hash_installed_file(Hash *hash, const char *path);
/* Adds its shared libraries too: GNU as writes objects with libbfd, and compilers fold constants with libm or MPFR.
 * False if it cannot load them in this cell, where it must fail whatever it did in another. */
bool hash_tool(Hash *hash, const char *tool);
