#include "base/team/pacer_coordinator.hpp"

#include "utils/number_ranges.hpp"

#include <tenon/error.hpp>

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <cstdint>
#include <set>
#include <span>
#include <string>
#include <utility>
#include <vector>

namespace tenon::base {
namespace {

utils::Bytes bytes_in(const std::string& text) { return std::as_bytes(std::span(text)); }

// Only tensors of the same kind may be fused. Kind 0, which is never fused, is for the program's own operations, since
// each call has a function object of its own.
std::uint64_t kind_of(TensorDesc desc) {
    desc.count = 0;
    return desc.runs_program_code != 0 ? 0 : desc.call().signature(0) | 1;
}

}  // namespace

std::string describe_duplicate(const std::string& rank) {
    return rank +
           " has submitted that name twice while it was pending. The name works again after the team's next barrier or "
           "blocking collective";
}

Coordinator::Coordinator(Deps deps) : deps_(std::move(deps)) { send_down({ControlMessage::Type::watch}); }

// A notice needs no handling. The first one has had this object created.
void Coordinator::on_packet(int source, ControlMessage message) {
    if (message.type == ControlMessage::Type::submission) {
        const auto submission = utils::take<ControlMessage::Submission>(message.body);
        on_submission(message.key, submission, message.text());
    } else if (message.type == ControlMessage::Type::duplicate) {
        const auto duplicate = utils::take<ControlMessage::Duplicate>(message.body);
        note_duplicate(checked_rank(duplicate.rank), message.key, duplicate.epoch);
    } else if (message.type == ControlMessage::Type::leaving) {
        on_leaving(checked_rank(utils::take<ControlMessage::Leaving>(message.body).rank));
    } else if (message.type == ControlMessage::Type::inquiry) {
        answer_inquiry(source, message.key);
    } else if (message.type == ControlMessage::Type::submitted) {
        if (const auto found = surveys_.find(message.key); found != surveys_.end())
            found->second[static_cast<std::size_t>(source)] = true;
    }
}

int Coordinator::checked_rank(std::int64_t rank) const {
    if (rank < 0 || rank >= deps_.group.size()) throw Error("a control message names a rank that the team lacks");
    return static_cast<int>(rank);
}

// It is not known which of the ranks had which epoch. So if some of them are within a suspension, it is extended to
// all, as it would have been if their submissions had come before the duplicate.
void Coordinator::on_submission(TensorKey key, const ControlMessage::Submission& submission, const std::string& fault) {
    const int first = checked_rank(submission.first_rank);
    const int last = checked_rank(std::int64_t{first} + submission.ranks - 1);
    if (const auto suspension = suspensions_.find(key); suspension != suspensions_.end() &&
                                                        submission.earliest <= suspension->second.last &&
                                                        submission.latest > suspension->second.last)
        suspend_through(submission.latest, key);
    for (int rank = first; rank <= last; ++rank)
        gather(rank, key, rank == first ? submission.earliest : submission.latest, submission.desc, fault);
}

// Adds a rank's submission to the oldest use of the name that lacks this rank, and admits a use that is then complete.
void Coordinator::gather(int rank, TensorKey key, BarrierEpoch epoch, const TensorDesc& desc,
                         const std::string& fault) {
    const auto index = static_cast<std::size_t>(rank);
    std::list<ReadySet>& uses = ready_sets_[key];
    auto use = std::ranges::find_if(uses, [&](const ReadySet& one) { return !one.has_submitted[index]; });
    const bool is_for_duplicated = use != uses.end() && use->was_duplicated;
    const auto suspension = suspensions_.find(key);
    const bool is_suspended = suspension != suspensions_.end() && epoch <= suspension->second.last;
    if ((is_suspended && !is_for_duplicated) || (use == uses.end() && !leaving_error_.empty())) {
        if (uses.empty()) ready_sets_.erase(key);
        return reject(rank, key, is_suspended ? suspension->second.why : leaving_error_);
    }
    // This rank may have had to begin a new epoch to make the submission that fails. Extend the suspension to that
    // epoch, so that the rank does not miss the others' next use of the name.
    if (is_for_duplicated) suspend_through(epoch, key);
    if (use == uses.end()) {
        const int size = deps_.group.size();
        use = uses.insert(uses.end(),
                          {std::vector<bool>(static_cast<std::size_t>(size)), size, rank, desc, epoch, epoch});
    }
    use->has_submitted[index] = true;
    use->earliest = std::min(use->earliest, epoch);
    use->latest = std::max(use->latest, epoch);
    use->desc.priority = std::min(use->desc.priority, desc.priority);

    if (!use->fault.empty()) {
        reject(rank, key, use->fault);
    } else if (!fault.empty()) {
        reject_all(*use, key, fmt::format("on {}, {}", deps_.group.name_of(rank), fault));
    } else if (desc.call().signature(0) != use->desc.call().signature(0)) {
        std::array calls = {std::pair(use->first_rank, use->desc.call().describe()),
                            std::pair(rank, desc.call().describe())};
        std::ranges::sort(calls);
        reject_all(*use, key,
                   fmt::format("the ranks disagree on it: {} submitted {}, and {} submitted {}",
                               deps_.group.name_of(calls[0].first), calls[0].second,
                               deps_.group.name_of(calls[1].first), calls[1].second));
    }
    if (--use->missing > 0) return;
    if (use->fault.empty()) admit(*use, key);
    if (!use->was_duplicated) suspensions_.erase(key);
    uses.erase(use);
    if (uses.empty()) ready_sets_.erase(key);
}

void Coordinator::reject(int rank, TensorKey key, const std::string& why) {
    surveys_.erase(key);
    deps_.control.write(rank, {ControlMessage::Type::rejection, key, bytes_in(why)});
}

void Coordinator::reject_all(ReadySet& ready_set, TensorKey key, std::string why) {
    if (!ready_set.fault.empty()) return;
    ready_set.fault = std::move(why);
    for (int rank = 0; rank < deps_.group.size(); ++rank) {
        if (ready_set.has_submitted[static_cast<std::size_t>(rank)]) reject(rank, key, ready_set.fault);
    }
}

// All ranks have submitted the tensor, so it goes to the policy. An empty tensor becomes a chunk at once.
void Coordinator::admit(ReadySet& ready_set, TensorKey key) {
    const TensorDesc& desc = ready_set.desc;
    surveys_.erase(key);
    if (desc.bytes() == 0) {
        in_flight_.push_back(0);
        return send_down({ControlMessage::Type::last_piece, key, utils::bytes_of(std::uint64_t{0})});
    }
    try {
        if (!policy_) policy_ = deps_.choose_policy();
    } catch (const SettingError& error) {
        return reject_all(ready_set, key, error.what());
    }
    eligible_[++last_id_] = {key, desc.bytes(), desc.element.size, kind_of(desc)};
    policy_->add({sizeof(tenon_pacer_tensor), desc.priority, last_id_, deps_.name_of(key).c_str(), desc.bytes(),
                  desc.element.size, kind_of(desc)});
}

// The rank's first submission fails too, unless it has been admitted. That use of the name still consumes one
// submission from each other rank.
void Coordinator::note_duplicate(int rank, TensorKey key, BarrierEpoch epoch) {
    Suspension& suspension = suspensions_[key];
    suspension.why = describe_duplicate(deps_.group.name_of(rank));
    std::list<ReadySet>& uses = ready_sets_[key];
    for (ReadySet& use : uses) {
        const auto index = static_cast<std::size_t>(rank);
        if (use.has_submitted[index]) {
            use.was_duplicated = true;
            epoch = std::max(epoch, use.latest);
            reject_all(use, key, suspension.why);
        } else if (use.was_duplicated) {
            // The rank's first submission was for an earlier use, so the duplicate counts for this one.
            use.has_submitted[index] = true;
            --use.missing;
        }
    }
    uses.remove_if([](const ReadySet& use) { return use.missing == 0; });
    suspend_through(epoch, key);
    if (uses.empty()) ready_sets_.erase(key);
}

// Extends the suspension to `epoch`, and rejects the uses that began within it. Otherwise a submission could wait for
// others of the same epoch that have already been rejected.
void Coordinator::suspend_through(BarrierEpoch epoch, TensorKey key) {
    Suspension& suspension = suspensions_.at(key);
    suspension.last = std::max(suspension.last, epoch);
    ready_sets_[key].remove_if([&](ReadySet& use) {
        if (use.was_duplicated || use.earliest > suspension.last) return false;
        suspension.last = std::max(suspension.last, use.latest);
        reject_all(use, key, suspension.why);
        return true;
    });
}

void Coordinator::on_leaving(int rank) {
    const std::string why =
        deps_.group.name_of(rank) + " has dropped the team or shut Tenon down, without submitting it";
    if (leaving_error_.empty()) leaving_error_ = why;
    for (auto& [key, uses] : ready_sets_) {
        for (ReadySet& use : uses) {
            if (!use.has_submitted[static_cast<std::size_t>(rank)]) reject_all(use, key, why);
        }
    }
}

void Coordinator::answer_inquiry(int rank, TensorKey key) {
    const bool is_admitted = std::ranges::any_of(eligible_, [&](const auto& one) { return one.second.key == key; });
    std::vector<int> lacking = is_admitted ? std::vector<int>() : survey(key);
    for (int& one : lacking) one = deps_.group.in_world(one);
    std::ranges::sort(lacking);
    deps_.control.write(
        rank, {ControlMessage::Type::lacking, key, bytes_in(lacking.empty() ? "" : utils::name_ranks(lacking))});
}

// Returns the ranks that are not known to have submitted the tensor. Their submissions may be held in the tree, so the
// first call asks them. Their answers correct the result of the next inquiry, which still precedes the stall report.
std::vector<int> Coordinator::survey(TensorKey key) {
    const auto [entry, is_new] = surveys_.try_emplace(key, static_cast<std::size_t>(deps_.group.size()));
    std::vector<bool> has_submitted = entry->second;
    for (const ControlMessage::Submission& held : deps_.combiner.held(key)) {
        for (int index = 0; index < held.ranks; ++index)
            has_submitted[static_cast<std::size_t>(checked_rank(std::int64_t{held.first_rank} + index))] = true;
    }
    const ReadySet* use = nullptr;
    if (const auto uses = ready_sets_.find(key); uses != ready_sets_.end()) {
        const auto found = std::ranges::find_if(uses->second, [](const ReadySet& one) { return one.fault.empty(); });
        if (found != uses->second.end()) use = &*found;
    }
    std::vector<int> lacking;
    for (int rank = 0; rank < deps_.group.size(); ++rank) {
        const auto index = static_cast<std::size_t>(rank);
        if (has_submitted[index] || (use != nullptr && use->has_submitted[index])) continue;
        lacking.push_back(rank);
        if (is_new) deps_.control.write(rank, {ControlMessage::Type::survey, key});
    }
    return lacking;
}

void Coordinator::end_chunk() {
    bytes_in_flight_ -= in_flight_.front();
    in_flight_.pop_front();
}

void Coordinator::plan() {
    while (!eligible_.empty()) {
        const std::span<const tenon_pacer_piece> chunk =
            policy_->next({sizeof(tenon_pacer_load), static_cast<std::uint32_t>(in_flight_.size()), bytes_in_flight_});
        if (chunk.empty() && in_flight_.empty())
            throw Error(policy_->blame(
                "has tensors, and lets nothing go",
                "pacer.h, next: TENON_RETRY is an error while the pacer has tensors and the load is empty"));
        if (chunk.empty()) return;
        send_chunk(chunk);
    }
}

// Checks a chunk that the policy has chosen, and sends its pieces to all ranks.
void Coordinator::send_chunk(std::span<const tenon_pacer_piece> chunk) {
    std::set<std::uint64_t> seen;
    std::uint64_t& bytes = in_flight_.emplace_back();
    for (const tenon_pacer_piece& piece : chunk) {
        const auto found = eligible_.find(piece.tensor);
        if (found == eligible_.end() || piece.bytes == 0 || piece.bytes > found->second.bytes_left ||
            piece.bytes % found->second.element_size != 0 || !seen.insert(piece.tensor).second)
            throw Error(policy_->blame("has handed out a piece that fits no tensor",
                                       "pacer.h, next: each piece is the next whole elements of a different tensor"));
        if (chunk.size() > 1 &&
            (found->second.kind == 0 || found->second.kind != eligible_.at(chunk.front().tensor).kind))
            throw Error(
                policy_->blame("has fused tensors of different kinds",
                               "pacer.h, kind: only tensors of the same kind, which is not 0, may share a chunk"));
        bytes += piece.bytes;
    }
    bytes_in_flight_ += bytes;
    for (const tenon_pacer_piece& piece : chunk) {
        Eligible& tensor = eligible_.at(piece.tensor);
        send_down({&piece == &chunk.back() ? ControlMessage::Type::last_piece : ControlMessage::Type::piece, tensor.key,
                   utils::bytes_of(piece.bytes)});
        tensor.bytes_left -= piece.bytes;
        if (tensor.bytes_left == 0) eligible_.erase(piece.tensor);
    }
}

}  // namespace tenon::base
