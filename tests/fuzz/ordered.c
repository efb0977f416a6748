/* Any bytes, as the text of a loop in order. */
#include "check.h"
#include "ordered_check.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    /* These could ask for any amount of memory. */
    static const char *const MAKERS[] = {"zeros(", "ones(", "empty(", "full("};
    for (int at = 0; at < COUNT_OF(MAKERS); at++) {
        if (memmem(data, size, MAKERS[at], strlen(MAKERS[at]))) {
            return -1;
        }
    }
    ordered_may_not_end = true;
    require(check_ordered((const char *)data, size,
                          size % 2 && cpu_supports(ISA_AVX2) ? ISA_AVX2 : cpu_best_isa(),
                          1) != ORDERED_DIFFERS);
    return 0;
}
