/* The process's settings. They are global because its threads are. */
#pragma once

#include "python/core.h"

typedef struct {
    int threads;
    Isa isa;
    bool jit;           /* asked for, and possible */
    int64_t generation; /* changes with the tile size */
} Settings;

/* Reads the environment, and measures nothing. False with an exception. */
bool settings_start(void);
Settings settings_now(void);

/* Makes every routine that was planned until now out of date. */
void settings_changed(void);

static inline int64_t settings_key(Settings settings) {
    return settings.generation << 16 | settings.threads << 4 | settings.isa << 1 | settings.jit;
}

extern PyMethodDef settings_methods[];
