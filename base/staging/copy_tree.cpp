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

/// Two chunks travel at a time, on twin teams, so that one fills the links while the other drains from them. Meanwhile
/// the root reads the next and the others write the earlier ones, on threads. A rank whose files have failed goes on
/// with the collectives until the next check.
class BcastPipeline {
public:
    BcastPipeline(const StagingGroup& group, const CopyOrder& order, const Manifest& manifest, TreeWriter* writer)
        : group_(group), team_(group.team()), order_(order), manifest_(manifest), writer_(writer) {}
    BcastPipeline(const BcastPipeline&) = delete;
    BcastPipeline& operator=(const BcastPipeline&) = delete;

    // After an error, threads may still work on the buffers.
    ~BcastPipeline() {
        for (const Stage& stage : stages_) {
            if (stage.filing.valid()) stage.filing.wait();
        }
    }

    void run() {
        std::vector<std::uint8_t> is_lacking((manifest_.bytes() + chunk_size - 1) / chunk_size);
        for (std::size_t chunk = 0; writer_ != nullptr && chunk < is_lacking.size(); ++chunk)
            is_lacking[chunk] = writer_->may_have(chunk * chunk_size, size_of(chunk)) ? 0 : 1;
        team_.allreduce(is_lacking, max);

        const std::size_t chunks = is_lacking.size();
        const std::array lanes = {team_, chunks > 2 ? team_.split(0) : team_};
        if (chunks != 0) make_room_for(0);
        for (std::size_t chunk = 0; chunk < chunks; ++chunk) {
            Stage& stage = stage_of(chunk);
            settle(stage.filing);
            if (chunk + 1 < chunks) make_room_for(chunk + 1);
            stage.is_needed = is_lacking[chunk] != 0 || differs_anywhere(chunk);
            if (stage.is_needed) stage.travel = lanes.at(chunk % 2).broadcast_async(stage.bytes, order_.root);
            if (chunk != 0) land(chunk - 1);
            if ((chunk + 1) % chunks_between_checks == 0) {
                if (stage.is_needed) stage.travel.wait();  // an error must not free a buffer that travels
                check();
            }
        }
        if (chunks != 0) land(chunks - 1);
        for (Stage& stage : stages_) settle(stage.filing);
        check();
    }

private:
    struct Stage {
        utils::Scratch space;
        std::span<std::byte> bytes;
        bool is_needed = false;
        Future<void> travel;
        std::shared_future<void> filing;  // its reading or writing
    };

    [[nodiscard]] bool is_root() const { return team_.rank() == order_.root; }
    [[nodiscard]] std::size_t size_of(std::size_t chunk) const {
        return std::min(chunk_size, manifest_.bytes() - chunk * chunk_size);
    }
    Stage& stage_of(std::size_t chunk) { return stages_.at(chunk % stages_.size()); }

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

    void settle(std::shared_future<void>& work) {
        if (work.valid()) attempt([&] { std::exchange(work, {}).get(); });
    }

    void check() const {
        group_.together([this] {
            if (error_) std::rethrow_exception(error_);
        });
    }

    void make_room_for(std::size_t chunk) {
        Stage& stage = stage_of(chunk);
        settle(stage.filing);
        stage.bytes = stage.space.take(size_of(chunk));
        if (is_root())
            start(stage.filing, [this, chunk, bytes = stage.bytes] { manifest_.read(chunk * chunk_size, bytes); });
    }

    bool differs_anywhere(std::size_t chunk) {
        Digest right = is_root() ? Hasher().add(stage_of(chunk).bytes).digest() : Digest();
        Digest own;
        if (writer_ != nullptr) attempt([&] { own = writer_->digest_of(chunk * chunk_size, size_of(chunk)); });
        team_.broadcast(right, order_.root);
        return team_.allreduce(writer_ != nullptr && own != right ? 1 : 0, max) != 0;
    }

    void land(std::size_t chunk) {
        Stage& stage = stage_of(chunk);
        if (stage.is_needed) stage.travel.get();
        if (order_.on_progress) order_.on_progress(chunk * chunk_size + size_of(chunk), manifest_.bytes());
        if (writer_ == nullptr) return;
        auto write = [this, &stage, offset = chunk * chunk_size,
                      earlier = chunk == 0 ? std::shared_future<void>() : stage_of(chunk - 1).filing]() mutable {
            if (earlier.valid()) std::exchange(earlier, {}).get();
            stage.is_needed ? writer_->take(offset, stage.bytes) : writer_->keep(offset, stage.bytes.size());
        };
        start(stage.filing, std::move(write));
    }

    const StagingGroup& group_;
    const Team& team_;
    const CopyOrder& order_;
    const Manifest& manifest_;
    TreeWriter* writer_;
    std::exception_ptr error_;
    std::array<Stage, 6> stages_;
};

}  // namespace

CopyOutcome copy_tree(const StagingGroup& group, const CopyOrder& order) {
    const bool is_root = group.rank() == order.root;
    Manifest manifest;
    group.together([&] {
        if (is_root) manifest = Manifest::of(order.source);
    });
    const std::string packed = group.share(manifest.pack(), order.root);

    std::optional<TreeWriter> writer;
    group.together([&] {
        if (!is_root) manifest = Manifest::unpack(packed);
        if (!order.directory.empty()) writer.emplace(manifest, order.directory);
    });
    BcastPipeline(group, order, manifest, writer ? &*writer : nullptr).run();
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
