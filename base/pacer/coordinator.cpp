#include "base/pacer/coordinator.hpp"

#include "utils/number_ranges.hpp"

#include <tenon/error.hpp>

#include <fmt/core.h>

#include <algorithm>
#include <set>

namespace tenon::base {
namespace {

utils::Bytes bytes_in(const std::string& text) { return std::as_bytes(std::span(text)); }

// Each call has a function object of its own, so those with the program's code are never fused.
std::uint64_t kind_of(Outline outline) {
    outline.count = 0;
    return outline.runs_program_code != 0 ? 0 : outline.call().signature(0) | 1;
}

}  // namespace

std::string describe_duplicate(const std::string& rank) {
    return rank +
           " has submitted that name twice while it was pending. The name works again after the team's next barrier or "
           "blocking collective";
}

Coordinator::Coordinator(Means means) : means_(std::move(means)) { means_.pad.write_to_all({Note::Form::watch}); }

void Coordinator::hear(int rank, Note note) {
    if (note.form == Note::Form::submission) {
        const auto epoch = utils::take<BarrierEpoch>(note.body);
        const auto outline = utils::take<Outline>(note.body);
        gather(rank, note.key, epoch, outline, note.text());
    } else if (note.form == Note::Form::duplicate) {
        note_duplicate(rank, note.key, utils::take<BarrierEpoch>(note.body));
    } else if (note.form == Note::Form::inquiry) {
        answer_inquiry(rank, note.key);
    } else {
        note_parting(rank);
    }
}

void Coordinator::gather(int rank, TensorKey key, BarrierEpoch epoch, const Outline& outline,
                         const std::string& fault) {
    const auto index = static_cast<std::size_t>(rank);
    std::list<Gathering>& uses = gatherings_[key];
    auto use = std::ranges::find_if(uses, [&](const Gathering& one) { return !one.has_submitted[index]; });
    const bool is_for_duplicated = use != uses.end() && use->was_duplicated;
    const auto suspension = suspensions_.find(key);
    const bool is_suspended = suspension != suspensions_.end() && epoch <= suspension->second.last;
    if ((is_suspended && !is_for_duplicated) || (use == uses.end() && !parting_.empty())) {
        if (uses.empty()) gatherings_.erase(key);
        return reject(rank, key, is_suspended ? suspension->second.why : parting_);
    }
    // This rank may have had to begin an epoch to make the call that fails. It must not miss the others' next step.
    if (is_for_duplicated) suspend_through(epoch, key);
    if (use == uses.end()) {
        const int size = means_.members.size();
        use = uses.insert(uses.end(),
                          {std::vector<bool>(static_cast<std::size_t>(size)), size, rank, outline, epoch, epoch});
    }
    use->has_submitted[index] = true;
    use->earliest = std::min(use->earliest, epoch);
    use->latest = std::max(use->latest, epoch);
    use->outline.priority = std::min(use->outline.priority, outline.priority);

    if (!use->fault.empty()) {
        reject(rank, key, use->fault);
    } else if (!fault.empty()) {
        reject_all(*use, key, fmt::format("on {}, {}", means_.members.name_of(rank), fault));
    } else if (outline.call().signature(0) != use->outline.call().signature(0)) {
        std::array sides = {std::pair(use->first_rank, use->outline.call().describe()),
                            std::pair(rank, outline.call().describe())};
        std::ranges::sort(sides);
        reject_all(*use, key,
                   fmt::format("the ranks disagree on it: {} submitted {}, and {} submitted {}",
                               means_.members.name_of(sides[0].first), sides[0].second,
                               means_.members.name_of(sides[1].first), sides[1].second));
    }
    if (--use->missing > 0) return;
    if (use->fault.empty()) admit(*use, key);
    if (!use->was_duplicated) suspensions_.erase(key);
    uses.erase(use);
    if (uses.empty()) gatherings_.erase(key);
}

void Coordinator::reject(int rank, TensorKey key, const std::string& why) const {
    means_.pad.write(rank, {Note::Form::rejection, key, bytes_in(why)});
}

void Coordinator::reject_all(Gathering& gathering, TensorKey key, std::string why) const {
    if (!gathering.fault.empty()) return;
    gathering.fault = std::move(why);
    for (int rank = 0; rank < means_.members.size(); ++rank) {
        if (gathering.has_submitted[static_cast<std::size_t>(rank)]) reject(rank, key, gathering.fault);
    }
}

void Coordinator::admit(Gathering& gathering, TensorKey key) {
    const Outline& outline = gathering.outline;
    if (outline.bytes() == 0) {
        in_flight_.push_back(0);
        return means_.pad.write_to_all({Note::Form::last_piece, key, utils::bytes_of(std::uint64_t{0})});
    }
    try {
        if (!policy_) policy_ = means_.choose_policy();
    } catch (const SettingError& error) {
        return reject_all(gathering, key, error.what());
    }
    eligible_[++last_id_] = {key, outline.bytes(), outline.element.size, kind_of(outline)};
    policy_->add({sizeof(tenon_pacer_tensor), outline.priority, last_id_, means_.name_of(key).c_str(), outline.bytes(),
                  outline.element.size, kind_of(outline)});
}

// The rank's first call fails too, unless it has been admitted. That use still takes one call from each other rank.
void Coordinator::note_duplicate(int rank, TensorKey key, BarrierEpoch epoch) {
    Suspension& suspension = suspensions_[key];
    suspension.why = describe_duplicate(means_.members.name_of(rank));
    std::list<Gathering>& uses = gatherings_[key];
    for (Gathering& use : uses) {
        const auto index = static_cast<std::size_t>(rank);
        if (use.has_submitted[index]) {
            use.was_duplicated = true;
            epoch = std::max(epoch, use.latest);
            reject_all(use, key, suspension.why);
        } else if (use.was_duplicated) {
            use.has_submitted[index] = true;  // its first call was for an earlier use, so this one takes the duplicate
            --use.missing;
        }
    }
    uses.remove_if([](const Gathering& use) { return use.missing == 0; });
    suspend_through(epoch, key);
    if (uses.empty()) gatherings_.erase(key);
}

// Within one epoch, a rank's call must not wait for those that the others have had rejected.
void Coordinator::suspend_through(BarrierEpoch epoch, TensorKey key) {
    Suspension& suspension = suspensions_.at(key);
    suspension.last = std::max(suspension.last, epoch);
    gatherings_.at(key).remove_if([&](Gathering& use) {
        if (use.was_duplicated || use.earliest > suspension.last) return false;
        suspension.last = std::max(suspension.last, use.latest);
        reject_all(use, key, suspension.why);
        return true;
    });
}

void Coordinator::note_parting(int rank) {
    const std::string why =
        means_.members.name_of(rank) + " has dropped the team or shut Tenon down, without submitting it";
    if (parting_.empty()) parting_ = why;
    for (auto& [key, uses] : gatherings_) {
        for (Gathering& use : uses) {
            if (!use.has_submitted[static_cast<std::size_t>(rank)]) reject_all(use, key, why);
        }
    }
}

void Coordinator::answer_inquiry(int rank, TensorKey key) const {
    std::vector<int> lacking;
    const auto uses = gatherings_.find(key);
    if (uses != gatherings_.end()) {
        const auto is_its = [&](const Gathering& use) {
            return use.fault.empty() && use.has_submitted[static_cast<std::size_t>(rank)];
        };
        const auto use = std::ranges::find_if(uses->second, is_its);
        for (int other = 0; use != uses->second.end() && other < means_.members.size(); ++other) {
            if (!use->has_submitted[static_cast<std::size_t>(other)]) lacking.push_back(means_.members.in_world(other));
        }
    }
    std::ranges::sort(lacking);
    means_.pad.write(rank, {Note::Form::lacking, key, bytes_in(lacking.empty() ? "" : utils::name_ranks(lacking))});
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
            throw Error(fmt::format("the pacer '{}' has tensors, and lets nothing go", policy_->name()));
        if (chunk.empty()) return;
        hand_out(chunk);
    }
}

void Coordinator::hand_out(std::span<const tenon_pacer_piece> chunk) {
    std::set<std::uint64_t> seen;
    std::uint64_t& bytes = in_flight_.emplace_back();
    for (const tenon_pacer_piece& piece : chunk) {
        const auto found = eligible_.find(piece.tensor);
        if (found == eligible_.end() || piece.bytes == 0 || piece.bytes > found->second.bytes_left ||
            piece.bytes % found->second.element_size != 0 || !seen.insert(piece.tensor).second)
            throw Error(fmt::format("the pacer '{}' has handed out a piece that fits no tensor", policy_->name()));
        if (chunk.size() > 1 &&
            (found->second.kind == 0 || found->second.kind != eligible_.at(chunk.front().tensor).kind))
            throw Error(fmt::format("the pacer '{}' has fused tensors of different kinds", policy_->name()));
        bytes += piece.bytes;
    }
    bytes_in_flight_ += bytes;
    for (const tenon_pacer_piece& piece : chunk) {
        Eligible& tensor = eligible_.at(piece.tensor);
        means_.pad.write_to_all({&piece == &chunk.back() ? Note::Form::last_piece : Note::Form::piece, tensor.key,
                                 utils::bytes_of(piece.bytes)});
        tensor.bytes_left -= piece.bytes;
        if (tensor.bytes_left == 0) eligible_.erase(piece.tensor);
    }
}

}  // namespace tenon::base
