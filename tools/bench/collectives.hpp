#pragma once

#include "framework/team/operation.hpp"

#include <tenon/team.hpp>

#include <cstddef>
#include <cstdint>
#include <span>
#include <vector>

namespace tenon::tools {

/// Repeats one collective on doubles as a program would. It writes to each cache line of the input before a call, and
/// checks each cache line of the output after it; otherwise the data would never leave the caches. A barrier follows
/// each call in which data flows only one way; otherwise the loop would time how far a sender can run ahead.
class CollectiveLoop {
public:
    /// Collective. `bytes` is the size of a block.
    CollectiveLoop(const Team& team, framework::Operation operation, std::size_t bytes, bool is_symmetric);

    /// Throws if a result is wrong.
    void run(std::int64_t repeats) const;

private:
    void call() const;
    [[nodiscard]] double expected(int block, double step) const;

    const Team& team_;
    framework::Operation operation_;
    std::size_t count_;
    std::vector<std::size_t> counts_;
    Symmetric<double> symmetric_;
    std::vector<double> ordinary_;
    int input_blocks_;
    int output_blocks_;
    std::span<double> input_;
    std::span<double> output_;
};

}  // namespace tenon::tools
