/* The entry point that libFuzzer calls. */
#include "support/harness.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    fuzz_set_up();
    fuzz_error = (lochan_error){0};
    (void)fuzz_one((struct bytes){data, size});
    return 0;
}
