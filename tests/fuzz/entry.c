/* Sections: line markers; a tool's messages; its output file; bytes that damage the entry.
 * A hit gives back what the miss wrote, and an entry that was damaged on disk is a miss. The checksum is all that
 * guards the sizes and numbers inside an entry, so no damage may get past it. */
#include <assert.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

#include "compile-cache/entries.h"
#include "compile-cache/preprocessed.h"
#include "compile-cache/result.h"
#include "compile-cache/store.h"
#include "input.h"
#include "numbering.h"

#define STORE "store"
#define OUTPUT "output"

/* The markers name files of this machine, which are none of the fuzzer's business. */
bool __wrap_read_file_unobserved(const char *path, Buffer *content) {
    buffer_append(content, path, strlen(path));
    return true;
}

static void assert_hit(const Step *step, Digest key, const Outcome *miss, const Buffer *output, Digest *place) {
    Buffer entry = {0};
    Buffer written = {0};
    Outcome hit;
    unlink(OUTPUT);
    assert(entry_get(key, place, &entry) && result_unpack(step, &entry, &hit));
    assert(read_file(OUTPUT, &written) && are_equal(&written, output));
    assert(are_equal(&hit.out, &miss->out) && are_equal(&hit.err, &miss->err));
    assert(hit.cost.milliseconds == miss->cost.milliseconds && hit.cost.peak_bytes == miss->cost.peak_bytes);
    buffer_free(&hit.out);
    buffer_free(&hit.err);
    buffer_free(&written);
    buffer_free(&entry);
}

/* The first byte of `damage` says where the others go, and the second how much is cut off the end. */
static void assert_damage_is_a_miss(Digest key, Digest place, const Buffer *damage) {
    char path[sizeof STORE "/" + 2 * sizeof place] = STORE "/";
    for (size_t i = 0; i < sizeof place; i++) sprintf(path + strlen(path), "%02x", place.bytes[i]);
    Buffer whole = {0};
    assert(read_file(path, &whole));
    Buffer damaged = exact_copy(whole.data, whole.size);
    size_t start = (uint8_t)damage->data[0] * whole.size / 256;
    for (size_t i = 2; i < damage->size; i++) damaged.data[(start + i) % whole.size] = damage->data[i];
    damaged.size -= (uint8_t)damage->data[1] * whole.size / 255;
    assert(write_file(path, &damaged));

    Buffer entry = {0};
    assert(entry_get(key, &place, &entry) == are_equal(&whole, &damaged));
    buffer_free(&entry);
    buffer_free(&damaged);
    buffer_free(&whole);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    Input input = {data, size};
    Buffer markers = next_section(&input);
    Buffer messages = next_section(&input);
    Buffer output = next_section(&input);
    Buffer damage = next_section(&input);
    mkdir(STORE, 0700);
    store_open(STORE, 1 << 24);
    assert(write_file(OUTPUT, &output));
    assert_gives_back(&markers, number_preprocessed(&markers, NULL, NO_FILES));

    for (Format format = BYTES; format <= PTX; format++) {
        Step step = {.outputs = {{OUTPUT, format}}, .output_count = 1, .pipes_assembly = format == ASSEMBLY};
        Outcome miss = {.out = output, .err = messages, .cost = {size, markers.size}};
        Digest key = digest_of(&format, sizeof format);
        Buffer entry = {0};
        bool is_whole = result_pack(&step, &miss, &entry);
        Buffer dependencies = paths_take_dependencies();
        if (is_whole) {
            Digest place;
            entry_put(key, &dependencies, &entry);
            assert_hit(&step, key, &miss, &output, &place);
            if (damage.size >= 2) assert_damage_is_a_miss(key, format % 2 ? key : place, &damage);
        }
        buffer_free(&dependencies);
        buffer_free(&entry);
    }
    assert(store_trim(0) == 0);
    forget_paths();
    buffer_free(&markers);
    buffer_free(&messages);
    buffer_free(&output);
    buffer_free(&damage);
    return 0;
}
