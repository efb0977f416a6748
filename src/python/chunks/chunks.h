/* For arrays that are not all in one place. A call whose operands include a placeholder runs
 * nothing, and gives Python its schedule. Python has `run_job` run each job on one chunk at a time,
 * perhaps in another process. arrexpr/_containers/schedule.py describes the format. */
#pragma once

#include "python/call/request.h"

/* Starts a job's code, since a cluster's workers may have another release than its client. Raise it
 * whenever the code's form or the meaning of an operation changes. */
enum { CODE_FORMAT = 2 };

/* export.c: the Dask arrays for a request whose givens have been read; NULL with an exception. */
PyObject *distribute_request(Request *request);

/* job.c */

Entry run_job_entry;
extern const char run_job_doc[];
