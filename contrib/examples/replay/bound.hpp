#pragma once

#include <algorithm>
#include <cstddef>
#include <vector>

namespace replay {

/// The seconds that one layer takes in each pass, and that its gradients take on the link.
struct Cost {
    double forward;
    double backward;
    double link;
};

/// Returns a lower bound on the time of an iteration, under any schedule. Between the end of a layer's backward pass
/// and the start of its next forward pass, the link must carry the gradients of that layer and of all earlier layers.
/// The iteration must also run both passes of that layer and of all later layers. The bound is the largest such sum
/// over the layers, and at least the total compute time.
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
