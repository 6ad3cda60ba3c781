#include "base/teams/team_state.hpp"

#include "base/collectives/refusal.hpp"
#include "base/pacer/pacer.hpp"
#include "base/progress/lost_errors.hpp"
#include "base/runtime/job.hpp"
#include "utils/text.hpp"

#include <tenon/error.hpp>

#include <fmt/core.h>

#include <cstring>

namespace tenon::base {

namespace {

std::optional<std::size_t> size_if_set(const params::Value& value) {
    return value.is_set ? std::optional(value.size()) : std::nullopt;
}

/// A roll call that the caller waits for.
class Settlement final : public Collective {
public:
    Settlement(const Call& call, RollCall& roll_call, std::uint64_t serial)
        : Collective(call), roll_call_(roll_call), serial_(serial) {}

    bool start(const Stamp& /*stamp*/) override {
        roll_call_.answer(serial_, [is_settled = is_settled_] { *is_settled = true; });
        return test();
    }
    bool test() override { return *is_settled_; }

private:
    RollCall& roll_call_;
    std::uint64_t serial_;
    std::shared_ptr<bool> is_settled_ = std::make_shared<bool>();  // the answer may outlive a call that fails
};

}  // namespace

TeamState::Turn::Turn(TeamState& team, const char* call) : team_(team) {
    team.engine_.require_may_block(call);
    const char* other = nullptr;
    if (!team.turn_.compare_exchange_strong(other, call)) throw_out_of_turn(call, other);
    try {
        if (team.agenda_.has_failed()) team.start_over();
    } catch (...) {
        team.turn_ = nullptr;
        throw;
    }
}

std::shared_ptr<TeamState> TeamState::open(Job& job, Members members, std::uint64_t id) {
    auto team = std::make_shared<TeamState>(job, std::move(members), id);
    team->pacer_ = std::make_unique<Pacer>(*team, id | Label::pacer_bit);
    job.switchboard().add({team, &team->agenda_});
    job.switchboard().add({team, team->pacer_.get()});
    return team;
}

std::shared_ptr<TeamState> TeamState::open_channel() {
    channel_ = std::make_shared<TeamState>(job_, members(), post_.id() | Label::channel_bit);
    channel_->shape_ = shape_;
    channel_->components_ =
        std::make_unique<TeamComponents>(*channel_, std::exchange(spare_lot_, std::nullopt).value());
    channel_->components_->create_coll(channel_->shape_);
    if (shape_.mapped != 0) channel_->agenda_.expect_stores();
    job_.switchboard().add({channel_, &channel_->agenda_});
    return channel_;
}

TeamState::~TeamState() = default;

TeamState::TeamState(Job& job, Members members, std::uint64_t id)
    : job_(job),
      engine_(job.engine()),
      circle_(std::make_shared<Circle>(std::move(members))),
      shape_(),
      heaps_(static_cast<std::size_t>(size())),
      desk_{.checks_every_call = job.parameters()["coll_check"].boolean()},
      post_(job.messenger(), circle_->members, id),
      roll_call_(post_),
      agenda_(
          job.switchboard(),
          {job.peers(), job.memory(), engine_, job.heap().bytes(), size_if_set(job.parameters()["coll_eager_size"])},
          post_, roll_call_) {
    heaps_[static_cast<std::size_t>(rank())] = job.heap().bytes().data();
}

void TeamState::choose_components() {
    shape_ = framework::shape_of(sites(), job_.atlas().is_crowded, job_.atlas().nodes_are_mapped);
    make_components(&spare_lot_);
    if (shape_.mapped != 0) agenda_.expect_stores();
    announce(components_->plan());
    if (other_components_) announce(other_components_->plan());
    if (members().is_world()) job_.choices().add(pacer_->selection(), {});
}

void TeamState::make_components(std::optional<TeamComponents::Lot>* spare) {
    Experiment* const experiment = job_.experiment();
    components_ =
        TeamComponents::choose(*this, experiment == nullptr ? job_.configuration() : experiment->side(0), spare);
    if (experiment == nullptr) return;
    other_components_ = TeamComponents::choose(*this, experiment->side(1));
    desk_.steering = std::make_unique<Steering>(*this, *experiment);
}

void TeamState::announce(const framework::TeamPlan& plan) {
    for (auto* names = selected_.begin(); const framework::Plan* one : {&plan.barrier, &plan.coll}) {
        std::vector<std::string> all = utils::split(*names, ',');
        std::ranges::copy_if(one->selection.chosen(), std::back_inserter(all),
                             [&](auto& name) { return std::ranges::count(all, name) == 0; });
        *names++ = utils::join(all, ",");
    }
    for (const framework::Plan* one : plan.all()) job_.choices().add(one->selection, one->fallbacks);
    if (rank() != 0) return;
    for (const framework::Plan* one : plan.all()) {
        for (const std::string& fallback : one->fallbacks) job_.report_once(fallback);
    }
    const bool is_explained_with_the_job = members().is_world() && &plan == &components_->plan();
    if (is_explained_with_the_job || job_.place().rank != 0 || !job_.parameters()["mca_explain"].boolean()) return;
    job_.report_once(plan.barrier.explain());
    job_.report_once(plan.coll.explain());
}

std::vector<Block> TeamState::dismantle_components() {
    std::vector<Block> blocks;
    for (TeamComponents* components : {components_.get(), other_components_.get()}) {
        if (components != nullptr) std::ranges::copy(components->dismantle(), std::back_inserter(blocks));
    }
    return blocks;
}

void TeamState::close() {
    pacer_->close([this] { agenda_.close([this] { dismantle(); }); });
}

void TeamState::dismantle() {
    std::vector<Block> blocks = dismantle_components();
    if (spare_lot_) blocks.push_back(spare_lot_->area);
    for (const Block& block : blocks) job_.heap().give_back(block.offset, block.size, true);
    if (channel_) channel_->dismantle();
    if (pacer_) job_.switchboard().remove(pacer_->post().id());
    job_.switchboard().remove(post_.id());
}

std::vector<framework::Site> TeamState::sites() const {
    std::vector<framework::Site> sites(static_cast<std::size_t>(size()));
    for (int member = 0; member < size(); ++member) {
        sites[static_cast<std::size_t>(member)].node = job_.atlas().node_of(members().in_world(member));
    }
    return sites;
}

int TeamState::ranks_on_this_node() const {
    const auto is_member = [this](int in_world) { return members().from_world(in_world) >= 0; };
    return static_cast<int>(std::ranges::count_if(job_.place().local_ranks, is_member));
}

std::string TeamState::name() const {
    return members().is_world() ? "the world team" : fmt::format("a team of {} rank{}", size(), size() == 1 ? "" : "s");
}

std::optional<std::string> TeamState::selected(std::string_view framework) const {
    if (framework == framework::barrier_framework().name) return selected_[0];
    if (framework == framework::coll_framework().name) return selected_[1];
    if (framework == framework::pacer_framework().name) return utils::join(pacer_->selection().chosen(), ",");
    return std::nullopt;
}

int TeamState::reach(int rank) {
    const int in_world = members().in_world(rank);
    if (std::byte* heap = job_.memory().mapped(in_world))
        heaps_[static_cast<std::size_t>(rank)].store(heap, std::memory_order_release);
    return in_world;
}

void TeamState::refuse(const char* call, const std::exception_ptr& error) {
    engine_.require_may_block(call);
    prepare_for(call);
    Refusal refusal(call, error);
    agenda_.run(refusal, Activity::collective);
    std::rethrow_exception(error);
}

void TeamState::release(std::vector<Block> blocks) {
    roll_call_.answer(next_serial(), [&heap = job_.heap(), blocks = std::move(blocks)] {
        for (const Block& block : blocks) heap.give_back(block.offset, block.size, true);
    });
}

std::vector<std::uint64_t> TeamState::gather(const Call& call, std::span<const std::uint64_t> own) {
    std::vector<std::uint64_t> words(own.size() * static_cast<std::size_t>(size()));
    std::ranges::copy(own, words.begin() + std::ssize(own) * rank());
    combine(call, words, add);
    return words;
}

std::string TeamState::share_text(const std::string& text, int root) {
    const std::uint64_t length = highest(std::array<std::uint64_t, 1>{rank() == root ? text.size() : 0})[0];
    std::vector<std::uint64_t> words(length / sizeof(std::uint64_t) + 1);
    if (rank() == root) std::memcpy(words.data(), text.data(), length);
    combine(a_step, words, add);
    return {reinterpret_cast<const char*>(words.data()), length};
}

std::optional<TeamState::Objection> TeamState::first_objection(const std::string& reason) {
    const auto from_end = static_cast<std::uint64_t>(reason.empty() ? 0 : size() - rank());
    const int lowest = size() - static_cast<int>(highest(std::array{from_end})[0]);
    if (lowest == size()) return std::nullopt;
    return Objection{lowest, share_text(reason, lowest)};
}

void TeamState::seal() {
    combine(a_step, {}, nullptr, Activity::seal);
    job_.post_office().begin_next_epoch(*circle_);
    job_.exchange().note_next_epoch();
}

void TeamState::settle_releases() {
    Settlement settlement(a_step, roll_call_, next_serial());
    agenda_.run(settlement, Activity::collective, false);
}

void TeamState::combine(const Call& call, std::span<std::uint64_t> words, CombineWords how, Activity activity) {
    Meeting meeting(call, meet(agenda_.transfers(), members(), words, how));
    agenda_.run(meeting, activity);
}

// The next calls pair up only if the ranks have made equally many. Components that were cancelled are made anew.
void TeamState::start_over() {
    const Agenda::Failure failure = agenda_.start_over();
    try {
        const auto [most, inverse_of_least, serial] =
            highest(std::array{failure.calls_made, ~failure.calls_made, serial_},
                    {.name = "the first call after a failed one"});
        if (most != ~inverse_of_least) {
            throw Disagreement(
                fmt::format("{} cannot go on, because its ranks had made different numbers of calls when this "
                            "happened: {}",
                            name(), message_of(failure.error)));
        }
        serial_ = serial;
        desk_.calls_since_meeting = 0;
        release(dismantle_components());
        make_components(nullptr);
    } catch (...) {
        agenda_.fail(std::current_exception());
        throw;
    }
}

}  // namespace tenon::base
