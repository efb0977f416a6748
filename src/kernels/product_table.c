#include "kernels/product.h"

/* Each is defined by its stub in kernels/targets/. */
extern const ProductTable product_baseline, product_avx2, product_avx512, product_neon;

static const ProductTable *table_for(Isa isa) {
    static const ProductTable *const tables[ISA_COUNT] = {
        [ISA_BASELINE] = &product_baseline,
#if defined(__x86_64__)
        [ISA_AVX2] = &product_avx2,
        [ISA_AVX512] = &product_avx512,
#elif defined(__aarch64__)
        [ISA_NEON] = &product_neon,
#endif
    };
    return tables[isa] ? tables[isa] : &product_baseline;
}

const FoldPackers *fold_packers(Isa isa, ptrdiff_t size) {
    return size == 4 ? &table_for(isa)->fold32 : &table_for(isa)->fold64;
}

const Microkernel *product_microkernel(Isa isa, Type type) {
    const ProductTable *table = table_for(isa);
    switch (type.kind) {
    case KIND_FLOAT32:
        return &table->float32;
    case KIND_FLOAT64:
        return &table->float64;
    case KIND_COMPLEX64:
        return &table->complex64;
    case KIND_COMPLEX128:
        return &table->complex128;
    default:
        return NULL;
    }
}
