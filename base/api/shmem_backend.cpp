#include "base/api/shmem_backend.hpp"

#include "base/api/allocation.hpp"
#include "base/api/team_hold.hpp"
#include "base/node/fd_handle.hpp"
#include "utils/errno_text.hpp"
#include "utils/shared_access.hpp"

#include <tenon/error.hpp>

#include <fmt/core.h>

#include <set>

namespace tenon::detail {
namespace {

// A rank's file, and the mapping of that rank's heap into which the file will be mapped.
struct Overlay {
    std::byte* heap;
    utils::FileDescriptor file;
};

/// Returns one Overlay for each heap of this node that this rank maps. Returns nothing if a heap or a file is
/// inaccessible, or if the heap comes from a transport whose accesses would still go to the old pages.
std::optional<std::vector<Overlay>> plan_overlays(const base::Heap& heap, base::RemoteMemory& memory,
                                                  const base::JobMap& job_map,
                                                  const Symmetric<base::FdHandle>& handles) {
    const framework::Transport* const provider = heap.provider();
    if (provider != nullptr && provider->declares(TENON_TRANSPORT_CROSSES_NODES)) return std::nullopt;
    std::vector<Overlay> overlays;
    for (const int rank : provider == nullptr ? std::vector{job_map.rank} : job_map.local_ranks) {
        if (memory.mapped(rank) == nullptr) return std::nullopt;
        const base::FdHandle handle = handles.get(rank, 0);
        overlays.push_back({memory.mapped(rank),
                            rank == job_map.rank ? utils::FileDescriptor(::fcntl(handle.descriptor, F_DUPFD_CLOEXEC, 0))
                                                 : handle.open()});
        if (!overlays.back().file) return std::nullopt;
    }
    return overlays;
}

void map_over(std::byte* address, std::size_t size, int file) {
    if (::mmap(address, size, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_FIXED, file, 0) == MAP_FAILED)
        throw Error("cannot map a file into symmetric memory: " + utils::errno_text());
    ::madvise(address, size, MADV_DONTFORK);
    ::madvise(address, size, MADV_DONTDUMP);
}

}  // namespace

std::span<std::byte> ShmemBackend::heap(const Team& world) { return world.hold()->job().heap().bytes(); }

const std::atomic<std::byte*>* ShmemBackend::heaps(const Team& world) { return world.state().heaps(); }

std::byte* ShmemBackend::map(const Team& world, int rank) {
    return world.state().memory().mapped(world.state().reach(rank));
}

void ShmemBackend::flush(const Team& world, RmaContext context) {
    base::TeamState& team = world.state();
    team.mailbox_table().flush_batches();
    team.memory().flush_transports(context);
    utils::drain_stores();
}

void ShmemBackend::flush(const Team& world, RmaContext context, int rank) {
    base::TeamState& team = world.state();
    team.mailbox_table().flush_batches();
    team.memory().flush_transport_of(rank, context);
    utils::drain_stores();
}

void ShmemBackend::fence(const Team& world, RmaContext context) {
    world.state().memory().fence(context);
    utils::drain_stores();
}

bool ShmemBackend::polls_in_own_reads(const Team& world) {
    return world.state().memory().polls_in_reads_of(world.rank());
}

void ShmemBackend::note_own_read(const Team& world, const void* address, std::size_t size) {
    world.state().memory().note_own_read(address, size);
}

Region ShmemBackend::allocate(const Team& world, std::size_t size, std::size_t alignment) {
    return world.allocate_region(size, ElementType::of<std::byte>(), alignment);
}

void ShmemBackend::copy(const Team& world, std::byte* target, std::span<const std::byte> source) {
    base::Heap& heap = world.hold()->job().heap();
    const auto offset_of = [&](const std::byte* address) {
        return static_cast<std::size_t>(address - heap.bytes().data());
    };
    heap.copy(offset_of(target), {offset_of(source.data()), source.size()});
}

std::optional<Region> ShmemBackend::adopt(const Team& world, int file, std::size_t size) {
    base::TeamState& team = world.state();
    // Only a node's ranks need each other's handles, and they read them from the heaps that they map.
    const auto handles = world.allocate<base::FdHandle>(1);
    handles.local().front() = base::FdHandle::of(file);
    world.barrier();
    const auto overlays = plan_overlays(world.hold()->job().heap(), team.memory(), team.job_map(), handles);
    if (world.allreduce(overlays ? 1 : 0, min) == 0) return std::nullopt;

    const base::Block block = team.allocator().reserve(team, size);
    for (const Overlay& overlay : *overlays) map_over(overlay.heap + block.offset, size, overlay.file.get());
    world.barrier();
    return base::region_of(world.hold(), block, size);
}

Team ShmemBackend::form_team(const Team& world, std::vector<int> ranks,
                             const std::function<std::uint64_t(std::uint64_t)>& share_first) {
    base::Job& job = world.hold()->job();
    job.engine().require_may_block("team_of");
    const std::set distinct(ranks.begin(), ranks.end());
    if (distinct.size() != ranks.size() || *distinct.begin() < 0 || *distinct.rbegin() >= world.size())
        throw UsageError("the processes of the gathering are not all ranks of one Runtime");
    const std::uint64_t id = share_first(job.team_dispatcher().draw_id());
    std::shared_ptr<base::TeamHold> hold = world.hold()->open_sibling(std::move(ranks), id);
    // This barrier lets every member open the team before any member sends on it.
    share_first(0);
    hold->team().choose_components();
    return Team(std::move(hold));
}

void ShmemBackend::end_job(const Team& world, int status) noexcept { world.hold()->job().end(status); }

}  // namespace tenon::detail
