/* Every vector function, for one instruction set and one width. The stub that includes this has
 * included a SIMD header and defined REAL_BITS and STEP(name), the name of an exported step.
 *
 * All instruction sets do the same arithmetic, so they give the same bits. tools/fit_math.py
 * derives every constant array, and docs/accuracy.md has the measured errors. */
#pragma once

#include "kernels/math/arcsin.h"
#include "kernels/math/arctan.h"
#include "kernels/math/cbrt.h"
#include "kernels/math/erf.h"
#include "kernels/math/erfc.h"
#include "kernels/math/exp.h"
#include "kernels/math/exp2.h"
#include "kernels/math/expm1.h"
#include "kernels/math/hypot.h"
#include "kernels/math/log.h"
#include "kernels/math/log1p.h"
#include "kernels/math/pow.h"
#include "kernels/math/remainder.h"
#include "kernels/math/sincos.h"
#include "kernels/math/sinhcosh.h"
#include "kernels/math/tan.h"
#include "kernels/math/tanh.h"
