#pragma once

#include <tenon/export.hpp>

#include <algorithm>
#include <cstddef>
#include <vector>

namespace tenon {

/// Which elements of an array a put or get touches, in order: a column of a matrix, the face of a grid, any list of
/// indices. Make one once, and use it often. An index too large for std::size_t throws UsageError.
///
/// Adjacent runs are joined. Where memory is not mapped, a get fetches runs that lie close together in one transfer: in
/// one pass if their offsets never decrease, and otherwise after sorting them.
class TENON_API Layout {
public:
    /// A range of consecutive elements.
    struct Run {
        std::size_t offset;
        std::size_t length;
    };

    /// No elements.
    Layout() = default;

    /// One run. Offsets and lengths count elements, not bytes.
    static Layout contiguous(std::size_t offset, std::size_t length);

    /// `count` runs of `length` elements, at offset, offset + stride and so on.
    static Layout strided(std::size_t offset, std::size_t count, std::size_t stride, std::size_t length = 1);

    /// One element for each index, in the order given.
    static Layout indexed(const std::vector<std::size_t>& indices);

    /// In the order given. Empty runs are left out.
    static Layout of_runs(const std::vector<Run>& runs);

    /// This layout `count` times, each `stride` elements after the last.
    [[nodiscard]] Layout repeated(std::size_t count, std::size_t stride) const;

    /// The number of elements.
    [[nodiscard]] std::size_t size() const noexcept { return size_; }

    /// The size of the smallest array that holds it.
    [[nodiscard]] std::size_t extent() const noexcept { return extent_; }

    /// Whether its runs' offsets never decrease.
    [[nodiscard]] bool is_monotonic() const noexcept { return is_monotonic_; }

    /// Calls `use(offset, length)` for each run. Adjacent runs may have been joined.
    template <class Use>
    void for_each_run(Use use) const {
        if (pattern_.size() == 1) {
            const Run run = pattern_.front();
            for (std::size_t left = count_, at = run.offset, step = stride_; left > 0; --left, at += step)
                use(at, run.length);
            return;
        }
        for (std::size_t repeat = 0; repeat < count_; ++repeat) {
            for (const Run& run : pattern_) use(repeat * stride_ + run.offset, run.length);
        }
    }

    /// Walks two layouts of one size together, and calls `use(offset, other_offset, length)` for each stretch that is
    /// contiguous in both.
    template <class Use>
    void for_each_run_with(const Layout& other, Use use) const {
        if (pattern_.size() == 1 && other.pattern_.size() == 1 && count_ == other.count_) {
            std::size_t next = other.pattern_.front().offset;
            for_each_run([&, step = other.stride_](std::size_t offset, std::size_t length) {
                use(offset, next, length);
                next += step;
            });
            return;
        }
        Run theirs{0, 0};
        std::size_t index = 0;
        std::size_t shift = 0;
        for_each_run([&](std::size_t offset, std::size_t length) {
            while (length > 0) {
                if (theirs.length == 0) {
                    theirs = {other.pattern_[index].offset + shift, other.pattern_[index].length};
                    index = index + 1 == other.pattern_.size() ? 0 : index + 1;
                    shift += index == 0 ? other.stride_ : 0;
                }
                const std::size_t common = std::min(length, theirs.length);
                use(offset, theirs.offset, common);
                offset += common;
                length -= common;
                theirs = {theirs.offset + common, theirs.length - common};
            }
        });
    }

private:
    void append(Run run);

    std::vector<Run> pattern_;  // none is empty
    std::size_t count_ = 1;     // how many times the pattern repeats
    std::size_t stride_ = 0;
    std::size_t size_ = 0;
    std::size_t extent_ = 0;
    bool is_monotonic_ = true;
};

}  // namespace tenon
