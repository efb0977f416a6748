/* The functions behind ElementwiseKernel and ReductionKernel, which hold a Source. */
#pragma once

#include "python/core.h"

extern PyMethodDef c_kernel_methods[];
