#include "base/staging/copy_tree.hpp"

#include "base/staging/tree_writer.hpp"
#include "utils/quiet_thread.hpp"
#include "utils/scratch.hpp"

#include <algorithm>
#include <array>
#include <future>

namespace tenon::base {
namespace {

constexpr std::uint64_t chunk_size = std::uint64_t{4} << 20;
constexpr std::size_t chunks_between_checks = 32;

/// Broadcasts the manifest's byte stream chunk by chunk. Two broadcasts are in flight at a time, on the team and a
/// duplicate of it, so that one starts while the other finishes. Meanwhile, background threads read the next chunk on
/// the root and write earlier chunks on the receivers. After a file error, a rank keeps taking part in the collectives
/// until the next `check`, where all ranks throw.
class BcastPipeline {
public:
    BcastPipeline(const StagingGroup& group, const CopyRequest& request, const Manifest& manifest, TreeWriter* writer)
        : group_(group), team_(group.team()), request_(request), manifest_(manifest), writer_(writer) {}
    BcastPipeline(const BcastPipeline&) = delete;
    BcastPipeline& operator=(const BcastPipeline&) = delete;

    // After an error, background threads may still be using the buffers.
    ~BcastPipeline() {
        for (const Slot& slot : slots_) {
            if (slot.file_io.valid()) slot.file_io.wait();
        }
    }

    void run() {
        std::vector<std::uint8_t> is_lacking((manifest_.bytes() + chunk_size - 1) / chunk_size);
        for (std::size_t chunk = 0; writer_ != nullptr && chunk < is_lacking.size(); ++chunk)
            is_lacking[chunk] = writer_->may_have(chunk * chunk_size, size_of(chunk)) ? 0 : 1;
        team_.allreduce(is_lacking, max);

        const std::size_t chunks = is_lacking.size();
        const std::array teams = {team_, chunks > 2 ? team_.split(0) : team_};
        if (chunks != 0) prepare_chunk(0);
        for (std::size_t chunk = 0; chunk < chunks; ++chunk) {
            Slot& slot = slot_of(chunk);
            join(slot.file_io);
            if (chunk + 1 < chunks) prepare_chunk(chunk + 1);
            slot.is_needed = is_lacking[chunk] != 0 || differs_anywhere(chunk);
            if (slot.is_needed) slot.broadcast = teams.at(chunk % 2).broadcast_async(slot.bytes, request_.root);
            if (chunk != 0) finish_chunk(chunk - 1);
            if ((chunk + 1) % chunks_between_checks == 0) {
                if (slot.is_needed) slot.broadcast.wait();  // an error must not free a buffer that is in flight
                check();
            }
        }
        if (chunks != 0) finish_chunk(chunks - 1);
        for (Slot& slot : slots_) join(slot.file_io);
        check();
    }

private:
    // The buffer and the pending operations of one chunk. The slots are reused in rotation.
    struct Slot {
        utils::Scratch space;
        std::span<std::byte> bytes;
        bool is_needed = false;
        Future<void> broadcast;
        std::shared_future<void> file_io;  // the background read or write of the chunk
    };

    [[nodiscard]] bool is_root() const { return team_.rank() == request_.root; }
    [[nodiscard]] std::size_t size_of(std::size_t chunk) const {
        return std::min(chunk_size, manifest_.bytes() - chunk * chunk_size);
    }
    Slot& slot_of(std::size_t chunk) { return slots_.at(chunk % slots_.size()); }

    void attempt(const std::function<void()>& step) {
        try {
            step();
        } catch (const std::exception&) {
            if (!error_) error_ = std::current_exception();
        }
    }

    void start(std::shared_future<void>& work, std::function<void()> step) {
        const utils::SignalsBlocked blocked;
        if (!error_) attempt([&] { work = std::async(std::launch::async, std::move(step)); });
    }

    void join(std::shared_future<void>& work) {
        if (work.valid()) attempt([&] { std::exchange(work, {}).get(); });
    }

    void check() const {
        group_.together([this] {
            if (error_) std::rethrow_exception(error_);
        });
    }

    void prepare_chunk(std::size_t chunk) {
        Slot& slot = slot_of(chunk);
        join(slot.file_io);
        slot.bytes = slot.space.take(size_of(chunk));
        if (is_root())
            start(slot.file_io, [this, chunk, bytes = slot.bytes] { manifest_.read(chunk * chunk_size, bytes); });
    }

    bool differs_anywhere(std::size_t chunk) {
        Digest right = is_root() ? Hasher().add(slot_of(chunk).bytes).digest() : Digest();
        Digest own;
        if (writer_ != nullptr) attempt([&] { own = writer_->digest_of(chunk * chunk_size, size_of(chunk)); });
        team_.broadcast(right, request_.root);
        return team_.allreduce(writer_ != nullptr && own != right ? 1 : 0, max) != 0;
    }

    // Waits for the chunk's broadcast, and starts to write the chunk. Each write first waits for the previous one,
    // since the TreeWriter needs the stream in order.
    void finish_chunk(std::size_t chunk) {
        Slot& slot = slot_of(chunk);
        if (slot.is_needed) slot.broadcast.get();
        if (request_.on_progress) request_.on_progress(chunk * chunk_size + size_of(chunk), manifest_.bytes());
        if (writer_ == nullptr) return;
        auto write = [this, &slot, offset = chunk * chunk_size,
                      earlier = chunk == 0 ? std::shared_future<void>() : slot_of(chunk - 1).file_io]() mutable {
            if (earlier.valid()) std::exchange(earlier, {}).get();
            slot.is_needed ? writer_->take(offset, slot.bytes) : writer_->keep(offset, slot.bytes.size());
        };
        start(slot.file_io, std::move(write));
    }

    const StagingGroup& group_;
    const Team& team_;
    const CopyRequest& request_;
    const Manifest& manifest_;
    TreeWriter* writer_;
    std::exception_ptr error_;
    std::array<Slot, 6> slots_;
};

}  // namespace

CopyOutcome copy_tree(const StagingGroup& group, const CopyRequest& request) {
    const bool is_root = group.rank() == request.root;
    Manifest manifest;
    group.together([&] {
        if (is_root) manifest = Manifest::of(request.source);
    });
    const std::string packed = group.share(manifest.pack(), request.root);

    std::optional<TreeWriter> writer;
    group.together([&] {
        if (!is_root) manifest = Manifest::unpack(packed);
        if (!request.directory.empty()) writer.emplace(manifest, request.directory);
    });
    BcastPipeline(group, request, manifest, writer ? &*writer : nullptr).run();
    group.together([&] {
        if (writer) writer->finish();
    });

    const auto files =
        std::ranges::count_if(manifest.items(), [](const Manifest::Item& item) { return !S_ISDIR(item.mode); });
    CopyOutcome outcome{static_cast<std::size_t>(files), manifest.bytes(), 0};
    group.together([&] {
        if (writer) outcome.written = writer->commit();
        writer.reset();
    });
    return outcome;
}

}  // namespace tenon::base
