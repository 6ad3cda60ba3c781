#pragma once

#include "base/team/pacer_combiner.hpp"
#include "framework/pacer/pacer.hpp"

#include <cstdint>
#include <deque>
#include <functional>
#include <list>
#include <map>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

namespace tenon::base {

/// The error message for a name that `rank` has submitted again while it was pending.
std::string describe_duplicate(const std::string& rank);

/// Orders a team's named collectives. It exists on rank 0 only, and is used under the Pacer's lock. Once all ranks have
/// submitted a name, it hands the tensor to the policy (the pacer component), and sends the chunks that the policy
/// chooses to all ranks. Every submission is answered with either its pieces or a rejection.
///
/// The ranks' submissions of a name are matched by their order: the nth of each rank belong to one use of the name. A
/// duplicate breaks that, since it may be one call too many, or the next step of a rank that has run ahead. So the name
/// is suspended, and counting starts again in a later BarrierEpoch.
class Coordinator {
public:
    struct Deps {
        ControlChannel& control;
        const Combiner& combiner;  ///< of rank 0
        const Group& group;
        std::function<std::string(TensorKey)> name_of;  ///< for a tensor that is pending on rank 0

        /// Called when the first tensor is ready. It may throw SettingError.
        std::function<std::unique_ptr<framework::PacerPolicy>()> choose_policy;
    };

    explicit Coordinator(Deps deps);

    /// `source` is the sender of a message that has bypassed the tree.
    void on_packet(int source, ControlMessage message);

    /// Called when the oldest chunk in flight has ended on this rank.
    void end_chunk();

    /// Sends out chunks for as long as the policy releases any.
    void plan();

private:
    /// The submissions so far for one use of a name. After a failure, some ranks may be at the next use already.
    struct ReadySet {
        std::vector<bool> has_submitted;
        int missing;
        int first_rank;
        TensorDesc desc;
        BarrierEpoch earliest;
        BarrierEpoch latest;
        std::string fault = {};       ///< why this use has been rejected, or empty
        bool was_duplicated = false;  ///< a rank has submitted the name again while it was in this use
    };

    /// Submissions up to the epoch `last` are rejected, and do not count towards any use that begins after the
    /// duplicate.
    struct Suspension {
        BarrierEpoch last = 0;
        std::string why;
    };

    /// A tensor that all ranks have submitted, and that is not yet wholly in chunks.
    struct Eligible {
        TensorKey key;
        std::uint64_t bytes_left;
        std::uint64_t element_size;
        std::uint64_t kind;
    };

    [[nodiscard]] int checked_rank(std::int64_t rank) const;
    void on_submission(TensorKey key, const ControlMessage::Submission& submission, const std::string& fault);
    void send_down(const ControlMessage& message) const { deps_.control.write(0, message); }
    void gather(int rank, TensorKey key, BarrierEpoch epoch, const TensorDesc& desc, const std::string& fault);
    void reject(int rank, TensorKey key, const std::string& why);
    void reject_all(ReadySet& ready_set, TensorKey key, std::string why);
    void admit(ReadySet& ready_set, TensorKey key);
    void note_duplicate(int rank, TensorKey key, BarrierEpoch epoch);
    void suspend_through(BarrierEpoch epoch, TensorKey key);
    void on_leaving(int rank);
    void answer_inquiry(int rank, TensorKey key);
    std::vector<int> survey(TensorKey key);
    void send_chunk(std::span<const tenon_pacer_piece> chunk);

    Deps deps_;
    std::map<TensorKey, std::list<ReadySet>> ready_sets_;
    std::map<TensorKey, Suspension> suspensions_;  // each lasts until all ranks have submitted the name after it
    std::string leaving_error_;                    // set once a rank has left; every new use is then rejected with it
    std::map<TensorKey, std::vector<bool>> surveys_;  // for a tensor that has had an inquiry: who has submitted it

    std::unique_ptr<framework::PacerPolicy> policy_;
    std::map<std::uint64_t, Eligible> eligible_;
    std::uint64_t last_id_ = 0;
    std::deque<std::uint64_t> in_flight_;  // the size of each chunk that has not ended here
    std::uint64_t bytes_in_flight_ = 0;
};

}  // namespace tenon::base
