#include "tools/check/cases/coll_coverage.hpp"

#include "utils/text.hpp"

#include <fmt/core.h>

#include <algorithm>

namespace tenon::check {
namespace {

using framework::Operation;

void sort_by_size(CollCases& cases) { std::ranges::stable_sort(cases, {}, &CollCase::block_size); }

}  // namespace

bool CollCoverage::serves(const CollCase& one) const {
    return plan.name_on(plan.route(one.operation(), one.block_size())) == name;
}

CollCases CollCoverage::served(CollCases cases) const {
    std::erase_if(cases, [&](const CollCase& one) { return !serves(one); });
    return cases;
}

std::vector<Operation> CollCoverage::operations(std::size_t most) const {
    std::vector<Operation> found;
    for (Operation operation = 0; operation < framework::barrier_operation; ++operation) {
        if (const std::size_t least = least_size(operation); least != 0 && least <= most) found.push_back(operation);
    }
    return found;
}

std::size_t CollCoverage::least_size(Operation operation) const {
    for (std::size_t above = 0; const framework::SizeRule& route : plan.routes.at(operation)) {
        if (plan.name_on(route) == name) return above + 1;
        above = route.largest;
    }
    return 0;
}

std::size_t CollCoverage::blocks_in(Operation operation) const {
    const bool has_blocks = framework::has_blocks_in_input(operation) || framework::has_blocks_in_output(operation);
    return has_blocks ? static_cast<std::size_t>(ranks) : 1;
}

CollCases CollCoverage::around_edges(std::size_t dense, std::size_t most) const {
    const auto team = static_cast<std::size_t>(ranks);
    std::vector<std::size_t> limits;
    for (const std::size_t limit : scope.limits) {
        if (limit > most * team) continue;
        limits.insert(limits.end(), {limit, 2 * limit, limit * team});
        if (scope.depth != Depth::quick) limits.insert(limits.end(), {3 * limit, limit / team});
    }
    std::vector types = {&CollType::bytes(), &CollType::usual()};
    if (scope.depth != Depth::quick) types.push_back(&CollType::of<double>(detail::Reduction::sum));

    CollCases cases;
    for (const Operation operation : operations()) {
        for (const CollType* type : types) {
            const std::size_t unit = type->size();
            const std::size_t share = blocks_in(operation) * (type == types.front() ? 1 : 4);
            std::vector counts = Scope{}.counts_up_to(dense / share, unit);
            for (const std::size_t limit : limits) {
                if (limit != 0 && limit <= most / share)
                    counts.insert(counts.end(), {(limit - 1) / unit, limit / unit, limit / unit + 1});
            }
            std::ranges::sort(counts);
            counts.erase(std::ranges::unique(counts).begin(), counts.end());
            for (const std::size_t count : counts) cases.emplace_back(operation, ranks, count, cases.size(), *type);
        }
    }
    cases = served(std::move(cases));
    rotate_layouts(cases);
    sort_by_size(cases);
    return cases;
}

CollCases CollCoverage::ladder(std::size_t least, std::size_t step, std::size_t most) const {
    const auto team = static_cast<std::size_t>(ranks);
    CollCases cases;
    for (const Operation operation : operations()) {
        for (std::size_t size = least; size * blocks_in(operation) <= most; size *= step) {
            // Every other count is a multiple of the number of ranks.
            const std::size_t count = (size + scramble(size + team + operation) % (size / 4)) / sizeof(Element) + 1;
            cases.emplace_back(operation, ranks, (cases.size() + team) % 2 == 0 ? count : (count / team + 1) * team,
                               cases.size());
        }
    }
    sort_by_size(cases);
    return served(std::move(cases));
}

CollCases CollCoverage::large_blocks() const {
    using detail::Reduction;
    const bool is_thorough = scope.depth == Depth::thorough;
    const bool is_dense = is_thorough || ranks == 2;
    const std::array exact_types = {&CollType::of<float>(Reduction::sum), &CollType::of<std::int32_t>(Reduction::sum),
                                    &CollType::of<double>(Reduction::max), &CollType::of<std::int64_t>(Reduction::sum),
                                    &CollType::of<double>(Reduction::sum)};
    CollCases cases;
    for (std::size_t size = 2 * mebibyte, turn = 0; size <= 64 * mebibyte; size *= 2, ++turn) {
        for (const Operation operation : operations()) {
            if (!is_dense && (turn % 2 == 0 || size * blocks_in(operation) > 96 * mebibyte)) continue;
            const CollType& odd =
                (turn / (is_dense ? 1 : 2) + operation) % 2 == 0 ? CollType::usual() : CollType::bytes();
            const CollType& exact = *exact_types.at((turn + operation) % exact_types.size());
            if (is_thorough) cases.emplace_back(operation, ranks, size - 1, turn, CollType::bytes());
            if (is_dense) cases.emplace_back(operation, ranks, size / exact.size(), turn, exact);
            cases.emplace_back(operation, ranks, size / odd.size() + 1, turn, odd);
        }
    }
    for (const CollType* type : exact_types) {
        if (is_dense) cases.emplace_back(TENON_COLL_ALLREDUCE, ranks, 40 * mebibyte / type->size() + 3, 0, *type);
    }
    cases = served(std::move(cases));
    rotate_layouts(cases);
    return cases;
}

CollCases CollCoverage::huge_buffers() const {
    CollCases cases;
    for (const std::size_t size : {2048 * mebibyte, 4096 * mebibyte}) {
        for (const Operation operation : operations()) {
            cases.emplace_back(operation, ranks, size / blocks_in(operation) + 4099, 0, CollType::bytes()).layout() = {
                CollCase::Ranks::all, CollCase::Ranks::none, CollCase::Ranks::all};
        }
    }
    return served(std::move(cases));
}

CollCases CollCoverage::repeated(Operation operation, std::size_t calls, std::size_t size, const CollType& type) const {
    const std::size_t count = (std::max(size, least_size(operation)) + type.size() - 1) / type.size();
    CollCases cases;
    while (cases.size() < calls) cases.emplace_back(operation, ranks, count, cases.size(), type).set_root(0);
    return served(std::move(cases));
}

CollCases CollCoverage::all_types(const std::vector<std::size_t>& sizes) const {
    CollCases cases = served(cases_for_types(ranks, operations(), sizes));
    for (const Operation operation : scope.depth == Depth::quick
                                         ? std::vector<Operation>()
                                         : operations(2 * mebibyte / static_cast<std::size_t>(ranks) + 1)) {
        if (least_size(operation) <= sizes.back()) continue;
        std::ranges::copy(served(cases_for_types(ranks, std::array{operation}, std::array{least_size(operation)})),
                          std::back_inserter(cases));
    }
    return cases;
}

CollCases CollCoverage::similar(std::size_t calls, std::size_t most, bool is_exclusive) const {
    const std::vector<Operation> own = operations(most);
    if (own.empty()) return {};
    std::size_t least = most;
    for (const Operation operation : own) least = std::min(least, least_size(operation));
    CollCases cases = similar_cases(ranks, own, calls, least, most);
    for (std::size_t index = 0; index < cases.size(); index += 16) {
        const auto any = static_cast<Operation>(scramble(index) % framework::barrier_operation);
        if (const CollCase other(any, ranks, 1, index); index != 0 && !serves(other)) cases[index] = other;
    }
    return is_exclusive ? served(std::move(cases)) : cases;
}

CollCases CollCoverage::miscounted(bool has_empty_blocks) const {
    std::vector<std::pair<std::size_t, std::size_t>> sizes = {{1, 2}, {2, 1}};
    if (has_empty_blocks) sizes.insert(sizes.end(), {{0, 1}, {1, 0}});
    if (scope.depth != Depth::quick) sizes.insert(sizes.end(), {{20'000, 20'001}, {20'001, 20'000}});
    CollCases cases;
    for (const auto& [sent, expected] : sizes) {
        for (const auto& [from, to] : {std::pair(0, ranks - 1), std::pair(ranks / 2, ranks / 2 - 1)}) {
            cases.emplace_back(TENON_COLL_ALLTOALLV, ranks, std::max(sent, expected), cases.size())
                .set_miscount({from, to, sent, expected});
        }
    }
    return served(std::move(cases));
}

void CollCoverage::report_declined() const {
    std::vector<std::string> declined;
    for (Operation operation = 0; operation < framework::barrier_operation; ++operation) {
        const auto is_others = [&](const framework::SizeRule& route) { return plan.name_on(route) != name; };
        if (std::ranges::none_of(plan.routes.at(operation), is_others)) continue;
        declined.push_back(fmt::format("{}{}", framework::operation_names.at(operation),
                                       least_size(operation) == 0 ? "" : " (some sizes)"));
    }
    if (!declined.empty()) scope.not_covered("what it leaves to other components: " + utils::join(declined, ", "));
}

}  // namespace tenon::check
