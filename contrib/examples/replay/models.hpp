// The layers of two networks for images of 224 by 224, from their papers: Simonyan and Zisserman, "Very deep
// convolutional networks for large-scale image recognition", 2015, and He et al., "Deep residual learning for image
// recognition", 2016.
#pragma once

#include <cstddef>
#include <numeric>
#include <utility>
#include <vector>

namespace replay {

struct Layer {
    std::vector<std::size_t> tensors;  ///< the number of parameters in each
    double work;                       ///< multiplications for one image

    [[nodiscard]] std::size_t parameters() const {
        return std::accumulate(tensors.begin(), tensors.end(), std::size_t{0});
    }
};

using Model = std::vector<Layer>;

/// `side` is the width and height of the layer's output. The layer has a bias or, if `is_normalised`, the scale and
/// shift of a batch normalisation.
inline Layer convolution(std::size_t in, std::size_t out, std::size_t kernel, std::size_t side, bool is_normalised) {
    const std::size_t weights = in * out * kernel * kernel;
    Layer layer{{weights, out}, static_cast<double>(weights * side * side)};
    if (is_normalised) layer.tensors.push_back(out);
    return layer;
}

inline Layer dense(std::size_t in, std::size_t out) { return convolution(in, out, 1, 1, false); }

inline Model vgg16() {
    Model model;
    std::size_t in = 3;
    std::size_t side = 224;
    for (const auto& [count, out] : {std::pair(2, 64U), {2, 128U}, {3, 256U}, {3, 512U}, {3, 512U}}) {
        for (int i = 0; i < count; ++i) model.push_back(convolution(std::exchange(in, out), out, 3, side, false));
        side /= 2;
    }
    model.insert(model.end(), {dense(in * side * side, 4096), dense(4096, 4096), dense(4096, 1000)});
    return model;
}

inline Model resnet50() {
    Model model = {convolution(3, 64, 7, 112, true)};
    std::size_t in = 64;
    std::size_t side = 56;
    for (const auto& [blocks, width] : {std::pair(3, std::size_t{64}), {4, 128}, {6, 256}, {3, 512}}) {
        for (int block = 0; block < blocks; ++block) {
            model.push_back(convolution(in, width, 1, side, true));
            model.push_back(convolution(width, width, 3, side, true));
            model.push_back(convolution(width, 4 * width, 1, side, true));
            if (block == 0) model.push_back(convolution(in, 4 * width, 1, side, true));
            in = 4 * width;
        }
        side /= 2;
    }
    model.push_back(dense(in, 1000));
    return model;
}

}  // namespace replay
