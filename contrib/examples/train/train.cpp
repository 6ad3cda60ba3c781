// Data-parallel training of a four-layer network, checked against one rank:   tenon run -n 4 train --steps 200
//
// Each rank has a share of every batch. A layer's gradient is submitted as soon as the backward pass has it, with the
// first layer the most urgent, and the next forward pass waits for each layer only when it gets there.
#include "layer.hpp"

#include <tenon/tenon.hpp>

#include <array>
#include <charconv>
#include <iostream>
#include <string_view>

namespace train {
namespace {

constexpr std::array<std::size_t, 5> widths = {8, 96, 96, 48, 2};
constexpr int batch_size = 60;
constexpr float learning_rate = 0.03F;
constexpr float rounding = 1e-5F;

/// This rank's samples of a step, and what the network should make of them.
std::pair<Batch, Batch> generate(int step, const tenon::Team& team) {
    Batch inputs;
    Batch targets;
    for (int sample = team.rank(); sample < batch_size; sample += team.size()) {
        std::mt19937 random(static_cast<unsigned>(step) * batch_size + static_cast<unsigned>(sample));
        std::vector<float>& x = inputs.emplace_back(widths.front());
        for (float& value : x) value = std::uniform_real_distribution<float>(-1, 1)(random);
        targets.push_back({std::sin(2 * x[0] + x[1]) + x[2] * x[3], x[4] - std::abs(x[5]) + x[6] * x[6]});
    }
    return {inputs, targets};
}

class Trainer {
public:
    explicit Trainer(tenon::Team team) : team_(std::move(team)), sums_(widths.size() - 1) {
        std::mt19937 random(1);
        for (std::size_t index = 0; index < sums_.size(); ++index)
            layers_.emplace_back(widths.at(index), widths.at(index + 1), index + 1 == sums_.size(), random);
    }

    Trainer(const Trainer&) = delete;
    Trainer& operator=(const Trainer&) = delete;

    /// Waits for the pending allreduces, because after an error they may still be using the layers' gradients.
    ~Trainer() {
        for (tenon::Future<void>& sum : sums_) {
            try {
                if (sum.valid()) sum.get();
            } catch (const tenon::Error&) {
                continue;
            }
        }
    }

    /// Returns this rank's part of the mean squared error.
    float step(int number) {
        auto [values, targets] = generate(number, team_);
        for (std::size_t index = 0; index < layers_.size(); ++index) values = updated(index).forward(values);

        float loss = 0;
        for (std::size_t sample = 0; sample < values.size(); ++sample) {
            for (std::size_t out = 0; out < widths.back(); ++out) {
                const float error = values[sample][out] - targets[sample][out];
                loss += error * error / batch_size;
                values[sample][out] = 2 * error / batch_size;
            }
        }
        for (std::size_t index = layers_.size(); index-- > 0;) {
            values = layers_[index].backward(values);
            sums_[index] =
                team_.allreduce_async(layers_[index].gradient, tenon::sum,
                                      {.name = "layer" + std::to_string(index), .priority = static_cast<int>(index)});
        }
        return loss;
    }

    /// Trains it, and returns the loss of each step.
    std::vector<float> run(int steps) {
        std::vector<float> losses(static_cast<std::size_t>(steps));
        for (int number = 0; number < steps; ++number) losses[static_cast<std::size_t>(number)] = step(number);
        team_.allreduce(losses, tenon::sum);
        return losses;
    }

    std::vector<float> weights() {
        std::vector<float> all;
        for (std::size_t index = 0; index < layers_.size(); ++index)
            std::ranges::copy(updated(index).weights, std::back_inserter(all));
        return all;
    }

private:
    Layer& updated(std::size_t index) {
        if (sums_[index].valid()) {
            sums_[index].get();
            layers_[index].descend(learning_rate);
        }
        return layers_[index];
    }

    tenon::Team team_;
    std::vector<Layer> layers_;
    std::vector<tenon::Future<void>> sums_;
};

/// Returns the number of steps, or 0 if the arguments are wrong.
int steps_in(std::span<char* const> arguments) {
    if (arguments.empty()) return 200;
    if (arguments.size() != 2 || std::string_view(arguments[0]) != "--steps") return 0;
    const std::string_view text = arguments[1];
    int steps = 0;
    const bool is_number = std::from_chars(text.begin(), text.end(), steps).ptr == text.end();
    return is_number && steps >= 10 && steps <= 1'000'000 ? steps : 0;
}

int run(std::span<char* const> arguments) {
    tenon::Runtime runtime;
    const tenon::Team& world = runtime.world();
    const int steps = steps_in(arguments);
    if (steps == 0) {
        if (world.rank() == 0) std::cerr << "usage: train [--steps STEPS]    (STEPS is 10 to 1000000)\n";
        return 2;
    }
    Trainer together(world);
    const std::vector<float> losses = together.run(steps);
    const std::vector<float> weights = together.weights();
    const tenon::Team first = world.subset({0});
    if (!first) return 0;

    Trainer alone(first);
    alone.run(steps);
    const std::vector<float> serial = alone.weights();
    float difference = 0;
    for (std::size_t i = 0; i < weights.size() && !std::isnan(difference); ++i)
        difference = std::max(std::abs(weights[i] - serial[i]), difference);
    const bool has_fallen = losses.back() < losses.front() / 2;
    const bool matches = difference <= rounding;
    std::cout << "in " << steps << " steps on " << world.size() << " ranks the loss has "
              << (has_fallen ? "fallen" : "NOT halved") << ", from " << losses.front() << " to " << losses.back()
              << '\n'
              << "the " << weights.size() << " weights " << (matches ? "match" : "DIFFER from")
              << " those of one rank, within " << difference << '\n';
    return has_fallen && matches ? 0 : 1;
}

}  // namespace
}  // namespace train

int main(int argc, char** argv) {
    try {
        return train::run({argv + 1, argv + argc});
    } catch (const std::exception& error) {
        std::cerr << "train: " + std::string(error.what()) + '\n';
        return 1;
    }
}
