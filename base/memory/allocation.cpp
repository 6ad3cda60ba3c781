#include "base/memory/allocation.hpp"

#include "base/runtime/job.hpp"
#include "base/teams/team_hold.hpp"
#include "base/topology/limits.hpp"
#include "utils/text.hpp"

#include <tenon/error.hpp>

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <limits>

namespace tenon::base {
namespace {

using utils::describe_size;

constexpr std::size_t no_offset = std::numeric_limits<std::size_t>::max();

std::string why_no_address(Job& job, std::size_t size) {
    const params::Parameter& limit = job.parameters().at("memory_limit");
    return fmt::format("the limit is {} for each rank, and {} is in use. Raise memory_limit ({}){}",
                       describe_size(job.heap().limit()), describe_size(job.heap().used()), limit.origin.where,
                       size > memory_room().bytes ? ", on a machine with more memory" : "");
}

/// The kernel answers a request for more than it has by killing some process, so ask first.
std::string why_no_room(Job& job, std::size_t size, int ranks_on_node) {
    const auto ranks = static_cast<std::size_t>(ranks_on_node);
    const std::optional<MemoryRoom> room =
        job.node_memory().budget().charge(size, ranks, job.place().local_ranks.size());
    if (!room) return {};
    std::string limit = fmt::format("{} leaves room for {}", room->limited_by, describe_size(room->bytes));
    if (ranks == 1) return limit;
    return fmt::format("this node's {} ranks need {} together, and {}", ranks, describe_size(size * ranks), limit);
}

/// Each rank takes its lowest fit above the last round's highest, until all have taken the same.
std::size_t agree_on_offset(TeamState& team, std::size_t size, std::size_t alignment) {
    Heap& heap = team.job().heap();
    for (std::size_t lowest = 0; lowest != no_offset;) {
        const std::size_t own = heap.take(size, alignment, lowest).value_or(no_offset);
        const auto [highest, inverse_of_least] = team.highest(std::array{own, ~own});
        if (highest == ~inverse_of_least) return own;
        if (own != no_offset) heap.give_back(own, size, false);
        lowest = highest;
    }
    return no_offset;
}

Block try_to_allocate(TeamState& team, std::size_t count, detail::ElementType element, std::size_t alignment) {
    Job& job = team.job();
    team.settle_releases();

    const std::size_t limit = job.heap().limit();
    const bool overflows = count > (no_offset / 2) / element.size;
    const std::size_t bytes = overflows ? no_offset / 2 : count * element.size;
    Block block{.size = utils::round_up(std::max<std::size_t>(bytes, 1), utils::line_pair)};
    // Copies run faster between whole pages.
    alignment = std::max(alignment, block.size >= utils::page_size() ? utils::page_size() : utils::line_pair);
    block.offset = agree_on_offset(team, std::min(block.size, limit + 1), alignment);

    const bool has_address = block.offset != no_offset;
    bool committed = false;
    auto objection = team.first_objection(has_address ? why_no_room(job, block.size, team.ranks_on_this_node())
                                                      : why_no_address(job, bytes));
    if (!objection) {
        std::string why;
        try {
            job.heap().commit(block.offset, block.size);
            committed = true;
        } catch (const Error& error) {
            why = error.what();
        }
        objection = team.first_objection(why);
    }
    if (!objection) return block;

    if (has_address) job.heap().give_back(block.offset, block.size, committed);
    const std::string request =
        overflows ? fmt::format("{} elements of {} bytes", count, element.size) : describe_size(bytes);
    throw OutOfMemory(fmt::format("cannot allocate {} of symmetric memory on rank {}: {}", request,
                                  team.members().in_world(objection->rank), objection->reason));
}

}  // namespace

// Other teams' releases may still be on their way, and every attempt's meetings move them on.
Block allocate_block(TeamState& team, std::size_t count, detail::ElementType element, std::size_t alignment) {
    team.check_agreement({.name = "allocate", .count = count, .element = element});
    for (int attempts_left = 4;;) {
        try {
            return try_to_allocate(team, count, element, alignment);
        } catch (const OutOfMemory&) {
            if (--attempts_left == 0) throw;
        }
    }
}

Block reserve_block(TeamState& team, std::size_t size) {
    const Block block{agree_on_offset(team, size, utils::page_size()), size};
    if (block.offset != no_offset) return block;
    throw OutOfMemory(fmt::format("cannot reserve {} of symmetric memory: {}", describe_size(size),
                                  why_no_address(team.job(), size)));
}

detail::Region region_of(const std::shared_ptr<TeamHold>& hold, Block block, std::size_t count) {
    const TeamState& team = hold->team();
    return {{.heaps = team.heaps(),
             .offset = block.offset,
             .count = count,
             .ranks = static_cast<unsigned>(team.size()),
             .local = &team.job().heap().bytes()[block.offset]},
            std::make_shared<Allocation>(hold, block)};
}

Block allocate_own_block(Job& job, std::size_t size) {
    Heap& heap = job.heap();
    size = utils::round_up(std::clamp<std::size_t>(size, 1, heap.bytes().size() + 1), utils::page_size());
    std::optional<std::size_t> offset = heap.take(size, utils::page_size(), heap.limit());
    if (!offset) offset = heap.take(size, utils::page_size(), 0);
    if (const std::string why = offset ? why_no_room(job, size, 1) : why_no_address(job, size); !why.empty()) {
        if (offset) heap.give_back(*offset, size, false);
        throw OutOfMemory(fmt::format("cannot allocate {} of symmetric memory: {}", describe_size(size), why));
    }
    try {
        heap.commit(*offset, size);
    } catch (const Error&) {
        heap.give_back(*offset, size, false);
        throw;
    }
    return {*offset, size};
}

Allocation::Allocation(std::shared_ptr<TeamHold> hold, Block block)
    : hold_(std::move(hold)), windows_(block), serial_(team().next_serial()) {}

Allocation::~Allocation() {
    hold_->job().while_running([this] {
        hold_->job().memory().flush_transports();  // or a put still on its way could land in the next allocation
        team().roll_call().answer(serial_, [&heap = hold_->job().heap(), block = windows_.block()] {
            heap.give_back(block.offset, block.size, true);
        });
    });
}

TeamState& Allocation::team() const { return hold_->team(); }

}  // namespace tenon::base
