/* Runs the search on `a + b.T`, through the map driver, on arrays that it allocates and frees. It
 * shares no state with any other call. */
#pragma once

#include "cpu/sweep/pass.h"
#include "tune/search.h"

/* Whether a pass that moves this many bytes dwarfs a measurement, in time and in memory. */
bool tune_repays(double bytes);

/* False after an error in the runtime: memory was short, or the host interrupted. */
bool tune_measure(Target target, Runtime *runtime, Tuning *tuning);
