/* Checks each text on standard input, which a zero byte ends, for every instruction set. Prints how
 * many have run on each. */
#include "../fuzz/ordered_check.h"

#include <stdio.h>

int main(void) {
    int counts[ISA_COUNT] = {0}, number = 0;
    char *text = NULL;
    size_t capacity = 0;
    for (ssize_t length; (length = getdelim(&text, &capacity, 0, stdin)) > 0; number++) {
        for (Isa isa = ISA_BASELINE + 1; isa < ISA_COUNT; isa++) {
            OrderedVerdict verdict =
                jit_available(isa) ? check_ordered(text, (size_t)length - 1, isa, 1 + number % 2)
                                   : ORDERED_SKIPPED;
            counts[isa] += verdict == ORDERED_AGREES;
            if (verdict == ORDERED_DIFFERS) {
                printf("%s differs on:\n%s\n", isa_name(isa), text);
                return 1;
            }
        }
    }
    for (Isa isa = 0; isa < ISA_COUNT; isa++) {
        if (counts[isa]) {
            printf("%s %d\n", isa_name(isa), counts[isa]);
        }
    }
    free(text);
    return 0;
}
