#include "base/team/team_state.hpp"

#include "base/coll/invalid_call.hpp"
#include "base/coll/team_dispatcher.hpp"
#include "base/progress/lost_errors.hpp"
#include "base/rpc/rpc_engine.hpp"
#include "base/team/pacer.hpp"
#include "base/team/team_settings.hpp"
#include "utils/text.hpp"

#include <tenon/error.hpp>

#include <fmt/core.h>

#include <cstdint>
#include <cstring>
#include <exception>
#include <span>
#include <string_view>
#include <utility>
#include <vector>

namespace tenon::base {

namespace {

std::optional<std::size_t> size_if_set(const params::Value& value) {
    return value.is_set ? std::optional(value.size()) : std::nullopt;
}

/// An AsyncBarrier that the caller waits for. The barriers of earlier `release` calls complete before it does.
class ReleaseFence final : public Collective {
public:
    ReleaseFence(const Call& call, AsyncBarrier& async_barrier, std::uint64_t serial)
        : Collective(call), async_barrier_(async_barrier), serial_(serial) {}

    bool start(const CallId& /*call_id*/) override {
        async_barrier_.arrive(serial_, [is_settled = is_settled_] { *is_settled = true; });
        return test();
    }
    bool test() override { return *is_settled_; }

private:
    AsyncBarrier& async_barrier_;
    std::uint64_t serial_;
    std::shared_ptr<bool> is_settled_ = std::make_shared<bool>();  // shared, as the callback may outlive a failed call
};

}  // namespace

TeamState::CallGuard::CallGuard(TeamState& team, const char* call) : team_(team) {
    team.engine().require_may_block(call);
    const char* other = nullptr;
    if (!team.guarded_call_.compare_exchange_strong(other, call)) throw_out_of_turn(call, other);
    try {
        if (team.coll_queue_.has_failed()) team.start_over();
    } catch (...) {
        team.guarded_call_ = nullptr;
        throw;
    }
}

std::shared_ptr<TeamState> TeamState::open(const Deps& deps, Group group, std::uint64_t id) {
    auto team = std::make_shared<TeamState>(deps, std::move(group), id);
    team->pacer_ = std::make_unique<Pacer>(
        *team,
        Pacer::Deps{deps.configuration, deps.selection_log, deps.am_dispatcher, deps.team_dispatcher, deps.tasks},
        id | WireTag::pacer_bit, deps.endpoints.largest_message());
    deps.team_dispatcher.add({team, &team->coll_queue_});
    deps.team_dispatcher.add({team, team->pacer_.get()});
    return team;
}

std::shared_ptr<TeamState> TeamState::open_sibling(std::vector<int> in_world, std::uint64_t id) const {
    return open(deps_, {job_map().rank, std::move(in_world)}, id);
}

std::shared_ptr<TeamState> TeamState::open_dup() {
    dup_ = std::make_shared<TeamState>(deps_, group(), channel_.id() | WireTag::dup_bit);
    dup_->shape_ = shape_;
    dup_->components_ =
        std::make_unique<TeamComponents>(*dup_, deps_.storage, std::exchange(spare_area_, std::nullopt).value());
    dup_->components_->create_coll(dup_->shape_);
    if (shape_.mapped != 0) dup_->coll_queue_.expect_stores();
    deps_.team_dispatcher.add({dup_, &dup_->coll_queue_});
    return dup_;
}

TeamState::~TeamState() = default;

TeamState::TeamState(const Deps& deps, Group group, std::uint64_t id)
    : deps_(deps),
      team_epoch_(std::make_shared<TeamEpoch>(std::move(group))),
      shape_(),
      heaps_(2 * static_cast<std::size_t>(size())),
      coll_state_{.checks_every_call = parameters()["coll_check"].boolean()},
      channel_(deps.am_dispatcher, team_epoch_->group, id),
      async_barrier_(channel_),
      coll_queue_(deps.team_dispatcher,
                  {deps.endpoints, deps.rendezvous, engine(), size_if_set(parameters()["coll_eager_size"])}, channel_,
                  async_barrier_) {
    heaps_[static_cast<std::size_t>(rank())] = deps.storage.heap.bytes().data();
}

void TeamState::choose_components() {
    shape_ = framework::shape_of(sites(), job_map().is_oversubscribed, job_map().nodes_are_mapped);
    shape_.guest = job_map().is_guest ? 1 : 0;
    make_components(job_map().is_guest ? nullptr : &spare_area_);  // a guest has no named collectives
    if (shape_.mapped != 0) coll_queue_.expect_stores();
    announce(components_->plan());
    if (other_components_) announce(other_components_->plan());
    if (group().is_world()) deps_.selection_log.add(pacer_->selection(), {});
}

void TeamState::make_components(std::optional<TeamComponents::ComponentArea>* spare) {
    coll_state_.switcher.reset();
    Experiment* const experiment = deps_.settings.experiment();
    if (experiment != nullptr && has_room_for_sides() && make_sides(*experiment, spare)) {
        coll_state_.switcher = std::make_unique<SideSwitcher>(*this, *experiment);
    } else {
        components_ = TeamComponents::choose(*this, deps_.storage, deps_.settings.configuration(), spare);
    }
}

// Collective. A guest's heap is small, and its teams and large calls need that more than an experiment does.
bool TeamState::has_room_for_sides() {
    if (!job_map().is_guest || !deps_.settings.has_experiment_begun()) return true;
    const Heap& heap = deps_.storage.heap;
    return allreduce_max(std::array<std::uint64_t, 1>{heap.used() > heap.limit() / 16 ? 1U : 0U})[0] == 0;
}

// Collective. Returns false, with no components, if the team cannot have both sides. For the world team, the whole job
// then stands aside.
bool TeamState::make_sides(Experiment& experiment, std::optional<TeamComponents::ComponentArea>* spare) {
    Experiment::Plans plans{};
    std::string why_not;
    try {
        components_ = TeamComponents::choose(*this, deps_.storage, experiment.side(0), spare);
        other_components_ = TeamComponents::choose(*this, deps_.storage, experiment.side(1));
        plans = {&components_->plan(), &other_components_->plan()};
        if (!job_map().is_guest) why_not = experiment.why_incomplete(plans);  // a guest leaves the rest to its MPI
    } catch (const SettingError& error) {
        why_not = error.what();
    } catch (const OutOfMemory& error) {
        why_not = error.what();
    }
    if (deps_.settings.has_experiment_begun() ? why_not.empty()
                                              : deps_.settings.begin_experiment(*this, plans, why_not))
        return true;
    std::vector<Block> blocks = dismantle_components();
    if (spare != nullptr && *spare) blocks.push_back(std::exchange(*spare, std::nullopt)->area);
    release(std::move(blocks));
    other_components_.reset();
    return false;
}

// Records the chosen components for `selected` and in the SelectionLog, and prints fallbacks and explanations.
void TeamState::announce(const framework::TeamPlan& plan) {
    for (auto* names = selected_.begin(); const framework::Plan* one : {&plan.barrier, &plan.coll}) {
        std::vector<std::string> all = utils::split(*names, ',');
        std::ranges::copy_if(one->selection.chosen(), std::back_inserter(all),
                             [&](auto& name) { return std::ranges::count(all, name) == 0; });
        *names++ = utils::join(all, ",");
    }
    for (const framework::Plan* one : plan.all()) {
        std::vector<std::string> fallbacks = one->fallbacks;
        std::ranges::copy(one->quiet_fallbacks, std::back_inserter(fallbacks));
        deps_.selection_log.add(one->selection, fallbacks);
    }
    if (rank() != 0) return;
    for (const framework::Plan* one : plan.all()) {
        for (const std::string& fallback : one->fallbacks) deps_.selection_log.report_once(fallback);
    }
    const bool is_explained_with_the_job = group().is_world() && &plan == &components_->plan();
    if (is_explained_with_the_job || job_map().rank != 0 || !parameters()["mca_explain"].boolean()) return;
    deps_.selection_log.report_once(plan.barrier.explain());
    deps_.selection_log.report_once(plan.coll.explain());
}

std::vector<Block> TeamState::dismantle_components() {
    std::vector<Block> blocks;
    for (TeamComponents* components : {components_.get(), other_components_.get()}) {
        if (components != nullptr) std::ranges::copy(components->dismantle(), std::back_inserter(blocks));
    }
    return blocks;
}

void TeamState::close() {
    pacer_->close([this] { coll_queue_.close([this] { dismantle(); }); });
}

void TeamState::dismantle() {
    coll_state_.switcher.reset();
    std::vector<Block> blocks = dismantle_components();
    if (spare_area_) blocks.push_back(spare_area_->area);
    for (const Block& block : blocks) deps_.storage.heap.give_back(block.offset, block.size, true);
    if (dup_) dup_->dismantle();
    if (pacer_) deps_.team_dispatcher.remove(pacer_->channel().id());
    deps_.team_dispatcher.remove(channel_.id());
}

std::vector<framework::Site> TeamState::sites() const {
    std::vector<framework::Site> sites(static_cast<std::size_t>(size()));
    for (int member = 0; member < size(); ++member) {
        sites[static_cast<std::size_t>(member)].node = job_map().node_of(group().in_world(member));
    }
    return sites;
}

int TeamState::ranks_on_this_node() const {
    const auto is_member = [this](int in_world) { return group().from_world(in_world) >= 0; };
    return static_cast<int>(std::ranges::count_if(job_map().local_ranks, is_member));
}

std::string TeamState::name() const {
    return group().is_world() ? "the world team" : fmt::format("a team of {} rank{}", size(), size() == 1 ? "" : "s");
}

std::optional<std::string> TeamState::selected(std::string_view framework) const {
    if (framework == framework::barrier_framework().name) return selected_[0];
    if (framework == framework::coll_framework().name) return selected_[1];
    if (framework == framework::pacer_framework().name) return utils::join(pacer_->selection().chosen(), ",");
    return std::nullopt;
}

int TeamState::reach(int rank) {
    const int in_world = group().in_world(rank);
    if (std::byte* heap = memory().mapped(in_world); heap != nullptr && !memory().polls_in_reads_of(in_world)) {
        heaps_[static_cast<std::size_t>(rank)].store(heap, std::memory_order_release);
        heaps_[heaps_.size() / 2 + static_cast<std::size_t>(rank)].store(heap, std::memory_order_release);
    }
    return in_world;
}

void TeamState::refuse(const char* call, const std::exception_ptr& error) {
    engine().require_may_block(call);
    prepare_for(call);
    InvalidCall invalid_call(call, error);
    coll_queue_.run(invalid_call, Activity::collective);
    std::rethrow_exception(error);
}

void TeamState::release(std::vector<Block> blocks) {
    async_barrier_.arrive(next_serial(), [&heap = deps_.storage.heap, blocks = std::move(blocks)] {
        for (const Block& block : blocks) heap.give_back(block.offset, block.size, true);
    });
}

std::vector<std::uint64_t> TeamState::gather(const Call& call, std::span<const std::uint64_t> own) {
    std::vector<std::uint64_t> words(own.size() * static_cast<std::size_t>(size()));
    std::ranges::copy(own, words.begin() + std::ssize(own) * rank());
    run_control(call, control_allgather(coll_queue_.transfers(), group(), words));
    return words;
}

std::string TeamState::bcast_string(const std::string& text, int root) {
    const std::uint64_t length = allreduce_max(std::array<std::uint64_t, 1>{rank() == root ? text.size() : 0})[0];
    std::vector<std::uint64_t> words(length / sizeof(std::uint64_t) + 1);
    if (rank() == root) std::memcpy(words.data(), text.data(), length);
    combine(a_step, words, add);
    return {reinterpret_cast<const char*>(words.data()), length};
}

std::optional<TeamState::RankError> TeamState::first_error(const std::string& reason) {
    const auto from_end = static_cast<std::uint64_t>(reason.empty() ? 0 : size() - rank());
    const int lowest = size() - static_cast<int>(allreduce_max(std::array{from_end})[0]);
    if (lowest == size()) return std::nullopt;
    return RankError{lowest, bcast_string(reason, lowest)};
}

void TeamState::fence_epoch() {
    combine(a_step, {}, nullptr, Activity::fence_epoch);
    mailbox_table().begin_next_epoch(*team_epoch_);
    deps_.rpc_engine.note_next_epoch();
}

void TeamState::settle_releases() {
    ReleaseFence fence(a_step, async_barrier_, next_serial());
    coll_queue_.run(fence, Activity::collective, false);
}

void TeamState::combine(const Call& call, std::span<std::uint64_t> words, CombineWords how, Activity activity) {
    run_control(call, control_allreduce(coll_queue_.transfers(), group(), words, how), activity);
}

void TeamState::run_control(const Call& call, utils::PolledCoroutine routine, Activity activity) {
    ControlCall control_call(call, std::move(routine));
    coll_queue_.run(control_call, activity);
}

// Recovers after a failed call. Later calls can be matched only if all ranks had made the same number of calls. The
// components may have been cancelled in the middle of a call, so they are created again.
void TeamState::start_over() {
    const CollQueue::Failure failure = coll_queue_.start_over();
    try {
        const auto [most, inverse_of_least, serial] =
            allreduce_max(std::array{failure.calls_made, ~failure.calls_made, serial_},
                          {.name = "the first call after a failed one"});
        if (most != ~inverse_of_least) {
            throw Disagreement(
                fmt::format("{} cannot go on, because its ranks had made different numbers of calls when this "
                            "happened: {}",
                            name(), message_of(failure.error)));
        }
        serial_ = serial;
        coll_state_.calls_since_sync = 0;
        release(dismantle_components());
        if (!job_map().is_guest) make_components(nullptr);  // a guest's team has been handed back to the MPI
    } catch (...) {
        coll_queue_.fail(std::current_exception());
        throw;
    }
}

}  // namespace tenon::base
