# Builds the libFuzzer targets under ASan and UBSan. Run from the project's root.
FUZZ_CC ?= clang
FLAGS := -std=gnu11 -D_GNU_SOURCE -Isrc -O1 -g1 -ffp-contract=off -fno-math-errno -Wall -Wextra \
	-Werror -Wno-missing-field-initializers -Wno-psabi
CHECKS := -fsanitize=address,undefined -fno-sanitize-recover=all
GUIDANCE := -fsanitize=fuzzer-no-link

SOURCES := $(filter-out src/python/%,$(shell find src -name '*.c'))
OBJECTS := $(SOURCES:%.c=build/fuzz/objects/%.o)
TARGETS := $(patsubst tests/fuzz/%.c,build/fuzz/%,$(wildcard tests/fuzz/*.c))

all: $(TARGETS)

$(TARGETS): build/fuzz/%: build/fuzz/objects/tests/fuzz/%.o $(OBJECTS)
	$(FUZZ_CC) $(CHECKS) -fsanitize=fuzzer $^ -lm -o $@

build/fuzz/objects/%.o: %.c
	@mkdir -p $(@D)
	$(FUZZ_CC) $(FLAGS) $(CHECKS) $(GUIDANCE) -MMD -MP -c $< -o $@

# The loops over elements say little about the input, and tracing them would take most of the time.
build/fuzz/objects/src/kernels/%.o: GUIDANCE :=
# These are unrolled so far that the optimiser takes minutes over their checks.
build/fuzz/objects/src/kernels/targets/%.o: FLAGS += -O0

ifeq ($(shell uname -m),x86_64)
AVX2 := -mavx2 -mfma -mf16c
%_avx2.o: FLAGS += $(AVX2)
%_avx512.o: FLAGS += $(AVX2) -mavx512f -mavx512vl -mavx512bw -mavx512dq
endif

-include $(OBJECTS:.o=.d) $(TARGETS:build/fuzz/%=build/fuzz/objects/tests/fuzz/%.d)
