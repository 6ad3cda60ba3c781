#pragma once

#include "base/team/pacer_messages.hpp"
#include "framework/pacer/pacer.hpp"

#include <deque>
#include <functional>
#include <list>
#include <map>
#include <memory>
#include <optional>

namespace tenon::base {

/// The error of a name that `rank` has submitted while it was pending.
std::string describe_duplicate(const std::string& rank);

/// On rank 0 of a team. It finds out when all ranks have submitted a name, asks the policy what goes next, and tells
/// them. Every submission gets either its pieces or a rejection.
///
/// The ranks' submissions of a name pair up by their order. A duplicate breaks that: it may be one call too many, or
/// the next step of a rank that has run ahead. So the name is suspended, and the count starts again in a later epoch.
class Coordinator {
public:
    struct Deps {
        ControlBatcher& batcher;
        const Group& group;
        std::function<std::string(TensorKey)> name_of;  ///< one that rank 0 has pending

        /// It may throw SettingError.
        std::function<std::unique_ptr<framework::PacerPolicy>()> choose_policy;
    };

    explicit Coordinator(Deps deps);

    void on_packet(int rank, ControlMessage message);

    /// The oldest chunk is complete on this rank.
    void end_chunk();

    /// Hands out all that the policy lets go.
    void plan();

private:
    /// The ranks' submissions of one use of a name. After a failure, some ranks may be at the next use already.
    struct ReadySet {
        std::vector<bool> has_submitted;
        int missing;
        int first_rank;
        TensorDesc desc;
        BarrierEpoch earliest;
        BarrierEpoch latest;
        std::string fault = {};
        bool was_duplicated = false;  ///< a rank has submitted the name again while it was in this use
    };

    /// Submissions up to the epoch `last` are rejected, and count for no use that begins after the duplicate.
    struct Suspension {
        BarrierEpoch last = 0;
        std::string why;
    };

    struct Eligible {
        TensorKey key;
        std::uint64_t bytes_left;
        std::uint64_t element_size;
        std::uint64_t kind;
    };

    void gather(int rank, TensorKey key, BarrierEpoch epoch, const TensorDesc& desc, const std::string& fault);
    void reject(int rank, TensorKey key, const std::string& why) const;
    void reject_all(ReadySet& ready_set, TensorKey key, std::string why) const;
    void admit(ReadySet& ready_set, TensorKey key);
    void note_duplicate(int rank, TensorKey key, BarrierEpoch epoch);
    void suspend_through(BarrierEpoch epoch, TensorKey key);
    void note_parting(int rank);
    void answer_inquiry(int rank, TensorKey key) const;
    void hand_out(std::span<const tenon_pacer_piece> chunk);

    Deps deps_;
    std::map<TensorKey, std::list<ReadySet>> ready_sets_;
    std::map<TensorKey, Suspension> suspensions_;  // each until all ranks have submitted the name after it
    std::string parting_;                          // why no name can gather all ranks any more

    std::unique_ptr<framework::PacerPolicy> policy_;
    std::map<std::uint64_t, Eligible> eligible_;
    std::uint64_t last_id_ = 0;
    std::deque<std::uint64_t> in_flight_;
    std::uint64_t bytes_in_flight_ = 0;
};

}  // namespace tenon::base
