// The cases for `atomic`.
#include "tools/check/cases/case.hpp"
#include "tools/check/transport/cases.hpp"
#include "tools/check/transport/pattern.hpp"
#include "tools/check/transport/window.hpp"
#include "utils/shared_access.hpp"
#include "utils/text.hpp"

#include <array>
#include <set>
#include <thread>

namespace tenon::check::bare {
namespace {

constexpr std::array operation_names = {"add", "bit_and", "bit_or", "bit_xor", "exchange", "compare_exchange"};

std::uint64_t mask_of(std::uint32_t width) { return width == 8 ? UINT64_MAX : UINT32_MAX; }

std::uint64_t load_word(const std::byte* word, std::uint32_t width) {
    utils::Bytes bytes(word, width);
    return width == 8 ? utils::take<std::uint64_t>(bytes) : utils::take<std::uint32_t>(bytes);
}

/// What the word holds after `atomic` has found `before` in it.
std::uint64_t result_of(const tenon_atomic& atomic, std::uint64_t before) {
    const std::array results = {before + atomic.operand, before & atomic.operand,
                                before | atomic.operand, before ^ atomic.operand,
                                atomic.operand,          before == atomic.expected ? atomic.operand : before};
    return results.at(atomic.operation) & mask_of(atomic.width);
}

/// One atomic on a word of its own, which lies in the middle of a cell of guard bytes.
struct AtomicTrial {
    static constexpr std::size_t cell_size = 32;

    [[nodiscard]] std::string describe() const {
        return fmt::format(
            "{} of {:#x} (`expected` {:#x}) on a word of {} bytes at offset {} that held {:#x}, {} `previous`",
            operation_names.at(atomic.operation), atomic.operand, atomic.expected, atomic.width, offset, before,
            fetches ? "with" : "without");
    }

    tenon_atomic atomic;
    std::uint64_t before;
    bool fetches;
    std::size_t offset;
};

std::vector<AtomicTrial> atomic_trials(bool is_quick) {
    constexpr std::array<std::uint64_t, 11> values = {0,
                                                      1,
                                                      0x7fffffff,
                                                      0x80000000,
                                                      UINT32_MAX,
                                                      0x100000000,
                                                      INT64_MAX,
                                                      0x8000000000000000,
                                                      UINT64_MAX,
                                                      0x0123456789abcdef,
                                                      0xfedc5a98c3d2f10e};
    std::vector<AtomicTrial> trials;
    const auto add = [&](tenon_atomic atomic, std::uint64_t before) {
        for (std::uint64_t* value : {&atomic.operand, &atomic.expected, &before}) *value &= mask_of(atomic.width);
        for (const bool fetches : {true, false}) {
            const std::size_t place = Pattern::random(trials.size()).word(0) % (16 / atomic.width) * atomic.width;
            trials.push_back({atomic, before, fetches, trials.size() * AtomicTrial::cell_size + 8 + place});
        }
    };
    for (std::size_t pair = 0; pair < values.size() * values.size(); pair += is_quick ? 17 : 1) {
        const std::uint64_t before = values.at(pair / values.size());
        const std::uint64_t operand = values.at(pair % values.size());
        for (const std::uint32_t width : {8U, 4U}) {
            for (std::uint32_t operation = 0; operation < operation_names.size(); ++operation)
                add({operation, width, operand, before, nullptr}, before);
            for (const std::uint32_t bit : {0U, 4 * width, 8 * width - 1})
                add({TENON_ATOMIC_COMPARE_EXCHANGE, width, operand, before ^ std::uint64_t{1} << bit, nullptr}, before);
        }
    }
    return trials;
}

/// Returns a letter for each trial: 'y', or 'n' if the transport has declined it.
std::string make_atomics(const Window& window, const std::vector<AtomicTrial>& trials) {
    BareTransport& transport = window.transport;
    std::string outcomes;
    for (const AtomicTrial& trial : trials) {
        transport.trying(trial.describe());
        std::array<std::uint64_t, 3> fetched = {guard.word(0), ~trial.before & mask_of(trial.atomic.width),
                                                guard.word(0)};
        tenon_atomic atomic = trial.atomic;
        if (trial.fetches) atomic.previous = &fetched[1];
        const auto verify = [&] {
            if (trial.fetches && fetched[1] != trial.before)
                transport.fail(fmt::format("`previous` was {:#x} at the completion", fetched[1]));
            if (fetched[0] != guard.word(0) || fetched[2] != guard.word(0))
                transport.fail("the bytes around `previous` have changed");
        };
        outcomes += window.atomic({transport.rank_at(1), trial.offset}, atomic, verify).finish() ? 'y' : 'n';
    }
    flush_of(transport).finish();
    return outcomes;
}

/// Returns whether the transport has carried out any.
bool apply_each_atomic(const Window& window, const std::vector<AtomicTrial>& trials) {
    BareTransport& transport = window.transport;
    guard.fill(window.memory);
    for (const AtomicTrial& trial : trials)
        utils::apply_atomic(&window.memory[trial.offset],
                            {TENON_ATOMIC_EXCHANGE, trial.atomic.width, trial.before, 0, nullptr});
    transport.barrier_without_polling();
    const std::vector<std::string> all = transport.barrier_and_exchange(make_atomics(window, trials));
    const std::string& outcomes = all[static_cast<std::size_t>(transport.rank_at(-1))];
    std::set<std::string> declined;
    for (std::size_t index = 0; const AtomicTrial& trial : trials) {
        const std::span<std::byte> word = window.memory.subspan(trial.offset, trial.atomic.width);
        const std::span<std::byte> cell = window.memory.subspan(index * AtomicTrial::cell_size, AtomicTrial::cell_size);
        const bool is_done = outcomes[index++] == 'y';
        const std::uint64_t expected = is_done ? result_of(trial.atomic, trial.before) : trial.before;
        const std::uint64_t found = load_word(word.data(), trial.atomic.width);
        guard.fill(word);
        if (!is_done)
            declined.insert(fmt::format("{} on {} bytes", operation_names.at(trial.atomic.operation), word.size()));
        if (found == expected && guard.difference(cell).empty()) continue;
        transport.trying(trial.describe());
        transport.fail(found == expected ? "the word's neighbours have changed"
                                         : fmt::format("the word became {:#x}, and not {:#x}{}", found, expected,
                                                       is_done ? "" : ", though the atomic was declined"));
    }
    if (!declined.empty()) {
        transport.scope.not_covered(
            fmt::format("the atomics on {} memory that it declines: {}", name_of(window.kind),
                        declined.size() == 2 * operation_names.size()
                            ? "all"
                            : utils::join(std::vector(declined.begin(), declined.end()), ", ")));
    }
    return all.front().find('y') != std::string::npos;
}

/// All other ranks apply one operation to a word of rank 0, while its CPU exchanges the word and counts in the next.
/// Each party adds up the changes that it has made. If no update is lost, their total is the word's last value.
class Contention {
public:
    Contention(const Window& window, std::uint32_t operation, std::uint32_t width, bool fetches)
        : window_(window), transport_(window.transport), operation_(operation), width_(width), fetches_(fetches) {}

    void run() {
        transport_.trying(fmt::format("{} on {} bytes of {} memory, {} `previous`, from all ranks and the owner's CPU",
                                      operation_names.at(operation_), width_, name_of(window_.kind),
                                      fetches_ ? "with" : "without"));
        std::ranges::fill(window_.memory.first(16), std::byte{0});
        transport_.barrier_without_polling();
        const std::chrono::microseconds duration(transport_.scope.by_depth(1000, 100'000, 1'000'000));
        end_ = std::chrono::steady_clock::now() + duration;
        std::uint64_t own = 0;
        std::jthread cpu;
        if (transport_.rank == 0) {
            // The transport may do its part on this rank's CPU or on an origin's.
            cpu = std::jthread([&] {
                own = update_by_cpu(end_ - duration / 2);
                move_to_other_cpus();
                own = sum_of(own, update_by_cpu(end_));
            });
        } else if (std::ranges::any_of(transport_.distances(), [&](int one) { return transport_.rank_at(one) == 0; })) {
            own = update_by_transport();
        }
        transport_.wait_until(nullptr, [&] { return std::chrono::steady_clock::now() > end_; });
        cpu = {};
        std::uint64_t total = 0;
        for (const std::string& change : transport_.barrier_and_exchange(std::to_string(own)))
            total = sum_of(total, std::stoull(change));
        if (transport_.rank == 0) verify(total);
        transport_.barrier_without_polling();
    }

private:
    void verify(std::uint64_t total) const {
        if (const std::uint64_t found = load_word(window_.memory.data(), width_); found != total)
            transport_.fail(
                fmt::format("an update was lost or made twice: the word ended at {:#x}, and not {:#x}", found, total));
        if (load_word(&window_.memory[width_], width_) != (rounds_ & mask_of(width_)))
            transport_.fail("an update that the CPU made to the neighbouring word was lost");
    }

    // The change of a bit_xor is known without `previous` only if changes are added up by exclusive or.
    [[nodiscard]] std::uint64_t sum_of(std::uint64_t first, std::uint64_t second) const {
        return (operation_ == TENON_ATOMIC_BIT_XOR ? first ^ second : first + second) & mask_of(width_);
    }
    [[nodiscard]] std::uint64_t change_by(const tenon_atomic& atomic, std::uint64_t before) const {
        return sum_of(result_of(atomic, before), operation_ == TENON_ATOMIC_BIT_XOR ? before : -before);
    }

    // Half of the CPU's values are 0, so that a compare_exchange often finds what it expects. It pauses
    // now and then, so that a busy machine runs it while the other parties run.
    std::uint64_t update_by_cpu(std::chrono::steady_clock::time_point end) {
        std::uint64_t total = 0;
        for (; rounds_ % 256 != 0 || std::chrono::steady_clock::now() < end; ++rounds_) {
            if (rounds_ % 4096 == 4095) std::this_thread::sleep_for(std::chrono::microseconds(1));
            std::uint64_t before = 0;
            const tenon_atomic atomic{TENON_ATOMIC_EXCHANGE, width_,
                                      rounds_ % 2 * draws_.word(rounds_) & mask_of(width_), 0, &before};
            utils::apply_atomic(window_.memory.data(), atomic);
            utils::apply_atomic(&window_.memory[width_], {TENON_ATOMIC_ADD, width_, 1, 0, nullptr});
            total = sum_of(total, change_by(atomic, before));
        }
        return total;
    }

    [[nodiscard]] std::uint64_t update_by_transport() const {
        constexpr std::size_t in_flight = 16;
        std::uint64_t total = 0;
        std::size_t draw = 0;
        do {
            std::array<tenon_atomic, in_flight> atomics{};
            std::array<std::uint64_t, in_flight> previous{};
            std::vector<Operation> operations;
            for (std::size_t index = 0; index < in_flight; ++index) {
                atomics.at(index) = {operation_, width_, draws_.word(draw++) & mask_of(width_), 0,
                                     fetches_ ? &previous.at(index) : nullptr};
                operations.emplace_back(window_.atomic({0, 0}, atomics.at(index))).start();
            }
            for (std::size_t index = 0; index < in_flight; ++index) {
                if (operations[index].finish())
                    total = sum_of(total, change_by(atomics.at(index), previous.at(index) & mask_of(width_)));
            }
        } while (std::chrono::steady_clock::now() < end_);
        flush_of(transport_).finish();
        return total;
    }

    const Window& window_;
    BareTransport& transport_;
    const std::uint32_t operation_;
    const std::uint32_t width_;
    const bool fetches_;
    const Pattern draws_ = Pattern::random(static_cast<std::uint64_t>(transport_.rank));
    std::chrono::steady_clock::time_point end_;
    std::uint64_t rounds_ = 0;  // of the CPU
};

/// Collective. Calls `use` with each window. That returns whether the transport has carried out any atomic there.
void for_each_atomic_window(BareTransport& transport, std::size_t size, const std::function<bool(Window&)>& use) {
    if (!transport->declares(TENON_TRANSPORT_COHERENT_ATOMICS))
        throw Skipped("it declares no coherent atomics, so the host sends them as messages");
    bool has_any = false;
    require_window(for_each_window(transport, size, [&](Window& window) { has_any |= use(window); }));
    if (!has_any) throw Skipped("it declines every atomic, so the host sends them as messages");
}

}  // namespace

void check_atomics(BareTransport& transport) {
    const std::vector<AtomicTrial> trials = atomic_trials(transport.is_quick());
    for_each_atomic_window(transport, trials.size() * AtomicTrial::cell_size,
                           [&](Window& window) { return apply_each_atomic(window, trials); });
}

void check_atomicity(BareTransport& transport) {
    for_each_atomic_window(transport, 16, [&](Window& window) {
        bool has_any = false;
        for (std::uint32_t turn = 0; turn < 2 * operation_names.size(); turn += transport.is_quick() ? 11U : 1U) {
            const std::uint32_t operation = turn / 2;
            const std::uint32_t width = turn % 2 == 0 ? 8 : 4;
            std::uint64_t previous = 0;
            const bool is_done = window.atomic({transport.rank_at(1), 0}, {operation, width, 0, 0, &previous}).finish();
            if (transport.barrier_and_exchange(is_done ? "y" : "").front().empty()) continue;
            has_any = true;
            Contention(window, operation, width, true).run();
            if (operation == TENON_ATOMIC_ADD || operation == TENON_ATOMIC_BIT_XOR)
                Contention(window, operation, width, false).run();
        }
        return has_any;
    });
}

}  // namespace tenon::check::bare
