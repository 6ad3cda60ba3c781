#include "base/stage/copy_tree.hpp"

#include "base/stage/tree_writer.hpp"
#include "utils/quiet_thread.hpp"
#include "utils/work_space.hpp"

#include <algorithm>
#include <array>
#include <future>

namespace tenon::base {
namespace {

constexpr std::uint64_t chunk_size = std::uint64_t{4} << 20;
constexpr std::size_t chunks_between_checks = 32;

/// While one chunk travels, the root reads the next and the others write the last, each on a thread. A rank whose files
/// have failed goes on with the collectives until the next check.
class Relay {
public:
    Relay(const Party& party, const CopyOrder& order, const Manifest& manifest, TreeWriter* writer)
        : party_(party), team_(party.team()), order_(order), manifest_(manifest), writer_(writer) {}

    void run() {
        std::vector<std::uint8_t> is_lacking((manifest_.bytes() + chunk_size - 1) / chunk_size);
        for (std::size_t chunk = 0; writer_ != nullptr && chunk < is_lacking.size(); ++chunk)
            is_lacking[chunk] = writer_->may_have(chunk * chunk_size, size_of(chunk)) ? 0 : 1;
        team_.allreduce(is_lacking, max);

        for (std::size_t chunk = 0; chunk < is_lacking.size(); ++chunk) {
            if (chunk == 0) start_reading(0);
            settle(reading_);
            if (chunk + 1 < is_lacking.size()) start_reading(chunk + 1);
            pass_on(chunk, is_lacking[chunk] != 0 || differs_anywhere(chunk));
            if (order_.on_progress) order_.on_progress(chunk * chunk_size + size_of(chunk), manifest_.bytes());
            if ((chunk + 1) % chunks_between_checks == 0) check();
        }
        settle(writing_);
        check();
    }

private:
    [[nodiscard]] bool is_root() const { return team_.rank() == order_.root; }
    [[nodiscard]] std::size_t size_of(std::size_t chunk) const {
        return std::min(chunk_size, manifest_.bytes() - chunk * chunk_size);
    }
    std::span<std::byte> buffer_of(std::size_t chunk) {
        return buffers_.at(chunk % buffers_.size()).take(size_of(chunk));
    }

    void attempt(const std::function<void()>& step) {
        try {
            step();
        } catch (const std::exception&) {
            if (!error_) error_ = std::current_exception();
        }
    }

    void start(std::future<void>& work, std::function<void()> step) {
        const utils::SignalsBlocked blocked;
        if (!error_) attempt([&] { work = std::async(std::launch::async, std::move(step)); });
    }

    void settle(std::future<void>& work) {
        if (work.valid()) attempt([&] { work.get(); });
    }

    void check() const {
        party_.together([this] {
            if (error_) std::rethrow_exception(error_);
        });
    }

    void start_reading(std::size_t chunk) {
        if (is_root())
            start(reading_, [this, chunk, buffer = buffer_of(chunk)] { manifest_.read(chunk * chunk_size, buffer); });
    }

    bool differs_anywhere(std::size_t chunk) {
        Digest right = is_root() ? Hasher().add(buffer_of(chunk)).digest() : Digest();
        Digest own;
        if (writer_ != nullptr) attempt([&] { own = writer_->digest_of(chunk * chunk_size, size_of(chunk)); });
        team_.broadcast(right, order_.root);
        return team_.allreduce(writer_ != nullptr && own != right ? 1 : 0, max) != 0;
    }

    void pass_on(std::size_t chunk, bool is_needed) {
        const std::span<std::byte> buffer = buffer_of(chunk);
        if (is_needed) team_.broadcast(buffer, order_.root);
        settle(writing_);
        if (writer_ == nullptr) return;
        start(writing_, [this, buffer, is_needed, offset = chunk * chunk_size] {
            is_needed ? writer_->take(offset, buffer) : writer_->keep(offset, buffer.size());
        });
    }

    const Party& party_;
    const Team& team_;
    const CopyOrder& order_;
    const Manifest& manifest_;
    TreeWriter* writer_;
    std::exception_ptr error_;
    std::array<utils::WorkSpace, 3> buffers_;
    std::future<void> reading_;  // their destructors wait
    std::future<void> writing_;
};

}  // namespace

CopyOutcome copy_tree(const Party& party, const CopyOrder& order) {
    const bool is_root = party.rank() == order.root;
    Manifest manifest;
    party.together([&] {
        if (is_root) manifest = Manifest::of(order.source);
    });
    const std::string packed = party.share(manifest.pack(), order.root);

    std::optional<TreeWriter> writer;
    party.together([&] {
        if (!is_root) manifest = Manifest::unpack(packed);
        if (!order.directory.empty()) writer.emplace(manifest, order.directory);
    });
    Relay(party, order, manifest, writer ? &*writer : nullptr).run();
    party.together([&] {
        if (writer) writer->finish();
    });

    const auto files =
        std::ranges::count_if(manifest.items(), [](const Manifest::Item& item) { return !S_ISDIR(item.mode); });
    CopyOutcome outcome{static_cast<std::size_t>(files), manifest.bytes(), 0};
    party.together([&] {
        if (writer) outcome.written = writer->commit();
        writer.reset();
    });
    return outcome;
}

}  // namespace tenon::base
