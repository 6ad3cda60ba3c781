// Times named collectives.
//
//   replay MODEL                                 describes vgg16 or resnet50
//   replay MODEL SECONDS GBIT [ITERATIONS]       replays its training: computation is a sleep of that long in all,
//                                                dealt out by the layers' work, with backward twice forward. GBIT is
//                                                what the link carries each way, for the bound on two ranks
//   replay single MIB PAIRS                      one named tensor beside a plain allreduce, in paired trials
#include "bound.hpp"
#include "models.hpp"

#include <tenon/tenon.hpp>

#include <chrono>
#include <cmath>
#include <iostream>
#include <thread>

namespace replay {
namespace {

using Clock = std::chrono::steady_clock;
using Seconds = std::chrono::duration<double>;
using Words = std::vector<std::string>;

double number_in(const Words& words, std::size_t index) {
    char* end = nullptr;
    const double number = index < words.size() ? std::strtod(words[index].c_str(), &end) : 0;
    if (number > 0 && number <= 1e5 && *end == '\0') return number;
    throw std::invalid_argument("usage: replay vgg16|resnet50 [SECONDS GBIT [ITERATIONS]], or replay single MIB PAIRS");
}

std::vector<Cost> costs_of(const Model& model, double seconds, double gigabits) {
    double work = 0;
    for (const Layer& layer : model) work += layer.work;
    std::vector<Cost> costs;
    for (const Layer& layer : model) {
        const double forward = seconds / 3 * layer.work / work;
        costs.push_back({forward, 2 * forward, static_cast<double>(layer.parameters()) * 32 / (gigabits * 1e9)});
    }
    return costs;
}

/// Imitates computation on an accelerator by sleeping. If one sleep lasts too long, the next is shortened by as much.
class Accelerator {
public:
    void compute(double seconds) {
        const Clock::time_point end =
            Clock::now() + std::chrono::duration_cast<Clock::duration>(Seconds(seconds)) - overslept_;
        std::this_thread::sleep_until(end);
        overslept_ = Clock::now() - end;
    }

    /// Oversleeping has only shortened this wait, so the time waited is deducted from what the next sleep makes up for.
    void wait_for(tenon::Future<void>& sum) {
        const Clock::time_point start = Clock::now();
        sum.get();
        overslept_ = std::max(Clock::duration{}, overslept_ - (Clock::now() - start));
    }

private:
    Clock::duration overslept_{};
};

/// The mean seconds from the end of one forward pass to that of the next.
double time_training(const tenon::Team& world, const Model& model, const std::vector<Cost>& costs, int iterations) {
    std::vector<std::vector<float>> gradients;
    for (const Layer& layer : model) gradients.emplace_back(layer.parameters(), 0x1p-100F);
    std::vector<std::vector<tenon::Future<void>>> sums(model.size());
    Accelerator accelerator;
    Clock::time_point start;
    world.barrier();
    for (int iteration = 0; iteration < 1 + iterations; ++iteration) {
        for (std::size_t index = model.size(); index-- > 0;) {
            accelerator.compute(costs[index].backward);
            for (std::span rest(gradients[index]); const std::size_t count : model[index].tensors) {
                const tenon::Named named{std::to_string(index) + '.' + std::to_string(sums[index].size()),
                                         static_cast<int>(index)};
                sums[index].push_back(world.allreduce_async(rest.first(count), tenon::sum, named));
                rest = rest.subspan(count);
            }
        }
        for (std::size_t index = 0; index < model.size(); ++index) {
            for (tenon::Future<void>& sum : std::exchange(sums[index], {})) accelerator.wait_for(sum);
            accelerator.compute(costs[index].forward);
        }
        if (iteration == 0) start = Clock::now();
    }
    const double seconds = Seconds(Clock::now() - start).count() / iterations;
    // Each allreduce over the two ranks has doubled the gradients.
    const float expected = std::ldexp(0x1p-100F, 1 + iterations);
    for (const std::vector<float>& gradient : gradients) {
        if (std::ranges::count(gradient, expected) != std::ssize(gradient)) throw std::runtime_error("a sum is wrong");
    }
    return world.allreduce(seconds, tenon::max);
}

void replay_model(tenon::Runtime& runtime, const Words& words) {
    const tenon::Team& world = runtime.world();
    if (words.empty() || (words[0] != "vgg16" && words[0] != "resnet50")) number_in({}, 0);
    const Model model = words[0] == "vgg16" ? vgg16() : resnet50();
    std::size_t parameters = 0;
    for (const Layer& layer : model) parameters += layer.parameters();
    if (words.size() == 1) {
        if (world.rank() == 0) std::cout << parameters << " parameters in " << model.size() << " layers\n";
        return;
    }
    if (world.size() != 2 || runtime.parameter("pacer_compression") != "off")
        throw std::invalid_argument("the bound holds only for two ranks, with no compression");
    const std::vector<Cost> costs = costs_of(model, number_in(words, 1), number_in(words, 2));
    const double time =
        time_training(world, model, costs, words.size() > 3 ? static_cast<int>(std::ceil(number_in(words, 3))) : 3);
    if (world.rank() != 0) return;
    std::cout << words[0] << ' ' << world.selected("pacer") << ": compute " << words[1] << " s, link "
              << static_cast<double>(parameters) * 32 / (number_in(words, 2) * 1e9) << " s, bound " << bound_of(costs)
              << " s, iteration " << time << " s, " << time / bound_of(costs) << " of the bound\n";
}

// Times a named and a plain allreduce in pairs, alternating which runs first. The 95% confidence interval is that of
// the sign test.
void compare_single(const tenon::Team& world, const Words& words) {
    std::vector<float> data(static_cast<std::size_t>(number_in(words, 1) * (1 << 18)));
    const auto time = [&](bool is_named) {
        world.barrier();
        const Clock::time_point start = Clock::now();
        is_named ? world.allreduce_async(data, tenon::sum, {"single"}).get() : world.allreduce(data, tenon::sum);
        return world.allreduce(Seconds(Clock::now() - start).count(), tenon::max);
    };
    std::vector<double> ratios;
    for (int pair = -2; pair < number_in(words, 2); ++pair) {
        const bool named_first = pair % 2 == 0;
        const double first = time(named_first);
        const double second = time(!named_first);
        if (pair >= 0) ratios.push_back(named_first ? first / second : second / first);
    }
    std::ranges::sort(ratios);
    const auto count = static_cast<double>(ratios.size());
    const auto lowest = static_cast<std::size_t>(std::max(0.0, (count - 1.96 * std::sqrt(count)) / 2 - 1));
    if (world.rank() == 0) {
        std::cout << "named over plain: median " << ratios[ratios.size() / 2] << ", from " << ratios[lowest] << " to "
                  << ratios[ratios.size() - 1 - lowest] << '\n';
    }
}

}  // namespace
}  // namespace replay

int main(int argc, char** argv) {
    try {
        const replay::Words words(argv + 1, argv + argc);
        tenon::Runtime runtime;
        if (!words.empty() && words[0] == "single") {
            replay::compare_single(runtime.world(), words);
        } else {
            replay::replay_model(runtime, words);
        }
    } catch (const std::exception& error) {
        std::cerr << "replay: " + std::string(error.what()) + '\n';
        return dynamic_cast<const std::invalid_argument*>(&error) != nullptr ? 2 : 1;
    }
}
