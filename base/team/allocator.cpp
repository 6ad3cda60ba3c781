#include "base/team/allocator.hpp"

#include "base/team/team_state.hpp"
#include "base/topology/limits.hpp"
#include "utils/at_scope_exit.hpp"
#include "utils/hash.hpp"
#include "utils/text.hpp"
#include "utils/valgrind.hpp"

#include <tenon/error.hpp>

#include <fmt/core.h>
#include <sys/resource.h>

#include <algorithm>
#include <array>
#include <limits>
#include <optional>

namespace tenon::base {
namespace {

using utils::describe_size;

constexpr std::size_t no_offset = std::numeric_limits<std::size_t>::max();

// Names the limits of the process that the heap's default size heeds.
std::string describe_process_limits() {
    std::string text;
    for (const auto& [resource, option] :
         {std::pair(RLIMIT_AS, 'v'), std::pair(RLIMIT_DATA, 'd'), std::pair(RLIMIT_FSIZE, 'f')}) {
        if (rlimit limit{}; ::getrlimit(resource, &limit) == 0 && limit.rlim_cur != RLIM_INFINITY)
            text += fmt::format(". Heaps must fit `ulimit -{}`, which is {}", option, describe_size(limit.rlim_cur));
    }
    return text;
}

void show_peers_parts_to_valgrind(TeamState& team, Block block) {
    for (int rank = 0; rank < team.group().size(); ++rank) {
        if (std::byte* const heap = team.memory().mapped(team.group().in_world(rank)))
            utils::show_to_valgrind({heap + block.offset, block.size});
    }
}

}  // namespace

std::string Allocator::why_no_address(std::size_t size) const {
    return fmt::format("the limit is {} for each rank, and {} is in use. Raise memory_limit ({}){}{}",
                       describe_size(heap_.limit()), describe_size(heap_.used()), limit_parameter_.origin.where,
                       size > memory_room().bytes ? ", on a machine with more memory" : "", describe_process_limits());
}

// Charges the memory budget, and returns an empty string or why there is no room. The check comes before the pages are
// committed, because the kernel kills some process when it runs out of memory.
std::string Allocator::why_no_room(std::size_t size, int ranks_on_node) const {
    const auto ranks = static_cast<std::size_t>(ranks_on_node);
    const std::optional<MemoryRoom> room = heap_.budget().charge(size, ranks, local_ranks_);
    if (!room) return {};
    std::string limit = room->describe();
    if (ranks == 1) return limit;
    return fmt::format("this node's {} ranks need {} together, and {}", ranks, describe_size(size * ranks), limit);
}

// In each round, every rank takes its lowest free range at or above the highest offset of the last round, until all
// have taken the same. Returns `no_offset` if some rank has none.
//
// Two teams that allocate at once take each other's ranges on some ranks, and then both move on to the same offset
// again. So a team that has such company after a few rounds skips a random number of ranges. If it then runs out of
// addresses, it searches once more without skipping.
std::size_t Allocator::agree_on_offset(TeamState& team, std::size_t size, std::size_t alignment, bool may_skip) {
    constexpr std::uint64_t rounds_without_skips = 3;
    bool has_skipped = false;
    for (std::size_t lowest = 0, round = 1;; ++round) {
        ++searches_;
        const utils::AtScopeExit searched([this] { --searches_; });
        const std::size_t own = heap_.take(size, alignment, lowest).value_or(no_offset);
        const auto [highest, inverse_of_least] = team.allreduce_max(std::array{own, ~own});
        if (highest == ~inverse_of_least && own != no_offset) return own;
        if (own != no_offset) heap_.give_back(own, size, false);
        if (highest == no_offset) break;
        lowest = highest;
        if (!may_skip || round <= rounds_without_skips) continue;
        const std::size_t farther =
            lowest + utils::mix(utils::mix(team.id(), round), 0) % 8 * utils::round_up(size, alignment);
        // The heap's limit may differ between nodes.
        const auto [has_company, is_too_far] = team.allreduce_max(
            std::array<std::uint64_t, 2>{searches_ > 1 ? 1U : 0U, farther >= heap_.limit() ? 1U : 0U});
        if (has_company == 0 || is_too_far != 0) continue;
        lowest = farther;
        has_skipped = true;
    }
    return has_skipped ? agree_on_offset(team, size, alignment, false) : no_offset;
}

Block Allocator::try_to_allocate(TeamState& team, std::size_t count, detail::ElementType element, std::size_t alignment,
                                 Heap::Use use) {
    team.settle_releases();

    const std::size_t limit = heap_.limit();
    const bool overflows = count > (no_offset / 2) / element.size;
    const std::size_t bytes = overflows ? no_offset / 2 : count * element.size;
    Block block{.size = utils::round_up(std::max<std::size_t>(bytes, 1), utils::false_sharing_size)};
    // Copies run faster between whole pages.
    alignment = std::max(alignment, block.size >= utils::page_size() ? utils::page_size() : utils::false_sharing_size);
    block.offset = agree_on_offset(team, std::min(block.size, limit + 1), alignment);

    const bool has_address = block.offset != no_offset;
    bool committed = false;
    auto rank_error =
        team.first_error(has_address ? why_no_room(block.size, team.ranks_on_this_node()) : why_no_address(bytes));
    if (!rank_error) {
        std::string why;
        try {
            heap_.commit(block.offset, block.size, use);
            committed = true;
            // Another team may have been promised the same memory since the check. Then no byte is left.
            if (block.size >= Heap::large_array_size) {
                if (const std::optional<MemoryRoom> room = heap_.budget().check(1, 1)) why = room->describe();
            }
        } catch (const Error& error) {
            why = error.what();
        }
        rank_error = team.first_error(why);
    }
    if (!rank_error) {
        if (utils::is_under_valgrind()) show_peers_parts_to_valgrind(team, block);
        return block;
    }

    if (has_address) heap_.give_back(block.offset, block.size, committed);
    const std::string request =
        overflows ? fmt::format("{} elements of {} bytes", count, element.size) : describe_size(bytes);
    throw OutOfMemory(fmt::format("cannot allocate {} of symmetric memory on rank {}: {}", request,
                                  team.group().in_world(rank_error->rank), rank_error->reason));
}

// Blocks that other teams have released may not be free yet. Each attempt's collectives poll, and so advance those
// releases.
Block Allocator::allocate(TeamState& team, std::size_t count, detail::ElementType element, std::size_t alignment,
                          Heap::Use use) {
    team.check_agreement({.name = "allocate", .count = count, .element = element});
    for (int attempts_left = 4;;) {
        try {
            return try_to_allocate(team, count, element, alignment, use);
        } catch (const OutOfMemory&) {
            if (--attempts_left == 0) throw;
        }
    }
}

Block Allocator::reserve(TeamState& team, std::size_t size) {
    const Block block{agree_on_offset(team, size, utils::page_size()), size};
    if (block.offset != no_offset) return block;
    throw OutOfMemory(
        fmt::format("cannot reserve {} of symmetric memory: {}", describe_size(size), why_no_address(size)));
}

Block Allocator::allocate_own(std::size_t size) {
    size = utils::round_up(std::clamp<std::size_t>(size, 1, heap_.bytes().size() + 1), utils::page_size());
    std::optional<std::size_t> offset = heap_.take(size, utils::page_size(), heap_.limit());
    if (!offset) offset = heap_.take(size, utils::page_size(), 0);
    if (const std::string why = offset ? why_no_room(size, 1) : why_no_address(size); !why.empty()) {
        if (offset) heap_.give_back(*offset, size, false);
        throw OutOfMemory(fmt::format("cannot allocate {} of symmetric memory: {}", describe_size(size), why));
    }
    try {
        heap_.commit(*offset, size, Heap::Use::component);
    } catch (const Error&) {
        heap_.give_back(*offset, size, false);
        throw;
    }
    return {*offset, size};
}

}  // namespace tenon::base
