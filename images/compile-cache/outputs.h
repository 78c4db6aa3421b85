/* Numbers the paths in what a tool wrote, where a hit can exchange them, and pins those that stand elsewhere. */
#pragma once
#include "buffer.h"

Buffer number_messages(const Buffer *text);
Buffer number_assembly(const Buffer *text);
Buffer number_ptx(const Buffer *text);
