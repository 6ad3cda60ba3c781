#pragma once

#include "base/team/pacer_compressor.hpp"
#include "base/team/team_state.hpp"
#include "utils/polled_coroutine.hpp"
#include "utils/scratch.hpp"

namespace tenon::base {

/// Runs a team's chunks, one at a time, as collectives on a channel of its own.
///
/// A chunk that must be reproducible or compressed goes by owners: an alltoall brings each rank its share of every
/// rank's data, it combines those in the order of the ranks, and an allgather spreads the results.
class ChunkExecutor {
public:
    /// Throws SettingError.
    static void check_settings(const params::Registry& parameters);

    ChunkExecutor(std::shared_ptr<TeamState> dup, TaskPool& tasks);

    /// `chunk` must stay until the routine has ended. If the program's operation throws on any rank, the tensor gets an
    /// error on all, and its other chunks are skipped. After any other error, all later chunks end with it too.
    utils::PolledCoroutine move(const Chunk& chunk);

    /// Whether a chunk has failed on all ranks alike. Any other exception is this rank's alone.
    [[nodiscard]] bool has_broken_down() const { return breakdown_ != nullptr; }

    /// Stops all use of the chunks' memory.
    void fail(const std::exception_ptr& error) noexcept { dup_->coll_queue().fail(error); }

private:
    utils::PolledCoroutine move_with_program_code(const Chunk& chunk);

    /// `request` has the chunk's operation and types.
    utils::PolledCoroutine move_uncompressed(const Chunk& chunk, const detail::Request& request);
    utils::PolledCoroutine move_as_it_is(const Chunk& chunk, const detail::Request& request);
    utils::PolledCoroutine move_in_rank_order(const Chunk& chunk, const detail::Request& request);
    utils::PolledCoroutine move_compressed(const Chunk& chunk);

    /// The request's operation, in place on `data`.
    utils::PolledCoroutine run_on(std::span<std::byte> data, detail::Request request);

    /// These two leave every rank's share of `shares` in `parts`, and spread this rank's share of `shares`.
    utils::PolledCoroutine exchange(std::span<std::byte> shares, std::span<std::byte> parts);
    utils::PolledCoroutine spread(std::span<std::byte> shares);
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
    std::exception_ptr breakdown_;
};

}  // namespace tenon::base
