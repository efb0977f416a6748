#include "cpu/kernel/nan_watch.h"

#include <math.h>

typedef double Doubles __attribute__((vector_size(16)));

bool nan_watch_works(void) {
    volatile Doubles unordered = {NAN, NAN}, zeros = {0, 0};
    nan_watch_start();
    volatile __auto_type less = unordered < zeros;
    (void)less;
    bool fired = nan_watch_fired();
    nan_watch_start();
    return fired;
}

bool nan_watch_step(char *const *slots, ptrdiff_t count, const Step *step) {
    if (count >= FOLD_LEAF / 2) { /* a shorter fold does not repay reading the flag */
        nan_watch_start();
        if (step->hasty(slots, count, step) && !nan_watch_fired()) {
            return true;
        }
    }
    return step->careful(slots, count, step);
}
