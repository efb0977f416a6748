/* The limits that Linux's control groups put on a process, as a container's or a service's do. */
#pragma once

#include <stdint.h>

/* Each is INT64_MAX where there is no limit, as on any other system. */
typedef struct {
    int64_t processors; /* the CPU quota, rounded up */
    int64_t memory;     /* bytes */
} CgroupLimits;

/* The tightest limits of the process's groups and their ancestors, in versions 1 and 2 alike.
 * `process` is its folder, such as /proc/self. */
CgroupLimits cgroup_limits(const char *process);
