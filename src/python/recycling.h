/* Memory for large results. The system clears every new page, which takes as long as a cheap
 * formula does, so when a program frees a result and asks for that size again, the block is kept
 * for the next time. Arrays own their memory as usual, through a NumPy memory handler. */
#pragma once

#include "python/core.h"

enum { SMALLEST_RECYCLED = 512 << 10 };

/* Reads the environment. False with an exception. */
bool recycling_start(void);

/* Arrays that are made between these two calls get recycled memory, unless the program has a
 * handler of its own. The first gives what the second takes over, or NULL with an exception. */
PyObject *recycling_begin(void);

/* Says whether any of them got new memory. Keeps any exception; false if there is one. */
bool recycling_end(PyObject *token, bool *any_new);

/* Frees the blocks that have not been wanted for a while. */
void recycling_expire(void);

size_t recycling_kept_bytes(void); /* that are resident */
