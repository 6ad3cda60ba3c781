#include "base/team/pacer.hpp"

#include "base/coll/team_dispatcher.hpp"
#include "base/progress/lost_errors.hpp"
#include "base/tasks/task_pool.hpp"
#include "utils/text.hpp"

#include <tenon/error.hpp>

#include <fmt/core.h>

#include <algorithm>
#include <chrono>
#include <cstdint>
#include <exception>
#include <memory>
#include <mutex>
#include <optional>
#include <span>
#include <string>
#include <utility>
#include <vector>

namespace tenon::base {
namespace {

constexpr std::size_t longest_name = 1024;
constexpr std::size_t most_reported = 4;

std::string name_call(const Tensor& tensor) {
    return fmt::format("{} {}", tensor.desc.call().name.text, utils::quote(tensor.name));
}

// The error for a tensor whose submissions on the ranks do not match.
std::exception_ptr failure_of(const Tensor& tensor, const std::string& why) {
    return std::make_exception_ptr(Disagreement(fmt::format("{} has failed: {}", name_call(tensor), why)));
}

std::unique_ptr<Tensor> make_tensor(const detail::Request& request, const Named& named, int ranks) {
    const detail::Reducer* const reducer = request.reducer;
    const TensorDesc desc{.count = request.output_count,
                          .element = request.element,
                          .reduction = reducer == nullptr ? detail::Reduction::absent : reducer->reduction,
                          .root = request.root,
                          .priority = named.priority,
                          .runs_program_code = reducer != nullptr && reducer->runs_program_code ? 1U : 0U};
    auto tensor = std::make_unique<Tensor>(
        Tensor{named.name, TensorKey::of(named.name), desc, request, nullptr, std::chrono::steady_clock::now()});
    if (named.name.empty() || named.name.size() > longest_name)
        tensor->fault = fmt::format("its name has {} bytes, and needs 1 to {}", named.name.size(), longest_name);
    if (request.root < 0 || request.root >= ranks)
        tensor->fault = fmt::format("the root {} is out of range: the team has {} ranks", request.root, ranks);
    return tensor;
}

/// Inquiries are made often enough for a stall report to have fresh answers.
std::chrono::nanoseconds time_between_inquiries(const params::Registry& parameters) {
    std::chrono::nanoseconds time = std::chrono::hours(1);
    for (const char* limit : {"stall_warning", "stall_timeout"}) {
        if (parameters[limit].integer > 0) time = std::min(time, parameters[limit].duration() / 4);
    }
    return time;
}

}  // namespace

void Pacer::DeferredCompletions::end(Tensor& tensor) {
    ++pacer_.ending_;
    ended_.push_back(pacer_.pending_.remove(tensor.key));
}

Pacer::DeferredCompletions::~DeferredCompletions() {
    for (const std::unique_ptr<Tensor>& tensor : ended_) {
        if (tensor->error) tensor->future->fail(tensor->error);
        pacer_.team_.engine().count_background_work(-1);
        tensor->future->finish();
        --pacer_.ending_;
    }
    if (closing) closing();
}

Pacer::Pacer(TeamState& team, const Deps& deps, std::uint64_t id, std::size_t largest_message)
    : team_(team),
      deps_(deps),
      channel_(deps.am_dispatcher, team.group(), id),
      tree_(team.group()),
      control_(deps.am_dispatcher, channel_, largest_message),
      combiner_(tree_, control_, [this](const ControlMessage& message) { pass_up(message); }) {}

void Pacer::submit(const detail::Request& request, const Named& named, detail::StateReference future) {
    team_.engine().require_open("a named collective");
    deps_.tasks.adopt(*future, detail::FutureState::Kind::collective);
    std::unique_ptr<Tensor> tensor = make_tensor(request, named, team_.size());
    tensor->future = std::move(future);
    if (const std::unique_ptr<Tensor> duplicate = pending_.add(std::move(tensor), epoch_)) {
        duplicate->future->fail(failure_of(*duplicate, describe_duplicate("this rank")));
        duplicate->future->finish();
    } else {
        team_.engine().count_background_work(1);
    }
    deps_.team_dispatcher.activate(channel_.id());
    advance(false, false);
    team_.engine().request_tick();
    team_.engine().wake();
    team_.engine().handoff().note_leaving();
}

void Pacer::close(std::function<void()> then) {
    std::unique_lock lock(lock_);
    if (!pending_.is_empty()) when_closed_ = std::exchange(then, nullptr);
    lock.unlock();
    begin_shutdown();
    advance(false, false);
    if (then) then();
}

void Pacer::begin_shutdown() {
    is_leaving_ = true;
    has_new_state_ = true;
    deps_.team_dispatcher.activate(channel_.id());
}

framework::Selection Pacer::selection() const {
    framework::Selection selection = framework::select_pacer(deps_.configuration, team_.shape(), team_.name());
    if (const std::vector<std::string> names = selection.ranked(); !names.empty()) {
        selection.choose(names.front());
        selection.choose_wrappers([](framework::Component& /*wrapper*/) {});
    }
    return selection;
}

bool Pacer::advance(bool may_run_program_code) { return advance(true, may_run_program_code); }

bool Pacer::advance(bool may_move, bool may_run_program_code) {
    DeferredCompletions completions(*this);
    const std::unique_lock lock(lock_, std::try_to_lock);
    if (!lock) return false;
    bool moved = false;
    try {
        moved = negotiate(completions);
        if (may_move && !chunks_.empty() && move_chunk(may_run_program_code, completions)) {
            if (coordinator_) has_new_state_ = true;
            negotiate(completions);
            moved = true;
        }
    } catch (...) {
        team_.engine().fail_job("the pacer", std::current_exception());
        team_.engine().halt_transports();
        fail_locked(std::current_exception(), completions);
    }
    if (pending_.is_empty()) completions.closing = std::exchange(when_closed_, nullptr);
    // This call was not allowed to run a user-defined reduction, and the next chunk may need one. Wake the sleeping
    // threads, so that one that may run the program's code continues with that chunk.
    if (moved && !may_run_program_code) team_.engine().wake();
    return moved;
}

// Announces new submissions, handles incoming control messages, and on rank 0 plans chunks. Returns false if there was
// nothing to do.
bool Pacer::negotiate(DeferredCompletions& completions) {
    if (!has_input()) return false;
    do {
        has_new_state_ = false;
        const bool is_leaving = is_leaving_;  // read first, so that `leaving` is sent after all submissions
        for (const Pending::Arrival arrival : pending_.take_arrivals()) announce(arrival);
        channel_.read([&](const Packet& packet) {
            ControlChannel::read(packet.payload, [&](const ControlMessage& message) {
                if (!has_failed_) on_packet(packet.source, message, completions);
            });
        });
        if (is_leaving && std::exchange(must_report_leaving_, false) && !has_failed_) {
            const ControlMessage::Leaving leaving{team_.rank(), oldest_unordered().empty() ? 0U : 1U};
            combiner_.on_packet(team_.rank(), {ControlMessage::Type::leaving, {}, utils::bytes_of(leaving)});
        }
        if (coordinator_) coordinator_->plan();
        control_.flush();
    } while (channel_.has_packets());
    return true;
}

// Tells the coordinator of a submission. The duplicate team is created first, so it exists on all ranks before any
// chunk is sent on it.
void Pacer::announce(Pending::Arrival arrival) {
    if (has_failed_) return;
    if (!executor_) executor_.emplace(team_.open_dup(), deps_.tasks);
    const int rank = team_.rank();
    if (arrival.is_duplicate) {
        const ControlMessage::Duplicate duplicate{rank, arrival.epoch};
        return combiner_.on_packet(rank, {ControlMessage::Type::duplicate, arrival.key, utils::bytes_of(duplicate)});
    }
    const Tensor& tensor = *pending_.find(arrival.key);
    const ControlMessage::Submission submission{rank, 1, arrival.epoch, arrival.epoch, tensor.desc};
    const std::string body = std::string(reinterpret_cast<const char*>(&submission), sizeof submission) + tensor.fault;
    combiner_.on_packet(rank, {ControlMessage::Type::submission, arrival.key, std::as_bytes(std::span(body))});
    if (surveyed_.erase(arrival.key) != 0) control_.write(0, {ControlMessage::Type::submitted, arrival.key});
}

void Pacer::on_packet(int source, const ControlMessage& message, DeferredCompletions& completions) {
    if (message.type < ControlMessage::Type::inquiry) return combiner_.on_packet(source, message);
    if (message.type < ControlMessage::Type::watch) return coordinator().on_packet(source, message);
    if (message.type < ControlMessage::Type::rejection) {
        for (const int child : tree_.children) control_.write(child, message);
    }
    on_response(message, completions);
}

void Pacer::pass_up(const ControlMessage& message) {
    if (tree_.parent < 0) return coordinator().on_packet(0, message);
    control_.write(tree_.parent, message);
}

Coordinator& Pacer::coordinator() {
    if (coordinator_) return *coordinator_;
    if (team_.rank() != 0) throw Error("a control message for the coordinator has reached another rank");
    const auto choose_policy = [this] {
        framework::Selection selection = framework::select_pacer(deps_.configuration, team_.shape(), team_.name());
        auto policy = selection.choose_first(
            [&](framework::Component& one) { return std::make_unique<framework::PacerPolicy>(one, team_.shape()); });
        selection.choose_wrappers([&](framework::Component& wrapper) { policy->wrap(wrapper); });
        for (const std::string& fallback : selection.fallbacks()) deps_.selection_log.report_once(fallback);
        return policy;
    };
    const auto name_of = [this](TensorKey key) {
        const Tensor* const tensor = pending_.find(key);
        return tensor == nullptr ? "" : tensor->name;
    };
    coordinator_ =
        std::make_unique<Coordinator>(Coordinator::Deps{control_, combiner_, team_.group(), name_of, choose_policy});
    return *coordinator_;
}

void Pacer::on_response(ControlMessage message, DeferredCompletions& completions) {
    if (message.type == ControlMessage::Type::watch) {
        must_report_leaving_ = true;
        return;
    }
    Tensor* const tensor = pending_.find(message.key);
    if (message.type == ControlMessage::Type::lacking) {
        open_inquiries_ -= std::min<std::size_t>(open_inquiries_, 1);
        if (tensor != nullptr) tensor->lacking = message.text();
        return;
    }
    if (message.type == ControlMessage::Type::survey) {
        if (tensor != nullptr && tensor->ordered == 0)
            return control_.write(0, {ControlMessage::Type::submitted, message.key});
        surveyed_.insert(message.key);
        return;
    }
    if (message.type == ControlMessage::Type::rejection && tensor != nullptr && tensor->ordered == 0) {
        tensor->error = failure_of(*tensor, message.text());
        return completions.end(*tensor);
    }
    const bool is_piece =
        message.type == ControlMessage::Type::piece || message.type == ControlMessage::Type::last_piece;
    const auto size = is_piece ? utils::take<std::uint64_t>(message.body) : 0;
    if (!is_piece || tensor == nullptr || size > tensor->desc.bytes() - tensor->ordered)
        throw Error("the coordinator has sent a control message that fits no tensor");
    next_chunk_.push_back({tensor, std::exchange(tensor->ordered, tensor->ordered + size), size});
    if (message.type == ControlMessage::Type::last_piece) chunks_.push_back(std::exchange(next_chunk_, {}));
}

// Advances the first chunk, and returns true when it has ended. A chunk that fails leaves the ranks in step, since it
// fails on all of them.
bool Pacer::move_chunk(bool may_run_program_code, DeferredCompletions& completions) {
    const Chunk& chunk = chunks_.front();
    if (!may_run_program_code && chunk.front().tensor->desc.runs_program_code != 0) return false;
    try {
        if (!moving_) moving_ = executor_->move(chunk);
        if (!moving_->test()) return false;
    } catch (...) {
        if (!executor_->has_fatal_error()) throw;
        for (const Piece& piece : chunk) piece.tensor->error = std::current_exception();
    }
    moving_.reset();
    for (const Piece& piece : chunk) {
        if (piece.is_last()) completions.end(*piece.tensor);
    }
    chunks_.pop_front();
    if (coordinator_) coordinator_->end_chunk();
    return true;
}

// The oldest few tensors of which no byte is in a chunk yet.
std::vector<Tensor*> Pacer::oldest_unordered() {
    std::vector<Tensor*> tensors = pending_.all();
    std::erase_if(tensors, [](const Tensor* tensor) { return tensor->ordered != 0; });
    std::ranges::sort(tensors, {}, &Tensor::submitted_at);
    tensors.resize(std::min(tensors.size(), most_reported));
    return tensors;
}

void Pacer::review() {
    const std::unique_lock lock(lock_, std::try_to_lock);
    if (!lock || open_inquiries_ != 0 || pending_.is_empty()) return;
    const Clock::time_point now = Clock::now();
    if (now < next_inquiry_) return;
    const std::chrono::nanoseconds interval = time_between_inquiries(team_.parameters());
    next_inquiry_ = now + interval / 2;
    for (const Tensor* tensor : oldest_unordered()) {
        if (now - tensor->submitted_at < interval) break;
        control_.write(0, {ControlMessage::Type::inquiry, tensor->key});
        ++open_inquiries_;
    }
    control_.flush();
}

// A tensor that all ranks have submitted is only waiting for its turn, and is not reported. While chunks are running,
// the same is assumed of a tensor whose inquiry has no answer yet.
std::optional<UnfinishedCall> Pacer::unfinished() {
    const std::unique_lock lock = utils::lock_unless_stuck(lock_);
    if (!lock) return std::nullopt;
    std::vector<Tensor*> tensors = oldest_unordered();
    std::erase_if(tensors,
                  [&](const Tensor* tensor) { return tensor->lacking ? tensor->lacking->empty() : !chunks_.empty(); });
    if (tensors.empty()) return std::nullopt;
    const std::string silent =
        fmt::format("rank {}, which coordinates, or it does not answer", team_.group().in_world(0));
    std::vector<std::string> parts;
    parts.reserve(tensors.size() + 1);
    for (const Tensor* tensor : tensors)
        parts.push_back(fmt::format("{} by {}", utils::quote(tensor->name), tensor->lacking.value_or(silent)));
    if (const std::size_t all = pending_.all().size(); all > tensors.size())
        parts.push_back(fmt::format("{} more are pending", all - tensors.size()));
    return UnfinishedCall{.team = channel_.id(),
                          .call = static_cast<std::uint64_t>(tensors.front()->submitted_at.time_since_epoch().count()),
                          .last_made = 0,
                          .name = name_call(*tensors.front()),
                          .lacking = "Not submitted: " + utils::join(parts, "; ") + '.'};
}

void Pacer::fail(const std::exception_ptr& error) noexcept {
    DeferredCompletions completions(*this);
    const std::scoped_lock lock(lock_);
    fail_locked(error, completions);
}

void Pacer::fail_locked(const std::exception_ptr& error, DeferredCompletions& completions) noexcept {
    has_failed_ = true;
    pending_.close(error);
    if (executor_) executor_->fail(error);
    moving_.reset();
    chunks_.clear();
    next_chunk_.clear();
    coordinator_.reset();
    for (Tensor* tensor : pending_.all()) {
        tensor->error = nullptr;
        tensor->future->cancel(error);
        completions.end(*tensor);
    }
}

}  // namespace tenon::base
