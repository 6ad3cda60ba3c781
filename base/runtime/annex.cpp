#include "base/runtime/annex.hpp"

#include "base/memory/allocation.hpp"
#include "base/node/file_card.hpp"
#include "base/teams/team_hold.hpp"
#include "utils/errno_text.hpp"

#include <tenon/error.hpp>

#include <fmt/core.h>

#include <set>

namespace tenon::detail {
namespace {

struct Overlay {
    std::byte* heap;
    utils::FileDescriptor file;
};

/// One for each of the node's heaps that this rank has mapped. Nothing if a heap is reached in a way that would go on
/// seeing the old pages.
std::optional<std::vector<Overlay>> plan_overlays(base::Job& job, const std::vector<base::FileCard>& cards) {
    const framework::Transport* const provider = job.heap().provider();
    if (provider != nullptr && provider->declares(TENON_TRANSPORT_CROSSES_NODES)) return std::nullopt;
    std::vector<Overlay> overlays;
    for (const int rank : provider == nullptr ? std::vector{job.place().rank} : job.place().local_ranks) {
        const base::FileCard& card = cards[static_cast<std::size_t>(rank)];
        overlays.push_back(
            {job.memory().mapped(rank), rank == job.place().rank
                                            ? utils::FileDescriptor(::fcntl(card.descriptor, F_DUPFD_CLOEXEC, 0))
                                            : card.open()});
        if (overlays.back().heap == nullptr || !overlays.back().file) return std::nullopt;
    }
    return overlays;
}

void lay_over(std::byte* place, std::size_t size, int file) {
    if (::mmap(place, size, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_FIXED, file, 0) == MAP_FAILED)
        throw Error("cannot map a file into symmetric memory: " + utils::errno_text());
    ::madvise(place, size, MADV_DONTFORK);
    ::madvise(place, size, MADV_DONTDUMP);
}

}  // namespace

std::span<std::byte> Annex::heap(const Team& world) { return world.state().job().heap().bytes(); }

const std::atomic<std::byte*>* Annex::heaps(const Team& world) { return world.state().heaps(); }

std::byte* Annex::map(const Team& world, int rank) {
    return world.state().job().memory().mapped(world.state().reach(rank));
}

Region Annex::allocate(const Team& world, std::size_t size, std::size_t alignment) {
    return world.allocate_region(size, ElementType::of<std::byte>(), alignment);
}

std::optional<Region> Annex::adopt(const Team& world, int file, std::size_t size) {
    base::TeamState& team = world.state();
    const auto overlays = plan_overlays(team.job(), world.allgather(base::FileCard::of(file)));
    if (world.allreduce(overlays ? 1 : 0, min) == 0) return std::nullopt;

    const base::Block block = base::reserve_block(team, size);
    for (const Overlay& overlay : *overlays) lay_over(overlay.heap + block.offset, size, overlay.file.get());
    world.barrier();
    return base::region_of(world.hold(), block, size);
}

Team Annex::form_team(const Team& world, std::vector<int> ranks,
                      const std::function<std::uint64_t(std::uint64_t)>& share_first) {
    base::Job& job = world.state().job();
    job.engine().require_may_block("team_of");
    const std::set distinct(ranks.begin(), ranks.end());
    if (distinct.size() != ranks.size() || *distinct.begin() < 0 || *distinct.rbegin() >= world.size())
        throw UsageError("the processes of the gathering are not all ranks of one Runtime");
    const std::uint64_t id = share_first(job.switchboard().draw_id());
    auto hold = std::make_shared<base::TeamHold>(job.shared_from_this(),
                                                 base::TeamState::open(job, {job.place().rank, std::move(ranks)}, id));
    share_first(0);
    hold->team().choose_components();
    return Team(std::move(hold));
}

void Annex::end_job(const Team& world, int status) noexcept { world.state().job().end(status); }

}  // namespace tenon::detail
