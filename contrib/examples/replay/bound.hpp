#pragma once

#include <algorithm>
#include <cstddef>
#include <vector>

namespace replay {

/// Seconds.
struct Cost {
    double forward;
    double backward;
    double link;
};

/// The time of an iteration that no schedule can beat. Between the end of a layer's backward pass and the start of its
/// next forward pass, the link must carry the gradients of that layer and of all before it. The rest of the iteration
/// is the two passes of that layer and of all behind it. For no layer at all, that is the compute time.
inline double bound_of(const std::vector<Cost>& layers) {
    double compute = 0;
    for (const Cost& layer : layers) compute += layer.forward + layer.backward;
    double bound = compute;
    double link = 0;
    for (const Cost& layer : layers) {
        link += layer.link;
        bound = std::max(bound, link + compute);
        compute -= layer.forward + layer.backward;
    }
    return bound;
}

}  // namespace replay
