/* What a step produced, as the content of an entry: its cost, standard output, standard error, then each file. */
#pragma once
#include "process.h"
#include "step.h"

/* Appends to `entry`, and notes the paths that the result depends on. False if it cannot be kept. */
bool result_pack(const Step *step, const Outcome *outcome, Buffer *entry);
/* Writes the step's files. False if one cannot be written. */
bool result_unpack(const Step *step, const Buffer *entry, Outcome *outcome);
