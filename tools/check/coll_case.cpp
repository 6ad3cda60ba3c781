#include "tools/check/coll_case.hpp"

#include "utils/hash.hpp"
#include "utils/pages.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cstring>
#include <numeric>

namespace tenon::check {
namespace {

using framework::has_blocks_in_input;
using framework::has_blocks_in_output;

constexpr std::size_t guard_size = 128;
constexpr std::byte untouched{0xa5};

std::size_t index_of(int rank) { return static_cast<std::size_t>(rank); }

std::size_t total_of(std::span<const std::size_t> counts) { return std::reduce(counts.begin(), counts.end()); }

bool is_untouched(const std::byte* begin, const std::byte* end) {
    return std::count(begin, end, untouched) == end - begin;
}

bool lies_in(std::span<const std::byte> whole, const std::byte* address) {
    return !std::less()(address, whole.data()) && std::less()(address, whole.data() + whole.size());
}

}  // namespace

CollCase::CollCase(framework::Operation operation, int ranks, std::size_t count, std::uint64_t seed,
                   const CollType& type)
    : operation_(operation),
      ranks_(ranks),
      count_(count),
      seed_(seed),
      type_(&type),
      root_(static_cast<int>(draw(Aspect::root) % index_of(ranks))),
      layout_{Ranks(draw(Aspect::layout, 0) % 3), Ranks(draw(Aspect::layout, 1) % 3),
              Ranks(draw(Aspect::layout, 2) % 3)} {}

const detail::Reducer* CollCase::reducer() const {
    if (operation_ >= TENON_COLL_INCLUSIVE_SCAN) return &type_->scan_reducer;
    return operation_ >= TENON_COLL_REDUCE && operation_ <= TENON_COLL_REDUCE_SCATTER ? &type_->reducer : nullptr;
}

bool CollCase::is_in_place(int rank) const {
    return operation_ == TENON_COLL_BROADCAST || is_among(layout_.in_place, rank, Aspect::in_place);
}

bool CollCase::flows(int from, int to) const {
    switch (operation_) {
        case TENON_COLL_BROADCAST:
        case TENON_COLL_SCATTER: return from == root_;
        case TENON_COLL_REDUCE:
        case TENON_COLL_GATHER: return to == root_;
        case TENON_COLL_INCLUSIVE_SCAN: return from <= to;
        case TENON_COLL_EXCLUSIVE_SCAN: return from < to;
        default: return count_between(from, to, true) != 0;
    }
}

std::size_t CollCase::room(framework::Operation operation, int ranks, std::size_t count) {
    const auto blocks = [&](bool has_blocks) { return has_blocks ? index_of(ranks) : 1; };
    return (blocks(has_blocks_in_input(operation)) + blocks(has_blocks_in_output(operation))) * count + 3;
}

CollCase::Buffers CollCase::prepare(int rank, const Memory& memory) const {
    Buffers buffers;
    const bool gives = operation_ != TENON_COLL_SCATTER || rank == root_;
    const bool gets = (operation_ != TENON_COLL_REDUCE && operation_ != TENON_COLL_GATHER) || rank == root_;
    for (int peer = 0; gives && peer < (has_blocks_in_input(operation_) ? ranks_ : 1); ++peer)
        buffers.input_counts.push_back(count_between(rank, peer, false));
    for (int peer = 0; gets && peer < (has_blocks_in_output(operation_) ? ranks_ : 1); ++peer)
        buffers.output_counts.push_back(count_between(peer, rank, true));
    const std::size_t input_size = total_of(buffers.input_counts) * type_->size();
    const std::size_t output_size = total_of(buffers.output_counts) * type_->size();

    if (is_in_place(rank)) {
        const bool is_in_output = has_blocks_in_output(operation_);
        const std::span whole = place(rank, memory, is_in_output, std::max(input_size, output_size), buffers);
        const auto start_in = [&](std::span<const std::size_t> counts, bool is_own_block) {
            return is_own_block && gives && gets ? total_of(counts.first(index_of(rank))) * type_->size() : 0;
        };
        const bool is_in_input = has_blocks_in_input(operation_);
        buffers.input = whole.subspan(start_in(buffers.output_counts, is_in_output && !is_in_input), input_size);
        buffers.output = whole.subspan(start_in(buffers.input_counts, is_in_input && !is_in_output), output_size);
    } else {
        buffers.input = place(rank, memory, false, input_size, buffers);
        buffers.output = place(rank, memory, true, output_size, buffers);
    }
    if (buffers.output.data() != buffers.input.data() || output_size > input_size)
        std::ranges::fill(buffers.output, untouched);

    std::span<std::byte> rest = buffers.input;
    for (int peer = 0; const std::size_t count : buffers.input_counts) {
        const std::span block = rest.first(count * type_->size());
        make_input(rank, peer++, block.first(std::min(block.size(), period())));
        for (std::size_t done = period(); done < block.size(); done += period())
            std::memcpy(&block[done], block.data(), std::min(period(), block.size() - done));
        rest = rest.subspan(block.size());
    }
    return buffers;
}

std::string CollCase::verify(int rank, const Buffers& buffers, Prefixes& prefixes) const {
    const std::string fault = first_fault(rank, buffers, prefixes);
    if (fault.empty()) return {};
    const auto where = [&](std::span<const std::byte> buffer, bool is_output) {
        const int which = is_in_place(rank) ? has_blocks_in_output(operation_) : is_output;
        return fmt::format("{} memory at 128n + {}",
                           is_among(layout_.symmetric, rank, Aspect::symmetric, which) ? "symmetric" : "ordinary",
                           reinterpret_cast<std::uintptr_t>(buffer.data()) % 128);
    };
    return fmt::format("{}: on rank {}, {}. The input is in {}, and the output {}in {}", describe(), rank, fault,
                       where(buffers.input, false), is_in_place(rank) ? "in place, " : "", where(buffers.output, true));
}

void CollCase::spoil(const Buffers& buffers) {
    for (const std::span<std::byte> guarded : buffers.guarded) std::ranges::fill(guarded, std::byte{0x3c});
}

std::optional<std::uint64_t> CollCase::fingerprint(const Buffers& buffers) const {
    if (operation_ != TENON_COLL_ALLREDUCE || !type_->shows_order) return std::nullopt;
    return std::hash<std::string_view>()({reinterpret_cast<const char*>(buffers.output.data()), buffers.output.size()});
}

std::string CollCase::describe_unequal_bits() const {
    return describe() + ": the ranks have combined its elements in different orders, and so have different bits";
}

std::string CollCase::describe() const {
    const std::string disagreement =
        !miscount_ ? ""
                   : fmt::format(", in which rank {} sends {} elements to rank {}, which expects {}", miscount_->from,
                                 miscount_->sent, miscount_->to, miscount_->expected);
    const bool has_name = !type_->name.empty();
    return fmt::format("{}{} of {}{} elements{} on {} ranks{}, seed {}{}",
                       has_name ? "in " + type_->name + ", the " : "", framework::operation_names.at(operation_),
                       framework::has_size(operation_) ? "" : "at most ", count_,
                       has_name && reducer() != nullptr ? " with " + type_->reduction_name : "", ranks_,
                       framework::has_root(operation_) ? ", root " + std::to_string(root_) : "", seed_, disagreement);
}

std::uint64_t CollCase::draw(Aspect aspect, int first, int second) const {
    const std::uint64_t of_case = scramble(utils::mix(utils::mix(seed_ + 1, count_), operation_));
    return scramble(
        of_case ^ (std::uint64_t{static_cast<std::uint8_t>(aspect)} << 56 | index_of(first) << 28 | index_of(second)));
}

bool CollCase::is_among(Ranks ranks, int rank, Aspect aspect, int buffer) const {
    return ranks == Ranks::some ? draw(aspect, rank, buffer) % 2 == 0 : ranks == Ranks::all;
}

std::size_t CollCase::count_between(int from, int to, bool is_expected) const {
    if (framework::has_size(operation_)) return count_;
    if (miscount_ && miscount_->from == from && miscount_->to == to)
        return is_expected ? miscount_->expected : miscount_->sent;
    if (operation_ == TENON_COLL_ALLGATHERV) to = 0;
    const std::size_t turn = (index_of(from) + 2 * index_of(to) + draw(Aspect::counts) / 8) % index_of(ranks_);
    const std::uint64_t drawn = draw(Aspect::counts, from + 1, to);
    switch (draw(Aspect::counts) % 8) {
        case 0: return count_;
        case 1: return turn == 0 ? count_ : 0;
        case 2: return turn == 0 ? 0 : count_;
        case 3: return count_ / (turn + 1);  // the total does not depend on the seed, though the offsets do
        case 4: return turn == 0 && to == 0 ? count_ : std::min<std::size_t>(count_, drawn % 3);
        case 5: return turn == 0 ? count_ : count_ >> drawn % 16;
        default: return turn == 0 ? count_ : drawn % 4 == 0 ? 0 : drawn / 4 % (count_ + 1);
    }
}

std::size_t CollCase::guarded_size(bool is_output) const {
    const bool has_blocks = is_output ? has_blocks_in_output(operation_) : has_blocks_in_input(operation_);
    return utils::round_up((has_blocks ? index_of(ranks_) : 1) * block_size(), guard_size) + 3 * guard_size;
}

// The output follows the input, in whichever kind of memory each of them is.
std::span<std::byte> CollCase::place(int rank, const Memory& memory, bool is_output, std::size_t size,
                                     Buffers& buffers) const {
    const int which = is_output ? 1 : 0;
    std::byte* const kind =
        is_among(layout_.symmetric, rank, Aspect::symmetric, which) ? memory.symmetric : memory.ordinary;
    const std::size_t steps = guard_size / type_->alignment;
    const std::size_t skew = is_among(layout_.misaligned, rank, Aspect::misaligned, which)
                                 ? (draw(Aspect::misaligned, rank, 2 + which) % (steps - 1) + 1) * type_->alignment
                                 : 0;
    const std::span guarded(kind + (is_output ? guarded_size(false) : 0), guard_size + skew + size + guard_size);
    std::ranges::fill(guarded.first(guard_size + skew), untouched);
    std::ranges::fill(guarded.last(guard_size), untouched);
    buffers.guarded.at(index_of(which)) = guarded;
    return guarded.subspan(guard_size + skew, size);
}

std::size_t CollCase::period() const {
    return type_->size() * (type_->size() <= 16 ? 509 : type_->size() <= 512 ? 61 : 7);
}

void CollCase::make_input(int from, int to, std::span<std::byte> start) const {
    const std::uint64_t of_block = draw(Aspect::data, 0, has_blocks_in_input(operation_) ? to : 0);
    const std::uint64_t of_rank = scramble(of_block + index_of(from));
    if (reducer() == nullptr) {
        for (std::size_t done = 0; done < start.size(); done += 8) {
            const std::uint64_t bits = scramble(of_rank + done);
            std::memcpy(&start[done], &bits, std::min<std::size_t>(8, start.size() - done));
        }
        return;
    }
    for (std::size_t done = 0; done < start.size(); done += type_->size()) {
        const std::uint64_t common = scramble(~of_block + done);
        const auto turn =
            static_cast<std::uint32_t>((common >> 40) + index_of(from)) % static_cast<std::uint32_t>(ranks_);
        type_->make_operand(*type_, {common, scramble(of_rank + done), static_cast<int>(turn), ranks_}, &start[done]);
    }
}

void CollCase::make_expected(int rank, int block, std::span<std::byte> start, Prefixes& prefixes) const {
    if (reducer() == nullptr) return make_input(has_blocks_in_output(operation_) ? block : root_, rank, start);
    const std::size_t size = start.size();
    if (prefixes.empty() || operation_ == TENON_COLL_REDUCE_SCATTER) {
        prefixes.resize(index_of(ranks_) * size);
        for (int peer = 0; peer < ranks_; ++peer) {
            std::byte* const own = &prefixes[index_of(peer) * size];
            make_input(peer, rank, {own, size});
            if (peer != 0) reducer()->combine(type_->function, own, own - size, own, size);
        }
    }
    const int last = operation_ == TENON_COLL_INCLUSIVE_SCAN   ? rank
                     : operation_ == TENON_COLL_EXCLUSIVE_SCAN ? rank - 1
                                                               : ranks_ - 1;
    std::memcpy(start.data(), &prefixes[index_of(last) * size], size);
}

// `start` is what the block should begin with and repeat. The block is a part of `buffer`.
std::string CollCase::compare(std::span<const std::byte> block, std::span<const std::byte> start,
                              const std::byte* buffer, bool is_output) const {
    const auto is_as_good = is_output && reducer() != nullptr ? type_->is_as_good : nullptr;
    for (std::size_t done = 0; done < block.size(); done += start.size()) {
        const std::span part = block.subspan(done, std::min(start.size(), block.size() - done));
        if (std::memcmp(part.data(), start.data(), part.size()) == 0) continue;
        if (done != 0 && std::memcmp(part.data(), block.data(), part.size()) == 0) continue;
        for (std::size_t at = 0; at < part.size(); at += type_->size()) {
            if (is_as_good != nullptr ? is_as_good(&start[at], &part[at])
                                      : std::memcmp(&start[at], &part[at], type_->size()) == 0)
                continue;
            return fmt::format("element {} of the {}: expected {}, found {}",
                               static_cast<std::size_t>(&part[at] - buffer) / type_->size(),
                               is_output ? "output is wrong" : "input has changed", type_->show(&start[at]),
                               type_->show(&part[at]));
        }
    }
    return {};
}

std::string CollCase::first_fault(int rank, const Buffers& buffers, Prefixes& prefixes) const {
    if (miscount_ && miscount_->to == rank) return "the call has ended well";
    std::vector<std::byte> expected(std::min(period(), block_size()));
    for (const bool is_output : {true, false}) {
        const std::span<const std::byte> buffer = is_output ? buffers.output : buffers.input;
        const std::byte* next = buffer.data();
        for (int index = -1; const std::size_t count : is_output ? buffers.output_counts : buffers.input_counts) {
            const std::span block(next, count * type_->size());
            const std::span start = std::span(expected).first(std::min(block.size(), period()));
            next += block.size();
            ++index;
            const bool is_open = is_output ? operation_ == TENON_COLL_EXCLUSIVE_SCAN && rank == 0
                                           : lies_in(buffers.output, block.data());
            if (block.empty() || is_open) continue;
            is_output ? make_expected(rank, index, start, prefixes) : make_input(rank, index, start);
            if (std::string fault = compare(block, start, buffer.data(), is_output); !fault.empty()) return fault;
        }
    }
    for (const bool is_output : {true, false}) {
        const std::span<const std::byte> guarded = buffers.guarded.at(is_output ? 1 : 0);
        if (guarded.empty()) continue;
        const std::byte* begin = (is_output ? buffers.output : buffers.input).data();
        if (is_in_place(rank)) begin = std::min(buffers.input.data(), buffers.output.data());
        const std::byte* const end = guarded.data() + guarded.size();
        const bool is_before = !is_untouched(guarded.data(), begin);
        if (is_before || !is_untouched(end - guard_size, end)) {
            return fmt::format("memory outside the output has changed, {} the {}", is_before ? "before" : "after",
                               is_output ? "output" : "input");
        }
    }
    return {};
}

}  // namespace tenon::check
