#include "tools/check/coll_lists.hpp"

#include <algorithm>
#include <bit>
#include <random>
#include <set>

namespace tenon::check {

using framework::Operation;

CollCases awkward_cases(int ranks, std::size_t most, std::uint64_t seed) {
    const auto team = static_cast<std::size_t>(ranks);
    CollCases cases;
    for (const std::size_t count : std::set<std::size_t>{0, 1, 4, 5, team - 1, team, team + 1, 2 * team + 1, 165, 166,
                                                         683, 1367, 10'923, 50'021}) {
        for (Operation operation = 0; operation < framework::barrier_operation; ++operation) {
            if (CollCase::room(operation, ranks, count) <= most) cases.emplace_back(operation, ranks, count, seed);
        }
    }
    return cases;
}

CollCases cases_for_roots(int ranks, std::span<const int> roots, std::span<const std::size_t> counts) {
    CollCases cases;
    for (const std::size_t count : counts) {
        for (Operation operation = 0; operation < framework::barrier_operation; ++operation) {
            for (const int root : framework::has_root(operation) ? roots : std::span<const int>()) {
                for (const CollCase::Ranks in_place : {CollCase::Ranks::none, CollCase::Ranks::all}) {
                    CollCase& one = cases.emplace_back(operation, ranks, count, cases.size());
                    one.set_root(root);
                    one.layout().in_place = in_place;
                }
            }
        }
    }
    return cases;
}

CollCases cases_for_types(int ranks, std::span<const Operation> operations, std::span<const std::size_t> sizes) {
    CollCases cases;
    for (std::size_t round = 0; round < sizes.size(); ++round) {
        for (const Operation operation : operations) {
            std::set<std::size_t> element_sizes;
            for (std::size_t turn = round + operation; const CollType& type : CollType::all()) {
                CollCase one(operation, ranks, (sizes[round] + type.size() - 1) / type.size(), cases.size(), type);
                one.layout().in_place = CollCase::Ranks(turn++ % 3);
                // One element that is much larger than several of the sizes is tried for the first of them only.
                const bool is_repeated = round != 0 && type.size() > 64 && sizes[round] <= type.size();
                if (!is_repeated && (one.reducer() != nullptr || element_sizes.insert(type.size()).second))
                    cases.push_back(one);
            }
        }
    }
    return cases;
}

CollCases similar_cases(int ranks, std::span<const Operation> operations, std::size_t calls, std::size_t least,
                        std::size_t most) {
    std::mt19937_64 random(static_cast<std::uint64_t>(ranks));
    const auto any_type = [&](auto is_wanted) {
        for (;;) {
            const CollType& type = CollType::all()[random() % CollType::all().size()];
            if (type.size() <= 64 && is_wanted(type)) return &type;
        }
    };
    std::size_t turn = 0;
    std::size_t size = least;
    const CollType* type = &CollType::usual();
    CollCases cases;
    CollCase::Layout layout{};
    for (int root = 0; cases.size() < calls;) {
        switch (random() % 12) {
            case 0: ++turn; break;
            case 1: size = std::max(least, (1 + random() % most) >> random() % std::bit_width(most)); break;
            case 2: size = std::min(most, size + type->size()); break;
            case 3:
            case 4: root = static_cast<int>(random() % static_cast<std::uint64_t>(ranks)); break;
            case 5:
                type = random() % 2 == 0 ? &CollType::usual() : any_type([](const CollType&) { return true; });
                break;
            case 6:
                if (type != &CollType::usual())
                    type = any_type([&](const CollType& other) { return other.size() == type->size(); });
                break;
            case 7: layout.in_place = CollCase::Ranks(random() % 3); break;
            case 8: (random() % 2 == 0 ? layout.symmetric : layout.misaligned) = CollCase::Ranks(random() % 3); break;
            default: break;
        }
        CollCase& one = cases.emplace_back(operations[turn % operations.size()], ranks,
                                           (size + type->size() - 1) / type->size(), cases.size(), *type);
        one.set_root(root);
        one.layout() = layout;
    }
    return cases;
}

void rotate_layouts(CollCases& cases) {
    std::array<std::size_t, framework::operation_count> turns{};
    for (CollCase& one : cases) {
        const std::size_t turn = turns.at(one.operation())++;
        // The terms with 3 and 9 keep a layout from always meeting the same side of a power of two.
        one.layout() = {.in_place = CollCase::Ranks((turn + turn / 3) % 3),
                        .symmetric = CollCase::Ranks((turn / 3 + turn / 9 + 2 * turn) % 3),
                        .misaligned = CollCase::Ranks((turn / 2 + turn / 27) % 3)};
    }
}

std::size_t memory_for(std::span<const CollCase> cases) {
    std::size_t size = 0;
    for (const CollCase& one : cases) size = std::max(size, one.memory_size());
    return size;
}

}  // namespace tenon::check
