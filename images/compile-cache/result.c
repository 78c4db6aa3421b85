#include "result.h"

static void append_part(Buffer *entry, const Buffer *content, Scope scope) {
    Buffer numbered = {0};
    if (scope != NOWHERE) {
        numbered = paths_to_numbers(content, scope);
        content = &numbered;
    }
    buffer_append(entry, &content->size, sizeof content->size);
    buffer_append(entry, content->data, content->size);
    buffer_free(&numbered);
}

/* The checksum has vouched for the sizes. A part that has no paths to put back is a view of the entry. */
static Buffer take_part(const Buffer *entry, size_t *offset, Scope scope) {
    Buffer stored = {0};
    memcpy(&stored.size, entry->data + *offset, sizeof stored.size);
    stored.data = entry->data + *offset + sizeof stored.size;
    *offset += sizeof stored.size + stored.size;
    return scope == NOWHERE ? stored : paths_from_numbers(&stored);
}

/* With -pipe, GCC's standard output is assembly. It stays as it is, so that the assembler has a hit too. */
static Scope scope_of_standard_output(const Step *step) {
    return step->output_count > 0 ? EVERYWHERE : NOWHERE;
}

bool result_pack(const Step *step, const Outcome *outcome, Buffer *entry) {
    append_part(entry, &outcome->out, scope_of_standard_output(step));
    append_part(entry, &outcome->err, EVERYWHERE);
    for (int i = 0; i < step->output_count; i++) {
        Buffer content = {0};
        if (!read_file(step->outputs[i].path, &content)) return false;
        append_part(entry, &content, step->outputs[i].scope);
        buffer_free(&content);
    }
    return true;
}

bool result_unpack(const Step *step, const Buffer *entry, Outcome *outcome) {
    size_t offset = 0;
    outcome->status = 0;
    outcome->out = take_part(entry, &offset, scope_of_standard_output(step));
    outcome->err = take_part(entry, &offset, EVERYWHERE);
    for (int i = 0; i < step->output_count; i++) {
        Buffer content = take_part(entry, &offset, step->outputs[i].scope);
        if (!write_file(step->outputs[i].path, &content)) return false;
    }
    return true;
}
