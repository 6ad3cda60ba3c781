#pragma once

#include <algorithm>
#include <cmath>
#include <cstddef>
#include <numeric>
#include <random>
#include <span>
#include <vector>

namespace train {

/// A row for each sample.
using Batch = std::vector<std::vector<float>>;

/// A fully connected layer, followed by tanh unless it is the last. Each output's bias is stored after its weights.
class Layer {
public:
    Layer(std::size_t inputs, std::size_t outputs, bool is_last, std::mt19937& random)
        : weights(outputs * (inputs + 1)),
          gradient(weights.size()),
          inputs_(inputs),
          outputs_(outputs),
          is_last_(is_last) {
        std::normal_distribution<float> initial(0, 1 / std::sqrt(static_cast<float>(inputs)));
        for (float& weight : weights) weight = initial(random);
    }

    const Batch& forward(const Batch& input) {
        input_ = input;
        output_.assign(input.size(), std::vector<float>(outputs_));
        for (std::size_t sample = 0; sample < input.size(); ++sample) {
            for (std::size_t out = 0; out < outputs_; ++out) {
                const std::span row = row_of(weights, out);
                const float sum =
                    std::inner_product(input[sample].begin(), input[sample].end(), row.begin(), row.back());
                output_[sample][out] = is_last_ ? sum : std::tanh(sum);
            }
        }
        return output_;
    }

    /// Takes the gradient of the loss with respect to the output. Sets `gradient`, and returns the gradient with
    /// respect to the input.
    Batch backward(const Batch& slopes) {
        std::ranges::fill(gradient, 0.0F);
        Batch below(slopes.size(), std::vector<float>(inputs_));
        for (std::size_t sample = 0; sample < slopes.size(); ++sample) {
            for (std::size_t out = 0; out < outputs_; ++out) {
                const float value = output_[sample][out];
                const float slope = slopes[sample][out] * (is_last_ ? 1 : 1 - value * value);
                for (std::size_t in = 0; in < inputs_; ++in) {
                    row_of(gradient, out)[in] += slope * input_[sample][in];
                    below[sample][in] += slope * row_of(weights, out)[in];
                }
                row_of(gradient, out).back() += slope;
            }
        }
        return below;
    }

    void descend(float rate) {
        for (std::size_t i = 0; i < weights.size(); ++i) weights[i] -= rate * gradient[i];
    }

    std::vector<float> weights;
    std::vector<float> gradient;

private:
    [[nodiscard]] std::span<float> row_of(std::vector<float>& matrix, std::size_t out) const {
        return std::span(matrix).subspan(out * (inputs_ + 1), inputs_ + 1);
    }

    std::size_t inputs_;
    std::size_t outputs_;
    bool is_last_;
    Batch input_;
    Batch output_;
};

}  // namespace train
