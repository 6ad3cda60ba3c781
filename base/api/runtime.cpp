// The methods of Runtime. Each forwards to the parts that the Job owns.
#include <tenon/runtime.hpp>

#include "base/api/shmem_backend.hpp"
#include "base/api/team_hold.hpp"
#include "base/bootstrap/allgather_bootstrap.hpp"
#include "base/coll/arguments.hpp"
#include "base/runtime/job.hpp"
#include "base/runtime/startup.hpp"
#include "base/tasks/parallel_loop.hpp"
#include "base/tasks/task_job.hpp"
#include "utils/shared_access.hpp"
#include "utils/text.hpp"

#include <tenon/error.hpp>

namespace tenon {

Runtime::Runtime() : Runtime(Settings()) {}

Runtime::Runtime(const Settings& settings)
    : job_(base::Startup::run(settings)), world_(std::make_shared<base::TeamHold>(job_, job_->world())) {}

Runtime::Runtime(const Gathering& gathering, const Settings& settings)
    : job_(base::Startup::run(settings, &gathering)), world_(std::make_shared<base::TeamHold>(job_, job_->world())) {}

Runtime::~Runtime() { job_->shut_down(); }

void Runtime::abort(int status, std::string_view message) noexcept { job_->abort(status, std::string(message)); }

Team Runtime::team_of(const Gathering& gathering) {
    base::check_gathering(gathering);
    const auto share_first = [&](std::uint64_t word) { return base::gather_values(gathering, word).front(); };
    return detail::ShmemBackend::form_team(world_, base::gather_values(gathering, world_.rank()), share_first);
}

std::string Runtime::selected(std::string_view framework) const {
    if (std::optional<std::string> of_world = job_->world()->selected(framework)) return std::move(*of_world);
    const framework::Framework& asked = framework::framework_named(framework);
    std::vector<std::string> chosen;
    for (const framework::Selection& selection : job_->selections()) {
        if (&selection.framework() == &asked) chosen.push_back(utils::join(selection.chosen(), ","));
    }
    return utils::join(chosen, ",");
}

std::string Runtime::parameter(std::string_view name) const { return job_->parameters()[name].text; }

void Runtime::flush() {
    job_->mailbox_table().flush_batches();
    job_->memory().flush_transports();
    utils::drain_stores();
}

void Runtime::flush(int rank) {
    base::check_rank(rank, world_.size());
    job_->mailbox_table().flush_batches();
    job_->memory().flush_transport_of(rank);
    utils::drain_stores();
}

void Runtime::fence() {
    job_->memory().fence();
    utils::drain_stores();
}

void Runtime::fence(int rank) {
    base::check_rank(rank, world_.size());
    job_->memory().fence_at(rank);
    utils::drain_stores();
}

void Runtime::invalidate_registrations(const void* address, std::size_t size) {
    for (const auto& transport : job_->endpoints().transports())
        transport->rcache().invalidate(const_cast<void*>(address), size);
}

RegistrationCounters Runtime::registration_counters() const { return job_->endpoints().registration_counters(); }

bool Runtime::poll() {
    base::Engine& engine = job_->engine();
    const bool moved = engine.poll();
    engine.rethrow_deferred_even_in_task();
    return moved;
}

[[gnu::flatten]] void Runtime::wait_for(detail::FunctionRef<bool()> holds) {
    base::Engine& engine = job_->engine();
    engine.require_may_block("wait_until");
    engine.wait({base::Activity::condition}, [&] {
        engine.rethrow_deferred_even_in_task();
        return holds();
    });
}

int Runtime::workers() const noexcept { return job_->tasks().workers(); }

std::vector<WorkerCounters> Runtime::worker_counters() const { return job_->tasks().counters(); }

void Runtime::retire_workers() { job_->tasks().retire(); }

std::size_t Runtime::cancel_tasks() { return job_->tasks().cancel(); }

void Runtime::submit_task(detail::FutureState& task) { job_->tasks().submit(task); }

void Runtime::submit_job(std::unique_ptr<detail::JobTasks> tasks, detail::FutureState& finaliser) {
    base::submit_job(job_->tasks(), std::move(tasks), finaliser);
}

void Runtime::run_in_parallel(std::size_t count, detail::FunctionRef<void(std::size_t, std::size_t)> run) {
    base::run_parallel_loop(job_->tasks(), count, run);
}

}  // namespace tenon
