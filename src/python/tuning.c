#include "python/tuning.h"

size_t tuning_tile_size(Planner *planner, double bytes) {
    (void)planner, (void)bytes;
    return cpu_caches().level1 / 32;
}

PyObject *tuning_known_size(void) {
    Py_RETURN_NONE;
}
