/* Gives unused memory back to the system, even if the program makes no further call.
 *
 * Such memory is in two places: blocks that the host keeps for reuse, and blocks that were freed
 * but that the C library holds on to. While the two come to more than MOST_UNWATCHED, a thread
 * watches them. It takes no lock of the host's, hears no signal, and ends before a fork. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

enum { MOST_UNWATCHED = 32 << 20, IDLE_SECONDS = 1 };

/* Gives up the pages of the blocks that the host has kept since before `time`, and returns the
 * bytes that it still keeps. Runs on the janitor's thread, with the lock held. */
typedef size_t Tidier(double time);

/* Until this is called, there is never a thread. */
void janitor_hire(Tidier *sweep);

/* Guards whatever the sweep touches. */
void janitor_lock(void);
void janitor_unlock(void);

/* Says how much the host keeps now; call it with the lock held. False if that much needs the
 * thread and the system refuses it. */
bool janitor_note_kept(size_t bytes);

/* Says that a block of this size went back to the C library; call it without the lock. */
void janitor_note_freed(size_t bytes);
