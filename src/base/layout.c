#include "base/layout.h"

#include "base/numbers.h"

bool layout_may_overlap_itself(const Layout *layout) {
    for (int axis = 0; axis < layout->rank; axis++) {
        /* Each move along an axis must clear everything that the closer axes reach. */
        ptrdiff_t stride = magnitude(layout->strides[axis]);
        ptrdiff_t reach = layout->type.size;
        for (int other = 0; other < layout->rank; other++) {
            ptrdiff_t other_stride = magnitude(layout->strides[other]);
            if (layout->shape[other] == 0) {
                return false;
            }
            reach += other != axis && other_stride <= stride
                         ? (layout->shape[other] - 1) * other_stride
                         : 0;
        }
        if (layout->shape[axis] > 1 && stride < reach) {
            return true;
        }
    }
    return false;
}
