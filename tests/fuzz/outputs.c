/* Sections: line markers, which make paths known; what a tool wrote. Numbering that loses nothing, whether it is
 * read as messages, assembly or PTX. */
#include "compile-cache/outputs.h"

#include "compile-cache/preprocessed.h"
#include "input.h"
#include "numbering.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    Input input = {data, size};
    Buffer markers = next_section(&input);
    Buffer output = next_section(&input);
    assert_gives_back(&markers, number_preprocessed(&markers, NULL, NO_FILES));
    assert_gives_back(&output, number_messages(&output));
    assert_gives_back(&output, number_assembly(&output));
    assert_gives_back(&output, number_ptx(&output));
    forget_paths();
    buffer_free(&markers);
    buffer_free(&output);
    return 0;
}
