#include "base/teams/staged_collectives.hpp"

#include "base/runtime/job.hpp"
#include "base/teams/team_state.hpp"

#include <algorithm>

namespace tenon::base {
namespace {

// Small enough to stay in a core's own cache between the copy and the reads.
constexpr std::size_t usual_half = std::size_t{128} << 10;

// Up to here a second meeting costs more than reading all of every rank's data.
constexpr std::size_t largest_read_whole = std::size_t{16} << 10;

}  // namespace

std::size_t StagedCollectives::prepare(const Call& call, std::size_t least) {
    if (stage_.size < 2 * least) {
        team_.check_agreement(call);
        const std::size_t half = utils::round_up(std::max(least, usual_half), utils::line_pair);
        const Block larger = allocate_block(team_, 2 * half, detail::ElementType::of<std::byte>(), 1);
        if (stage_.size != 0) release_block(team_.job(), stage_, stage_serial_);
        stage_ = larger;
        stage_serial_ = team_.next_serial();
    }
    return stage_.size / 2;
}

std::byte* StagedCollectives::next_half() {
    half_ = half_ == stage_.offset ? stage_.offset + stage_.size / 2 : stage_.offset;
    return &team_.job().heap().bytes()[half_];
}

void StagedCollectives::read(int rank, std::size_t offset, std::span<std::byte> target) {
    team_.job().memory().get(rank, half_ + offset, target);
}

const std::byte* StagedCollectives::view(int rank, std::size_t offset, std::size_t size) {
    if (const std::byte* heap = team_.job().memory().mapped(rank)) return heap + half_ + offset;
    scratch_.resize(std::max(scratch_.size(), size / sizeof(Line) + 1));
    const std::span<std::byte> copy = std::as_writable_bytes(std::span(scratch_)).first(size);
    read(rank, offset, copy);
    return copy.data();
}

void StagedCollectives::reduce_into(std::span<std::byte> result, std::size_t offset, const detail::Reducer& reducer) {
    if (result.empty()) return;
    const std::byte* so_far = result.data();
    if (team_.job().memory().mapped(0) != nullptr) {
        so_far = view(0, offset, result.size());
    } else {
        read(0, offset, result);
    }
    for (int rank = 1; rank < team_.size(); ++rank) {
        reducer.combine(reducer.operation, result.data(), so_far, view(rank, offset, result.size()),
                        result.size() / reducer.element.size);
        so_far = result.data();
    }
}

void StagedCollectives::reduce_in_slices(const Call& call, std::byte* own_half, std::span<std::byte> result,
                                         const detail::Reducer& reducer) {
    const std::size_t count = result.size() / reducer.element.size;
    const auto start_of = [&](int rank) {
        return count * static_cast<std::size_t>(rank) / static_cast<std::size_t>(team_.size()) * reducer.element.size;
    };
    const auto slice_of = [&](int rank) { return result.subspan(start_of(rank), start_of(rank + 1) - start_of(rank)); };

    const int own = team_.rank();
    reduce_into(slice_of(own), start_of(own), reducer);
    utils::copy_bytes(own_half + start_of(own), slice_of(own));
    team_.check_agreement(call);
    for (int step = 1; step < team_.size(); ++step) {
        const int rank = (own + step) % team_.size();
        read(rank, start_of(rank), slice_of(rank));
    }
}

void StagedCollectives::allreduce(utils::Bytes input, std::span<std::byte> output, const detail::Reducer& reducer) {
    const Call call{"allreduce", input.size() / reducer.element.size, reducer.element, reducer.code};
    if (input.size() <= Meeting::largest || team_.size() == 1) {
        if (input.data() != output.data()) utils::copy_bytes(output.data(), input);
        if (team_.size() > 1) team_.meet(call, output, &reducer);
        return;
    }
    const std::size_t chunk = utils::round_down(prepare(call, reducer.element.size), reducer.element.size);
    for (std::size_t done = 0; done < input.size(); done += chunk) {
        const std::size_t size = std::min(chunk, input.size() - done);
        std::byte* const own_half = next_half();
        utils::copy_bytes(own_half, input.subspan(done, size));
        team_.check_agreement(call);
        if (team_.size() == 2 || size * static_cast<std::size_t>(team_.size()) <= largest_read_whole) {
            reduce_into(output.subspan(done, size), 0, reducer);
        } else {
            reduce_in_slices(call, own_half, output.subspan(done, size), reducer);
        }
    }
}

void StagedCollectives::broadcast(std::span<std::byte> data, detail::ElementType element, int root) {
    if (team_.size() == 1) return;
    const Call call{"broadcast", data.size() / element.size, element, static_cast<std::uint64_t>(root)};
    if (data.size() <= Meeting::largest) {
        team_.share(call, data, root);
        return;
    }
    const std::size_t chunk = prepare(call, 1);
    for (std::size_t done = 0; done < data.size(); done += chunk) {
        const std::span<std::byte> part = data.subspan(done, std::min(chunk, data.size() - done));
        std::byte* const own_half = next_half();
        if (team_.rank() == root) utils::copy_bytes(own_half, part);
        team_.check_agreement(call);
        if (team_.rank() != root) read(root, 0, part);
    }
}

void StagedCollectives::alltoall(utils::Bytes input, std::span<std::byte> output, detail::ElementType element) {
    const auto ranks = static_cast<std::size_t>(team_.size());
    const auto own = static_cast<std::size_t>(team_.rank());
    const std::size_t block = input.size() / ranks;
    const Call call{"alltoall", input.size() / element.size, element};
    if (input.data() != output.data())
        utils::copy_bytes(output.data() + own * block, input.subspan(own * block, block));
    if (ranks == 1 || block == 0) {
        team_.check_agreement(call);
        return;
    }
    const std::size_t chunk = utils::round_down(prepare(call, ranks * sizeof(Line)) / ranks, sizeof(Line));
    for (std::size_t done = 0; done < block; done += chunk) {
        const std::size_t size = std::min(chunk, block - done);
        std::byte* const own_half = next_half();
        for (std::size_t rank = 0; rank < ranks; ++rank) {
            if (rank != own) utils::copy_bytes(own_half + rank * chunk, input.subspan(rank * block + done, size));
        }
        team_.check_agreement(call);
        for (std::size_t step = 1; step < ranks; ++step) {
            const std::size_t rank = (own + step) % ranks;
            read(static_cast<int>(rank), own * chunk, output.subspan(rank * block + done, size));
        }
    }
}

}  // namespace tenon::base
