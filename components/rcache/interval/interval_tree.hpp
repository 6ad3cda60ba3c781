#pragma once

#include <algorithm>
#include <atomic>
#include <cstdint>

namespace tenon::interval {

/// Disjoint intervals in an AVL tree (Adelson-Velsky and Landis, 1962), which one thread changes while any number read.
///
/// A reader takes no lock, writes nothing and never waits. It may therefore reach a node that has been removed: nodes
/// must not be freed while the tree lives, and the reader must check the node that it gets. A rotation may also hide a
/// node from a reader. `version_` detects that, as in a seqlock: it is odd during a change, and a reader that has found
/// nothing tries again if it was odd or has changed.
class IntervalTree {
public:
    struct Node {
        std::atomic<std::uintptr_t> begin = 0;  ///< `begin` and `end` are fixed while the node is in the tree
        std::atomic<std::uintptr_t> end = 0;

    private:
        friend class IntervalTree;

        std::atomic<Node*> left_ = nullptr;
        std::atomic<Node*> right_ = nullptr;
        int height_ = 0;
    };

    /// Returns the node that contains `address`, or null. Any thread may call it. After four attempts that overlap with
    /// changes it returns null, even if there is such a node.
    [[nodiscard]] Node* find(std::uintptr_t address) const {
        for (int attempt = 0; attempt < 4; ++attempt) {
            const std::uint64_t version = version_.load(std::memory_order_acquire);
            Node* const node = first_ending_after(address);
            if (node != nullptr && node->begin.load(std::memory_order_relaxed) <= address) return node;
            if (version % 2 == 0 && version == version_.load(std::memory_order_acquire)) break;
        }
        return nullptr;
    }

    /// The lowest node that contains `address` or lies above it. The result is exact only on the writer's thread.
    [[nodiscard]] Node* first_ending_after(std::uintptr_t address) const {
        Node* found = nullptr;
        Node* node = root_.load(std::memory_order_acquire);
        for (int level = 0; node != nullptr && level < most_levels; ++level) {
            const bool is_after = node->end.load(std::memory_order_relaxed) > address;
            if (is_after) found = node;
            node = (is_after ? node->left_ : node->right_).load(std::memory_order_acquire);
        }
        return found;
    }

    /// The node must not overlap any in the tree.
    void insert(Node& node) {
        ++version_;
        insert(root_, node);
        ++version_;
    }

    void remove(Node& node) {
        ++version_;
        remove(root_, node);
        ++version_;
    }

    [[nodiscard]] int height() const { return height_of(root_); }

private:
    using Slot = std::atomic<Node*>;

    static constexpr int most_levels = 96;  // exceeds any real height; stops a reader that rotations send in a loop

    static int height_of(const Node* node) { return node == nullptr ? 0 : node->height_; }
    static Slot& side(Node& node, bool is_left) { return is_left ? node.left_ : node.right_; }
    static void update_height(Node& node) {
        node.height_ = 1 + std::max(height_of(node.left_), height_of(node.right_));
    }

    static void insert(Slot& slot, Node& node) {
        if (Node* above = slot) {
            insert(side(*above, node.begin < above->begin), node);
            return balance(slot);
        }
        node.left_ = node.right_ = nullptr;
        node.height_ = 1;
        slot = &node;
    }

    static void remove(Slot& slot, Node& node) {
        if (Node* above = slot; above != &node) {
            remove(side(*above, node.begin < above->begin), node);
        } else if (node.left_ == nullptr || node.right_ == nullptr) {
            slot = side(node, node.left_ != nullptr).load();
            return;
        } else {
            Node* next = node.right_;
            while (next->left_ != nullptr) next = next->left_;
            remove(node.right_, *next);
            next->left_ = node.left_.load();
            next->right_ = node.right_.load();
            slot = next;
        }
        balance(slot);
    }

    static void balance(Slot& slot) {
        Node& node = *slot;
        const int imbalance = height_of(node.left_) - height_of(node.right_);
        if (imbalance >= -1 && imbalance <= 1) return update_height(node);
        const bool is_left = imbalance > 0;
        Node& child = *side(node, is_left);
        if (height_of(side(child, !is_left)) > height_of(side(child, is_left))) rotate(side(node, is_left), !is_left);
        rotate(slot, is_left);
    }

    /// The child on that side takes its parent's place.
    static void rotate(Slot& slot, bool is_left) {
        Node& parent = *slot;
        Node& child = *side(parent, is_left);
        side(parent, is_left) = side(child, !is_left).load();
        side(child, !is_left) = &parent;
        slot = &child;
        update_height(parent);
        update_height(child);
    }

    Slot root_ = nullptr;
    std::atomic<std::uint64_t> version_ = 0;
};

}  // namespace tenon::interval
