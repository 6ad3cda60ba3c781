#include "framework/pacer/pacer.hpp"

#include "base/config/configure.hpp"
#include "test/support/configure.hpp"
#include "test/support/property.hpp"

#include <deque>
#include <numeric>

namespace tenon::test {
namespace {

framework::Configuration::Inputs with_runtime_parameters(framework::Configuration::Inputs inputs) {
    inputs.runtime_parameters = base::runtime_parameters();
    return inputs;
}

/// Drives a pacer policy as the host would. Tensors have elements of 4 bytes.
class Policy {
public:
    Policy(const std::string& name, const Values& values)
        : configuration_(with_runtime_parameters(inputs_of(values))),
          policy_(*configuration_.catalog().find(framework::pacer_framework(), name), {}) {}

    void add(const std::string& name, int priority, std::uint64_t bytes, std::uint64_t kind = 1) {
        names_.push_back(name);
        policy_.add({sizeof(tenon_pacer_tensor), priority, names_.size(), name.c_str(), bytes, 4, kind});
    }

    /// Starts all chunks that the policy allows, and describes them as "a:8+b:4 c:16 ", where + joins fused tensors.
    std::string take() {
        std::string text;
        for (std::span<const tenon_pacer_piece> chunk; !(chunk = policy_.next(load())).empty(); text.back() = ' ') {
            in_flight_.emplace_back();
            for (const tenon_pacer_piece& piece : chunk) {
                text += names_.at(piece.tensor - 1) + ':' + std::to_string(piece.bytes) + '+';
                in_flight_.back() += piece.bytes;
            }
        }
        return text;
    }

    /// Completes the oldest chunk in flight, and returns its size in bytes.
    std::uint64_t end_chunk() {
        const std::uint64_t bytes = in_flight_.front();
        in_flight_.pop_front();
        return bytes;
    }

    [[nodiscard]] tenon_pacer_load load() const {
        return {sizeof(tenon_pacer_load), static_cast<std::uint32_t>(in_flight_.size()),
                std::accumulate(in_flight_.begin(), in_flight_.end(), std::uint64_t{0})};
    }

private:
    framework::Configuration configuration_;
    framework::PacerPolicy policy_;
    std::vector<std::string> names_;
    std::deque<std::uint64_t> in_flight_;
};

TEST(Pacers, FifoSendsWholeTensorsAsTheyCome) {
    Policy fifo("fifo", {{"pacer_chunk_size", "16"}});
    fifo.add("b", 5, 100);
    fifo.add("a", 0, 4);
    EXPECT_EQ(fifo.take(), "b:100 a:4 ");
}

TEST(Pacers, AnUrgentArrivalOvertakesAtTheNextChunkAndTiesGoByName) {
    Policy priority("priority", {{"pacer_chunk_size", "18"}, {"pacer_priority_fusion_size", "0"}});
    priority.add("slow", 5, 40);
    EXPECT_EQ(priority.take(), "slow:16 slow:16 ");
    priority.add("z", 0, 16);
    priority.add("y", 0, 16);
    EXPECT_EQ(priority.take(), "");
    for (const char* next : {"y:16 ", "z:16 ", "slow:8 "}) {
        priority.end_chunk();
        EXPECT_EQ(priority.take(), next);
    }
}

TEST(Pacers, SmallTensorsOfOneKindAreFusedInTurn) {
    Policy priority("priority",
                    {{"pacer_chunk_size", "24"}, {"pacer_priority_fusion_size", "8"}, {"pacer_priority_window", "0"}});
    int turn = 0;
    for (const auto& [name, bytes, kind] : {std::tuple("a", 8U, 1U),
                                            {"b", 8U, 1U},
                                            {"c", 8U, 1U},
                                            {"d", 4U, 1U},
                                            {"e", 4U, 2U},
                                            {"f", 12U, 2U},
                                            {"g", 4U, 0U},
                                            {"h", 4U, 0U}})
        priority.add(name, turn++, bytes, kind);
    for (const char* next : {"a:8+b:8+c:8 ", "d:4 ", "e:4 ", "f:12 ", "g:4 ", "h:4 "}) {
        EXPECT_EQ(priority.take(), next);
        priority.end_chunk();
    }
}

RC_GTEST_PROP(Pacers, EveryByteGoesAndTheWindowHolds,
              (const std::vector<std::uint8_t>& sizes, std::uint8_t chunk, std::uint8_t window)) {
    Policy priority("priority", {{"pacer_chunk_size", std::to_string(chunk + 1)},
                                 {"pacer_priority_window", std::to_string(window)}});
    std::uint64_t left = 0;
    for (const unsigned size : sizes) {
        priority.add("t", static_cast<int>(size % 3), 4 * size + 4, size % 2);
        left += 4 * size + 4;
    }
    for (priority.take(); priority.load().chunks != 0; priority.take()) {
        RC_ASSERT((priority.load().chunks == 1 || priority.load().bytes <= window));
        const std::uint64_t bytes = priority.end_chunk();
        RC_ASSERT(bytes <= std::max(4U, chunk + 1U));
        left -= bytes;
    }
    RC_ASSERT(left == 0U);
}

}  // namespace
}  // namespace tenon::test
