/* The compile cache's table of paths, for a process that meets more than one step. */
#pragma once
#include "compile-cache/buffer.h"

void forget_paths(void);
/* Frees `numbered`. */
void assert_gives_back(const Buffer *text, Buffer numbered);
