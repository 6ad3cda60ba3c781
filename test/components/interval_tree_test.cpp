#include "components/rcache/interval/interval_tree.hpp"
#include "test/support/property.hpp"

#include <bit>
#include <set>

namespace tenon::interval {
namespace {

RC_GTEST_PROP(IntervalTree, FindsWhatASetDoes, (const std::vector<std::uint8_t>& toggled)) {
    std::vector<IntervalTree::Node> nodes(256);
    IntervalTree tree;
    std::set<std::size_t> model;
    for (const std::size_t index : toggled) {
        nodes[index].begin = 3 * index;
        nodes[index].end = 3 * index + 2;
        if (model.erase(index) != 0) {
            tree.remove(nodes[index]);
        } else {
            model.insert(index);
            tree.insert(nodes[index]);
        }
    }
    for (std::size_t address = 0; address < 3 * nodes.size(); ++address) {
        const auto next = model.lower_bound((address + 1) / 3);
        RC_ASSERT(tree.first_ending_after(address) == (next == model.end() ? nullptr : &nodes[*next]));
        RC_ASSERT(tree.find(address) ==
                  (address % 3 != 2 && model.contains(address / 3) ? &nodes[address / 3] : nullptr));
    }
}

TEST(IntervalTree, ItStaysBalancedWhenFilledAndEmptiedInOrder) {
    std::vector<IntervalTree::Node> nodes(100'000);
    IntervalTree tree;
    for (std::size_t index = 0; index < nodes.size(); ++index) {
        nodes[index].begin = index;
        nodes[index].end = index + 1;
        tree.insert(nodes[index]);
    }
    EXPECT_LE(tree.height(), 18);
    for (std::size_t index = 0; index < nodes.size(); ++index) {
        if (!std::has_single_bit(index)) tree.remove(nodes[index]);
    }
    EXPECT_LE(tree.height(), 6);
}

}  // namespace
}  // namespace tenon::interval
