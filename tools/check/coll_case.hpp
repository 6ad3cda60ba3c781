// The conformance cases of the coll framework, as plain data with a serial reference. The simulator and real jobs run
// the same ones.
#pragma once

#include "framework/team/operation.hpp"

#include <cstddef>
#include <cstdint>
#include <span>
#include <string>
#include <vector>

namespace tenon::check {

/// The element type of the test data. Its size, 12 bytes, divides no power of two, which exposes cuts inside an
/// element.
struct Element {
    std::uint32_t factor;
    std::uint32_t term;
    std::uint32_t trace;  ///< a hash of the order in which the elements were combined

    bool operator==(const Element&) const = default;
};

/// The reduction operator. It adds, except in a scan, where it composes affine maps, which do not commute.
struct Combination {
    bool is_for_scan;

    Element operator()(const Element& left, const Element& right) const {
        const std::uint32_t trace = left.trace * 31 + right.trace * 17;
        if (is_for_scan) return {left.factor * right.factor, left.term * right.factor + right.term, trace};
        return {left.factor + right.factor, left.term + right.term, trace};
    }
};

/// One collective call on all ranks of a team: its arguments, its input, and its expected output.
class CollCase {
public:
    /// `count` is the number of elements in a block, or the maximum if blocks differ in size. `seed` picks the data,
    /// the root, and which ranks work in place or on symmetric memory.
    CollCase(framework::Operation operation, int ranks, std::size_t count, std::uint64_t seed);

    /// One rank's arguments. The caller owns the memory.
    struct Buffers {
        std::span<Element> memory;
        std::span<Element> input;
        std::span<Element> output;
        std::vector<std::size_t> input_counts = {};
        std::vector<std::size_t> output_counts = {};
    };

    [[nodiscard]] framework::Operation operation() const { return operation_; }
    [[nodiscard]] std::size_t count() const { return count_; }
    [[nodiscard]] int root() const { return root_; }
    void set_root(int root) { root_ = root; }
    [[nodiscard]] bool reduces() const;
    [[nodiscard]] Combination combination() const { return {operation_ >= TENON_COLL_INCLUSIVE_SCAN}; }
    [[nodiscard]] bool is_symmetric(int rank) const { return is_chosen(rank, 1); }

    /// The number of elements of memory that is enough for any rank.
    [[nodiscard]] std::size_t room() const { return room(operation_, ranks_, count_); }
    static std::size_t room(framework::Operation operation, int ranks, std::size_t count);
    [[nodiscard]] Buffers prepare(int rank, std::span<Element> memory) const;

    /// Checks a rank's memory after the call: the output must be right, and nothing else may have changed. Returns an
    /// error message, or an empty string.
    [[nodiscard]] std::string verify(int rank, const Buffers& buffers) const;

    /// A hash of the order in which an allreduce has combined its elements. It must be equal on all ranks.
    [[nodiscard]] std::uint64_t fingerprint(const Buffers& buffers) const;

    /// "allreduce of 7 elements on 5 ranks, seed 3"
    [[nodiscard]] std::string describe() const;

private:
    [[nodiscard]] std::uint64_t draw(std::uint64_t a, std::uint64_t b, std::uint64_t c) const;
    [[nodiscard]] bool is_chosen(int rank, std::uint64_t aspect) const;

    [[nodiscard]] std::size_t count_between(int from, int to) const;
    [[nodiscard]] Element value(int from, int to, std::size_t index) const;
    [[nodiscard]] Element expected(int rank, int block, std::size_t index) const;

    framework::Operation operation_;
    int ranks_;
    std::size_t count_;
    std::uint64_t seed_;
    int root_;
    std::vector<Element> prefixes_;  // for each rank, the combination of its own block and those before it
};

/// Counts at which algorithms tend to change their behaviour: around the number of ranks, and around the sizes of a
/// cache line, a message and a segment.
std::vector<std::size_t> awkward_counts(int ranks, std::size_t largest);

/// Returns a case for every operation at each of `awkward_counts`, if a rank's buffers fit in `most` elements.
std::vector<CollCase> awkward_cases(int ranks, std::size_t most, std::uint64_t seed);

}  // namespace tenon::check
