#include "tools/check/transport/batch.hpp"

#include <array>

namespace tenon::check::bare {
namespace {

constexpr std::array kind_names = {"a put", "a get", "an atomic exchange", "a store to the mapping",
                                   "a load from the mapping"};

/// Bytes and the guards around them, as far as those lie inside `memory`.
struct Slot {
    Slot(std::span<std::byte> memory, std::size_t offset, std::size_t size)
        : before(memory.first(offset).last(std::min(offset, guard_size))),
          bytes(memory.subspan(offset, size)),
          after(memory.subspan(offset + size, std::min(memory.size() - offset - size, guard_size))) {}

    void fill(const Pattern& pattern) const {
        guard.fill(before);
        pattern.fill(bytes);
        guard.fill(after);
    }

    [[nodiscard]] std::string difference(const Pattern& pattern) const {
        if (std::string found = pattern.difference(bytes); !found.empty()) return found;
        if (!guard.difference(before).empty()) return "the bytes before it have changed";
        return guard.difference(after).empty() ? "" : "the bytes after it have changed";
    }

    std::span<std::byte> before;
    std::span<std::byte> bytes;
    std::span<std::byte> after;
};

class BatchRun {
public:
    BatchRun(const Batch& batch, const Window& window, std::span<std::byte> local, const char* local_kind)
        : batch_(batch), window_(window), transport_(window.transport), local_(local), local_kind_(local_kind) {}

    void run() {
        for (const Transfer& one : batch_.transfers) {
            if (is_target_of(one)) remote_slot(one).fill(remote_before(one, transport_.rank_at(-one.distance)));
            if (is_origin(transport_.rank)) local_slot(one).fill(writes(one) ? data_of(one, transport_.rank) : guard);
        }
        transport_.barrier_without_polling();
        if (batch_.protects_buffer) ::mprotect(local_.data(), local_.size(), PROT_READ);
        const std::vector<std::string> outcomes =
            transport_.barrier_and_exchange(is_origin(transport_.rank) ? make_transfers() : "");
        if (batch_.protects_buffer) ::mprotect(local_.data(), local_.size(), PROT_READ | PROT_WRITE);

        for (std::size_t index = 0; const Transfer& one : batch_.transfers) {
            const auto is_done_by = [&](int origin) {
                return outcomes[static_cast<std::size_t>(origin)][index] == 'y';
            };
            if (const int origin = transport_.rank_at(-one.distance); is_target_of(one) && is_done_by(origin)) {
                expect(one, origin, "the target's memory is wrong after a flush",
                       remote_slot(one).difference(data_of(one, origin)));
            }
            if (is_origin(transport_.rank) && is_done_by(transport_.rank) && !batch_.protects_buffer) {
                expect(one, transport_.rank, "the local buffer was written after the completion, or beyond its ends",
                       local_slot(one).difference(guard));
            }
            ++index;
        }
    }

private:
    static bool writes(const Transfer& one) { return one.kind != Transfer::get && one.kind != Transfer::load; }
    [[nodiscard]] bool is_origin(int rank) const { return rank == 0 || !batch_.has_one_origin; }
    [[nodiscard]] bool is_target_of(const Transfer& one) const { return is_origin(transport_.rank_at(-one.distance)); }
    [[nodiscard]] Slot local_slot(const Transfer& one) const { return {local_, one.local_offset, one.size}; }
    [[nodiscard]] Slot remote_slot(const Transfer& one) const { return {window_.memory, one.remote_offset, one.size}; }

    [[nodiscard]] Pattern data_of(const Transfer& one, int origin) const {
        return one.data.value_or(Pattern::random(serial_, one.remote_offset, static_cast<std::uint64_t>(origin)));
    }
    [[nodiscard]] Pattern remote_before(const Transfer& one, int origin) const {
        return writes(one) ? Pattern::constant(0x3c) : data_of(one, origin);
    }

    [[nodiscard]] std::string describe(const Transfer& one, int origin) const {
        const Window::Range& region = window_.ranges()[one.region];
        return fmt::format(
            "{} of {} bytes by rank {}, at offset {} of rank {}'s region {} (which begins at byte {} of {} memory), "
            "with "
            "the local buffer at byte {} of a page in {}",
            kind_names.at(one.kind), one.size, origin, one.remote_offset - region.offset,
            (origin + one.distance + transport_.size) % transport_.size, one.region, region.offset,
            name_of(window_.kind),
            (reinterpret_cast<std::uintptr_t>(local_.data()) + one.local_offset) % utils::page_size(), local_kind_);
    }

    void expect(const Transfer& one, int origin, const char* fault, const std::string& difference) const {
        if (difference.empty()) return;
        transport_.trying(describe(one, origin));
        transport_.fail(fmt::format("{}: {}", fault, difference));
    }

    // The local buffer is overwritten as soon as the transport has given it back.
    void on_success(const Transfer& one) const {
        const std::span<std::byte> bytes = local_slot(one).bytes;
        const Pattern expected =
            one.kind == Transfer::exchange ? remote_before(one, transport_.rank) : data_of(one, transport_.rank);
        expect(one, transport_.rank,
               one.kind == Transfer::put ? "the source has changed" : "the fetched data was wrong at the completion",
               expected.difference(bytes));
        if (!batch_.protects_buffer) guard.fill(bytes);
    }

    [[nodiscard]] Operation operation_for(const Transfer& one) const {
        const Window::Address at{transport_.rank_at(one.distance), one.remote_offset, one.region};
        const std::span<std::byte> bytes = local_slot(one).bytes;
        const auto then = [this, &one] { on_success(one); };
        if (one.kind == Transfer::put) return window_.put(at, bytes, then);
        if (one.kind == Transfer::get) return window_.get(at, bytes, then);
        if (one.kind == Transfer::exchange) {
            auto* const word = reinterpret_cast<std::uint64_t*>(bytes.data());
            const tenon_atomic atomic{TENON_ATOMIC_EXCHANGE, sizeof *word, std::exchange(*word, 0), 0, word};
            return window_.atomic(at, atomic, then);
        }
        const auto copy = [mapped = window_.mapped(at), bytes, stores = writes(one)](auto* /*done*/) {
            if (mapped == nullptr) return TENON_DECLINED;
            stores ? utils::copy_bytes(mapped, bytes) : utils::copy_bytes(bytes.data(), {mapped, bytes.size()});
            return TENON_OK;
        };
        return {transport_, "copy", copy, then};
    }

    /// Returns a letter for each transfer: 'y', or 'n' if the transport has declined it.
    [[nodiscard]] std::string make_transfers() {
        std::vector<Operation> operations;
        for (const Transfer& one : batch_.transfers) {
            if (!batch_.is_concurrent) transport_.trying(describe(one, transport_.rank));
            operations.push_back(operation_for(one));
            batch_.is_concurrent ? operations.back().start() : void(operations.back().finish());
        }
        std::string outcomes;
        for (std::size_t index = 0; const Transfer& one : batch_.transfers) {
            outcomes += operations[index++].finish() ? 'y' : 'n';
            if (outcomes.back() == 'n' && one.kind <= Transfer::get && one.distance != 0 &&
                !std::exchange(has_declined_, true))
                transport_.scope.not_covered("the puts and gets that it declines");
        }
        flush_of(transport_).finish();
        return outcomes;
    }

    const Batch& batch_;
    const Window& window_;
    BareTransport& transport_;
    const std::span<std::byte> local_;
    const char* const local_kind_;
    const std::uint64_t serial_ = transport_.next_serial();
    bool has_declined_ = false;
};

}  // namespace

Transfer& Batch::add(Transfer::Kind kind, std::size_t size, Skew skew, std::size_t boundary) {
    const std::size_t start = utils::round_up(extent + guard_size, boundary);
    extent = start + std::max(skew.local, skew.remote) + size;
    return transfers.emplace_back(Transfer{kind, size, start + skew.remote, start + skew.local});
}

void Batch::run(const Window& window, std::span<std::byte> local, const char* local_kind) const {
    BatchRun(*this, window, local, local_kind).run();
}

}  // namespace tenon::check::bare
