// The policy of a live experiment: which side runs next, for how long, and when the experiment ends. Blocks come in
// pairs with equal numbers of calls, one for each side, in random order.
#pragma once

#include "utils/paired_test.hpp"

#include <array>
#include <chrono>
#include <cstdint>
#include <functional>
#include <string>

namespace tenon::base {

/// A block: consecutive barriers and collectives of one team that all run with the same side's settings.
struct CallBlock {
    /// The value of `calls` once the experiment has ended.
    static constexpr std::uint64_t endless = UINT64_MAX;

    std::uint64_t side;
    std::uint64_t calls;
};

class BlockPairs {
public:
    using Seconds = std::chrono::duration<double>;

    struct Options {
        Seconds block_time;
        double guard;                  ///< a side that is slower by this fraction is dropped; 0 for never
        std::array<bool, 2> may_drop;  ///< false for a side that has just the job's own settings
        bool keeps_winner;
        std::function<std::uint64_t()> random;
        std::function<void(std::uint64_t pair, const CallBlock& block, Seconds taken)> log;
    };

    explicit BlockPairs(Options options);

    /// Gives the first block, or drops the pair that is running. The length of blocks is then found anew.
    CallBlock start_over();

    /// Gives the block that follows `last`, which has taken that long.
    CallBlock next(const CallBlock& last, Seconds taken);

    /// It doubles now and then, which keeps a long job's log short.
    [[nodiscard]] Seconds block_time() const { return options_.block_time; }

    [[nodiscard]] std::uint64_t pairs() const { return pairs_; }
    [[nodiscard]] Seconds time_in_pairs() const { return times_[0] + times_[1]; }

    /// Why `next` has given an endless block.
    [[nodiscard]] const std::string& why_ended() const { return why_ended_; }

private:
    void count_pair(std::size_t second_side, Seconds second_time);
    [[nodiscard]] std::string why_dropped(std::size_t side) const;  // empty if it is not
    CallBlock decide();

    Options options_;
    bool is_second_ = false;  // the running block is the second of its pair
    bool is_sized_ = false;   // an earlier pair has shown that the block length is about right, so this one counts
    Seconds first_time_{};
    std::uint64_t pair_number_ = 0;
    std::uint64_t pairs_ = 0;
    std::array<Seconds, 2> times_{};  // the total time of the counted pairs, by side
    utils::PairedTest test_;
    std::array<utils::EProcess, 2> guards_;
    std::string why_ended_;
};

/// Returns how many calls make a block last about `wanted`, given that `calls` took `taken`. It rounds down to a
/// multiple of 12, so that a block holds whole iterations of a program that makes 2, 3, 4, 6 or 12 calls in each.
std::uint64_t calls_for(BlockPairs::Seconds wanted, std::uint64_t calls, BlockPairs::Seconds taken);

}  // namespace tenon::base
