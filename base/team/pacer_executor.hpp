#pragma once

#include "base/team/pacer_compressor.hpp"
#include "base/team/team_state.hpp"
#include "utils/polled_coroutine.hpp"
#include "utils/scratch.hpp"

#include <cstdint>
#include <exception>
#include <memory>
#include <span>

namespace tenon::base {

/// Runs a pacer's chunks, one at a time, as collectives on the duplicate team. It is used under the Pacer's lock.
///
/// A plain chunk is one allreduce or broadcast. One that must be reproducible or compressed takes three steps:
///
///     1. An alltoall brings each rank its share of every rank's data.
///     2. The rank reduces its share, in rank order.
///     3. An allgather brings the results to all ranks.
class ChunkExecutor {
public:
    /// Throws SettingError if both pacer_reproducible and pacer_compression are on.
    static void check_settings(const params::Registry& parameters);

    ChunkExecutor(std::shared_ptr<TeamState> dup, TaskPool& tasks);

    /// Runs one chunk, which must stay valid until the coroutine has ended. If the program's operation throws on any
    /// rank, the tensor gets an error on all ranks, and its other chunks are skipped. After any other error, all later
    /// chunks end with that error too.
    utils::PolledCoroutine move(const Chunk& chunk);

    /// Whether a collective has failed, which it does on all ranks. Any other exception from `move` is this rank's
    /// alone.
    [[nodiscard]] bool has_fatal_error() const { return fatal_error_ != nullptr; }

    /// Stops all use of the chunks' memory.
    void fail(const std::exception_ptr& error) noexcept { dup_->coll_queue().fail(error); }

private:
    utils::PolledCoroutine move_with_program_code(const Chunk& chunk);

    /// `request` gives the chunk's operation and element type.
    utils::PolledCoroutine move_uncompressed(const Chunk& chunk, const detail::Request& request);
    utils::PolledCoroutine move_as_it_is(const Chunk& chunk, const detail::Request& request);
    utils::PolledCoroutine move_in_rank_order(const Chunk& chunk, const detail::Request& request);
    utils::PolledCoroutine move_compressed(const Chunk& chunk);

    /// Runs the request's operation in place on `data`.
    utils::PolledCoroutine run_on(std::span<std::byte> data, detail::Request request);

    /// The alltoall leaves every rank's version of this rank's share in `parts`. The allgather works in place.
    utils::PolledCoroutine alltoall_shares(std::span<std::byte> shares, std::span<std::byte> parts);
    utils::PolledCoroutine allgather_shares(std::span<std::byte> shares);
    utils::PolledCoroutine run(std::unique_ptr<Collective> work);

    void trace(const Chunk& chunk, std::int64_t begin, bool is_compressed);

    std::shared_ptr<TeamState> dup_;
    TaskPool& tasks_;
    std::size_t rank_;
    std::size_t ranks_;
    bool is_reproducible_;
    Compressor compressor_;
    utils::Scratch own_data_;
    utils::Scratch parts_;
    std::uint64_t chunks_ = 0;
    std::exception_ptr fatal_error_;
};

}  // namespace tenon::base
