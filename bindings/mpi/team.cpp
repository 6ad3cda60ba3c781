#include "bindings/mpi/team.hpp"

#include "bindings/mpi/agreement.hpp"
#include "utils/pages.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <new>
#include <optional>
#include <string_view>
#include <utility>

namespace tenon::guest {
namespace {

using Choice = detail::GuestTeam::Choice;

// A one-way call may run ahead if its blocks are no larger than the first, and its root's buffer no larger than the
// second.
constexpr std::size_t largest_eager_block = std::size_t{8} << 10;
constexpr std::size_t largest_eager_buffer = std::size_t{512} << 10;

// A call is *large* from this size of a block, or if it may need more scratch memory than that. If a rank has to stage
// such a call, the MPI takes it. It is then faster, since it copies in parts. And under a memory limit, the kernel
// would kill the rank instead of failing the allocation.
constexpr std::size_t smallest_large_block = std::size_t{256} << 10;
constexpr std::size_t largest_staging = std::size_t{16} << 20;

// A call counts once more towards `guard_interval` for each this many bytes of a block.
constexpr std::size_t guarded_bytes = std::size_t{64} << 10;

constexpr std::size_t scratch_alignment = 64;

Team::Outcome outcome_of(const Choice& choice) {
    constexpr std::array reasons = {Reason::absent, Reason::by_priority, Reason::by_list, Reason::by_rule,
                                    Reason::no_component};
    return {reasons[static_cast<std::size_t>(choice.taker)], choice.meter};
}

bool is_rooted_unequal(const Exchange& exchange) {
    return exchange.collective == Collective::gatherv || exchange.collective == Collective::scatterv;
}

/// The bytes of the pieces. If they are one range in the program's memory, the span is that range. Otherwise it has
/// only their size, and the second result is true.
std::pair<std::span<std::byte>, bool> bytes_of(std::span<const Piece> pieces) {
    std::uintptr_t start = 0;
    std::size_t size = 0;
    bool has_gaps = false;
    for (const Piece& piece : pieces) {
        if (piece.size() == 0) continue;
        if (size == 0) start = piece.address;
        has_gaps |= !piece.type.is_contiguous || piece.address != start + size;
        size += piece.size();
    }
    return {{reinterpret_cast<std::byte*>(start), size}, has_gaps};  // NOLINT(performance-no-int-to-ptr)
}

std::span<std::byte> take(utils::Scratch& scratch, std::size_t size) {
    try {
        return scratch.take(size);
    } catch (const std::bad_alloc&) {
        throw OutOfMemory(fmt::format("cannot allocate {} bytes of scratch memory", size));
    }
}

}  // namespace

Team::Team(detail::GuestTeam team, const Deps& deps)
    : team_(std::move(team)),
      deps_(deps),
      ranks_(static_cast<std::size_t>(team_.size())),
      arguments_(deps.datatypes, deps.probe, team_.rank(), team_.size()),
      reserved_size_(std::min(ranks_ * largest_eager_block, largest_eager_buffer) + largest_eager_block +
                     scratch_alignment),
      counts_(ranks_) {
    take(reserved_, reserved_size_);
}

Team::Outcome Team::barrier() {
    const Choice choice = team_.choose(framework::barrier_operation, 0, true);
    if (choice.taker == Choice::Taker::tenon) team_.barrier();
    return outcome_of(choice);
}

Team::Outcome Team::make_call(const CallCache::Key* key) {
    Exchange& exchange = arguments_.exchange();
    const Choice choice = choose(exchange);
    if (choice.taker != Choice::Taker::tenon) {
        if (choice.meter == nullptr) remember(key, exchange, outcome_of(choice).reason, 0);
        return outcome_of(choice);
    }
    if (exchange.longest_block >= smallest_large_block || scratch_size_for(exchange) > largest_staging) [[unlikely]] {
        if (is_staged_anywhere(exchange)) return {Reason::too_large_to_copy};
        key = nullptr;  // a repeat would skip that step
    }
    if (exchange.reducer != nullptr) team_.set_reduction(exchange.call, exchange.for_component, *exchange.reducer);
    if (exchange.conflict) [[unlikely]] {
        team_.refuse(exchange.call.name.text,
                     std::make_exception_ptr(UsageError(
                         fmt::format("in {}, rank {} sends itself {} bytes, and expects {}", exchange.call.name.text,
                                     rank(), exchange.conflict->sent, exchange.conflict->received))));
    }
    run(key, exchange, largest_blocks_[choice.side][exchange.for_component.operation]);
    return {Reason::absent};
}

std::size_t Team::metered_bytes() {
    const Exchange& exchange = arguments_.exchange();
    const bool has_one_block =
        exchange.collective == Collective::broadcast || exchange.collective == Collective::scatter;
    return has_one_block ? exchange.longest_block : bytes_of(exchange.input).first.size();
}

Choice Team::choose(const Exchange& exchange) {
    const framework::Operation operation = info_of(exchange.collective).operation;
    if (is_rooted_unequal(exchange)) [[unlikely]]
        return team_.choose_for_unequal(operation);
    const Choice choice = team_.choose(operation, exchange.selected_size, synchronises(exchange.collective));
    if (operation == exchange.for_component.operation || choice.taker != Choice::Taker::tenon) [[likely]]
        return choice;
    // The call runs as another operation, so that must be Tenon's too.
    return team_.choose(exchange.for_component.operation, exchange.for_component.size, false);
}

bool Team::may_run_ahead(const Exchange& exchange) const {
    if (!is_one_way(exchange.collective) || exchange.longest_block > largest_eager_block) return false;
    const bool has_blocks = exchange.collective == Collective::gather || exchange.collective == Collective::scatter;
    return !has_blocks || exchange.longest_block * ranks_ <= largest_eager_buffer;
}

// The most that any rank may need, to stage both buffers.
std::size_t Team::scratch_size_for(const Exchange& exchange) const {
    const framework::Operation operation = exchange.for_component.operation;
    const std::size_t blocks = (framework::has_blocks_in_input(operation) ? ranks_ : 1) +
                               (framework::has_blocks_in_output(operation) ? ranks_ : 1);
    return blocks * exchange.longest_block + scratch_alignment;
}

// Collective. Only a large call asks, so the extra step costs nothing to speak of.
[[gnu::noinline]] bool Team::is_staged_anywhere(const Exchange& exchange) {
    const Staging staging = plan_staging(exchange, deps_.gpu_watch.has_runtime(), false);
    return team_.is_true_anywhere(exchange.call, staging.packs || staging.unpacks);
}

// In an experiment, the selection may change from one call to the next.
void Team::remember(const CallCache::Key* key, const Exchange& exchange, Reason reason, std::int64_t guard_weight) {
    const auto is_predefined = [](std::span<const Piece> one) { return one.empty() || one.front().type.is_predefined; };
    if (key == nullptr || !is_predefined(exchange.input) || !is_predefined(exchange.output) || team_.is_in_experiment())
        return;
    cache_.entry_for(*key) = {*key, reason, guard_weight, exchange.call, exchange.for_component};
}

void Team::run(const CallCache::Key* key, Exchange& exchange, std::size_t& largest_so_far) {
    if (exchange.longest_block == 0) [[unlikely]]
        return run_refusable(exchange, false, false);
    std::int64_t guard_weight = 0;
    if (!may_run_ahead(exchange)) {
        guard_weight = 1 + static_cast<std::int64_t>(exchange.longest_block / guarded_bytes);
        until_guard_ -= guard_weight;
        const bool is_largest = exchange.longest_block > largest_so_far;
        if (is_largest || until_guard_ <= 0 || scratch_size_for(exchange) > largest_staging) [[unlikely]] {
            until_guard_ = guard_interval;
            largest_so_far = std::max(largest_so_far, exchange.longest_block);
            return run_refusable(exchange, true, is_largest);
        }
    }
    Staging staging = plan_staging(exchange, deps_.gpu_watch.has_runtime(), false);
    if (staging.packs || staging.unpacks) [[unlikely]]
        stage(exchange, staging);
    set_buffers(exchange, staging);
    team_.run(exchange.call, exchange.for_component);
    if (!staging.packs && !staging.unpacks) remember(key, exchange, Reason::absent, guard_weight);
    if (staging.unpacks) [[unlikely]]
        deps_.datatypes.unpack(staging.output.data(), exchange.output);
}

// A component allocates memory for the largest call so far. If that fails, it may have written some output already. So
// such a call keeps its input, unless that is too large.
[[gnu::noinline]] void Team::run_refusable(Exchange& exchange, bool is_guarded, bool is_largest) {
    Staging staging = plan_staging(exchange, false, is_largest && scratch_size_for(exchange) <= largest_staging);
    bool has_begun = false;
    try {
        try {
            if (deps_.gpu_watch.has_runtime()) throw Error(text_of(Reason::gpu));
            const std::size_t size = scratch_size_for(exchange);
            if (is_guarded && size > reserved_size_ && size <= largest_staging) take(reserved_, reserved_size_ = size);
            stage(exchange, staging);
        } catch (const Error&) {
            team_.refuse(exchange.call.name.text, std::current_exception());
        }
        set_buffers(exchange, staging);
        if (is_guarded) {
            team_.run_guarded(exchange.call, exchange.for_component, has_begun);
        } else if (is_rooted_unequal(exchange)) {
            run_rooted_unequal(exchange, staging);
        } else {
            team_.run(exchange.call, exchange.for_component);
        }
    } catch (const OutOfMemory& error) {
        if (has_begun && staging.overwrites_input) throw;
        throw HandedBack(Reason::no_memory, one_line(error));
    } catch (const Error& error) {
        if (!std::string_view(error.what()).ends_with(text_of(Reason::gpu))) throw;
        throw HandedBack(Reason::gpu, "");
    }
    if (staging.unpacks) deps_.datatypes.unpack(staging.output.data(), exchange.output);
    extra_.trim();
}

void Team::run_rooted_unequal(const Exchange& exchange, const Staging& staging) {
    const bool gathers = exchange.collective == Collective::gatherv;
    const std::span<const Piece> pieces = gathers ? exchange.output : exchange.input;
    std::ranges::transform(pieces, counts_.begin(), &Piece::size);
    const detail::Request::Counts counts(counts_.data(), pieces.size());
    const detail::Request::Counts none;
    const detail::UnequalRequest request(exchange.for_component.operation, staging.input, gathers ? none : counts, none,
                                         staging.output, gathers ? counts : none, none, exchange.for_component.root);
    team_.run(request);
}

Team::Staging Team::plan_staging(const Exchange& exchange, bool has_gpu, bool must_keep_input) {
    const auto [input, has_input_gaps] = bytes_of(exchange.input);
    const auto [output, has_output_gaps] = bytes_of(exchange.output);
    Staging staging{input, output, has_input_gaps || (has_gpu && !input.empty()),
                    has_output_gaps || (has_gpu && !output.empty())};
    const auto shift = static_cast<std::ptrdiff_t>(reinterpret_cast<std::uintptr_t>(input.data()) -
                                                   reinterpret_cast<std::uintptr_t>(output.data()));
    const bool overlap = shift < std::ssize(output) && -shift < std::ssize(input) && !input.empty() && !output.empty();
    if (overlap && !staging.packs && !staging.unpacks) {
        const bool reduces = exchange.reducer != nullptr;
        staging.unpacks = shift != exchange.in_place_shift || (reduces && must_keep_input);
        staging.overwrites_input = reduces && !staging.unpacks;
    }
    return staging;
}

std::size_t Team::Staging::size() const {
    return (packs ? utils::round_up(input.size(), scratch_alignment) : 0) + (unpacks ? output.size() : 0);
}

// Gives the staged buffers their memory, and fills the input's.
[[gnu::noinline]] void Team::stage(const Exchange& exchange, Staging& staging) {
    if ((staging.packs && !std::ranges::all_of(exchange.input, Datatypes::can_copy)) ||
        (staging.unpacks && !std::ranges::all_of(exchange.output, Datatypes::can_copy)))
        throw OutOfMemory("one element of a derived type has more than 2 GiB");
    const std::size_t size = staging.size();
    if (size > largest_staging) team_.require_memory(size);
    const std::span<std::byte> scratch = take(size <= reserved_size_ ? reserved_ : extra_, size);
    if (staging.unpacks) staging.output = scratch.last(staging.output.size());
    if (!staging.packs) return;
    staging.input = scratch.first(staging.input.size());
    deps_.datatypes.pack(exchange.input, scratch.data());
}

void Team::set_buffers(Exchange& exchange, const Staging& staging) {
    tenon_coll_call& blocks = exchange.for_component;
    blocks.input = staging.input.data();
    blocks.output = staging.output.data();
    if (exchange.collective == Collective::broadcast)
        blocks.input = blocks.output = (exchange.input.empty() ? staging.output : staging.input).data();
}

}  // namespace tenon::guest
