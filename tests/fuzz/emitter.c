/* The input makes the choices of the random program builder. Code that can run here must give the
 * plain kernels' bits; the other encoders must at least get through the program. */
#include "../harness/emitter_check.h"

// NOLINTNEXTLINE(misc-use-internal-linkage): libFuzzer calls it
int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    static Sample sample;
    static Chooser chooser;
    chooser = (Chooser){.state = size, .bytes = data, .left = size};
    random_sample(&sample, &chooser);
    Program program = sample_program(&sample);
    for (Isa isa = ISA_AVX2; isa < ISA_COUNT; isa++) {
        Assembly assembly = {.isa = isa, .streaming = sample.streaming, .hopeful = size % 2};
        size_t offset = 0;
        if (jit_available(isa) ? check_sample(&sample, isa) == VERDICT_WRONG
                               : jit_emit(&assembly, &program, &offset) == JIT_NO_MEMORY) {
            (void)fflush(stdout);
            abort();
        }
        jit_discard(&assembly);
    }
    return 0;
}
