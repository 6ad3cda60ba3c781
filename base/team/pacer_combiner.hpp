#pragma once

#include "base/team/pacer_messages.hpp"

#include <functional>
#include <map>
#include <span>
#include <vector>

namespace tenon::base {

/// One rank's place in a 4-nomial tree with rank 0 at its root. A subtree is a range of consecutive ranks, so the ranks
/// of a node mostly share one. A rank has at most three children for each of the log4 P levels.
struct PacerTree {
    explicit PacerTree(const Group& group);

    int rank;
    int parent = -1;
    std::vector<int> children;
    int ranks_in_subtree;  ///< this rank included
};

/// Combines the submissions of a subtree on their way to the Coordinator. It holds those of a tensor until all ranks of
/// the subtree have submitted it, and then passes them on as one. It sends a notice of the first, so that a mismatch
/// with another subtree is found without waiting for the rest. It is used under the Pacer's lock.
///
/// That works only while every rank submits each tensor once, and all alike. At the first sign of anything else, all
/// combiners of the team pass on what they hold, and from then on each message as it comes. So the coordinator gets
/// each rank's messages about a tensor in their order, and it alone decides what fails.
class Combiner {
public:
    using PassOn = std::function<void(const ControlMessage&)>;

    /// `pass_on` takes a message to the parent or, on rank 0, to the coordinator.
    Combiner(const PacerTree& tree, ControlChannel& control, PassOn pass_on)
        : tree_(tree), control_(control), pass_on_(std::move(pass_on)) {}

    /// Takes a message of this rank's own, or of a neighbour in the tree.
    void on_packet(int source, const ControlMessage& message);

    [[nodiscard]] std::span<const ControlMessage::Submission> held(TensorKey key) const;

private:
    struct Partial {
        TensorDesc desc;
        std::vector<ControlMessage::Submission> held = {};
    };

    bool combine(const ControlMessage& message);
    void stop_combining(int source);

    const PacerTree& tree_;
    ControlChannel& control_;
    PassOn pass_on_;
    std::map<TensorKey, Partial> partials_;
    bool is_combining_ = true;
    bool has_passed_final_leaving_ = false;
};

}  // namespace tenon::base
