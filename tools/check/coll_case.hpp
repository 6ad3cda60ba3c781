// The conformance cases of the coll framework, as plain data with a serial reference. The simulator and real jobs run
// the same ones.
#pragma once

#include "framework/team/operation.hpp"
#include "tools/check/coll_type.hpp"

#include <array>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <vector>

namespace tenon::check {

/// One collective call on all ranks of a team: its arguments, its input, and its expected output.
///
/// The data of a block repeats after a prime number of elements, so that a large block is filled and compared at the
/// speed of memcpy.
class CollCase {
public:
    /// `count` is the number of elements in a block, or the maximum if blocks differ in size. `seed` picks the data,
    /// the unequal counts, the root and the layout.
    CollCase(framework::Operation operation, int ranks, std::size_t count, std::uint64_t seed,
             const CollType& type = CollType::usual());

    enum class Ranks : std::uint8_t { none, all, some };

    /// Where the ranks have their buffers.
    struct Layout {
        Ranks in_place;
        Ranks symmetric;
        Ranks misaligned;  ///< the others have buffers that are aligned to 128 bytes
    };

    /// In an alltoallv, two ranks that disagree on the number of elements between them. Neither is above `count`.
    struct Miscount {
        int from;
        int to;
        std::size_t sent;
        std::size_t expected;
    };

    /// A rank's memory of each kind: `memory_size` bytes that are aligned to 128.
    struct Memory {
        std::byte* symmetric;
        std::byte* ordinary;
    };

    /// One rank's arguments.
    struct Buffers {
        std::span<std::byte> input;
        std::span<std::byte> output;
        std::vector<std::size_t> input_counts;
        std::vector<std::size_t> output_counts;
        std::array<std::span<std::byte>, 2> guarded;  ///< each buffer with its guard bytes; in place, there is only one
    };

    /// For each rank, the combination of its operands and those of the lower ranks. `verify` fills it in, and may be
    /// given it again for the same case.
    using Prefixes = std::vector<std::byte>;

    [[nodiscard]] framework::Operation operation() const { return operation_; }
    [[nodiscard]] std::size_t count() const { return count_; }
    [[nodiscard]] std::size_t block_size() const { return count_ * type_->size(); }
    [[nodiscard]] const CollType& type() const { return *type_; }
    [[nodiscard]] int root() const { return root_; }
    void set_root(int root) { root_ = root; }
    [[nodiscard]] Layout& layout() { return layout_; }
    [[nodiscard]] const Layout& layout() const { return layout_; }
    void set_miscount(const Miscount& miscount) { miscount_ = miscount; }

    /// Null unless the operation is a reduction or a scan.
    [[nodiscard]] const detail::Reducer* reducer() const;
    [[nodiscard]] bool is_in_place(int rank) const;

    /// Whether that rank passes NULL for a buffer that it has no use for.
    [[nodiscard]] bool passes_null(int rank) const { return is_among(Ranks::some, rank, Aspect::null); }

    /// Whether the output of rank `to` depends on the input of rank `from`.
    [[nodiscard]] bool flows(int from, int to) const;

    /// About the number of elements in one rank's two buffers.
    static std::size_t room(framework::Operation operation, int ranks, std::size_t count);
    [[nodiscard]] std::size_t memory_size() const { return guarded_size(false) + guarded_size(true); }
    [[nodiscard]] Buffers prepare(int rank, const Memory& memory) const;

    /// Checks a rank's memory after the call: the output must be right, and nothing else may have changed. Returns an
    /// error message, or an empty string.
    [[nodiscard]] std::string verify(int rank, const Buffers& buffers, Prefixes& prefixes) const;

    /// Overwrites the buffers, so that a peer that still reads them gets a wrong result.
    static void spoil(const Buffers& buffers);

    /// A hash of the output of an allreduce, if that shows the order of combination. It must be equal on all ranks.
    [[nodiscard]] std::optional<std::uint64_t> fingerprint(const Buffers& buffers) const;
    [[nodiscard]] std::string describe_unequal_bits() const;

    /// "in float, the reduce of 7 elements with sum on 5 ranks, root 2, seed 3"
    [[nodiscard]] std::string describe() const;

private:
    enum class Aspect : std::uint8_t { root, counts, data, layout, in_place, null, symmetric, misaligned };

    [[nodiscard]] std::uint64_t draw(Aspect aspect, int first = 0, int second = 0) const;
    [[nodiscard]] bool is_among(Ranks ranks, int rank, Aspect aspect, int buffer = 0) const;
    [[nodiscard]] std::size_t count_between(int from, int to, bool is_expected) const;
    [[nodiscard]] std::size_t guarded_size(bool is_output) const;
    [[nodiscard]] std::span<std::byte> place(int rank, const Memory& memory, bool is_output, std::size_t size,
                                             Buffers& buffers) const;

    /// The bytes after which the data of a block repeats.
    [[nodiscard]] std::size_t period() const;
    void make_input(int from, int to, std::span<std::byte> start) const;
    void make_expected(int rank, int block, std::span<std::byte> start, Prefixes& prefixes) const;
    [[nodiscard]] std::string compare(std::span<const std::byte> block, std::span<const std::byte> start,
                                      const std::byte* buffer, bool is_output) const;
    [[nodiscard]] std::string first_fault(int rank, const Buffers& buffers, Prefixes& prefixes) const;

    framework::Operation operation_;
    int ranks_;
    std::size_t count_;
    std::uint64_t seed_;
    const CollType* type_;
    int root_;
    Layout layout_;
    std::optional<Miscount> miscount_;
};

}  // namespace tenon::check
