// The last steps of the start-up, which use the transports to form the world team.
#include "base/config/configure.hpp"
#include "base/runtime/explain.hpp"
#include "base/runtime/find_facts.hpp"
#include "base/runtime/startup.hpp"
#include "utils/log.hpp"

#include <tenon/error.hpp>

#include <algorithm>

namespace tenon::base {

bool Startup::maps_neighbour() const {
    const std::vector<int>& local_ranks = job_.proc_info().local_ranks;
    const int next = local_ranks[static_cast<std::size_t>(job_.services_->job().local_rank + 1) % local_ranks.size()];
    return job_.memory_->mapped(next) != nullptr;
}

// Fills in the fields of the JobMap that take communication among all ranks. Returns whether rank 0 has team settings
// left to settle, which the same allreduce tells.
bool Startup::complete_job_map() {
    TeamState& world = *job_.world_;
    JobMap& job_map = job_.job_map_;
    const bool writes_record = job_map.rank == 0 && !job_.path_in("usage_receipt_directory").empty();
    const auto [is_oversubscribed, is_unmapped, is_recorded, is_unsettled] =
        world.allreduce_max(std::array<std::uint64_t, 4>{
            share_.oversubscribed ? 1U : 0U, maps_neighbour() ? 0U : 1U, writes_record ? 1U : 0U,
            job_map.rank == 0 && job_.team_settings_->is_unsettled() ? 1U : 0U});
    if (is_recorded != 0) job_.recorders_ = std::make_unique<framework::RecorderPool>();
    job_map.recorders = job_.recorders_.get();
    job_map.is_oversubscribed = is_oversubscribed != 0;
    job_map.nodes_are_mapped = is_unmapped == 0;
    const EndpointTable::Transports& transports = job_.endpoints_->transports();
    const auto crossing =
        std::ranges::find_if(transports, [](const auto& one) { return one->declares(TENON_TRANSPORT_CROSSES_NODES); });
    job_map.transport_in_nodes = transports.front()->component().name();
    if (crossing != transports.end()) job_map.transport_between_nodes = (*crossing)->component().name();
    return is_unsettled != 0;
}

void Startup::settle_team_settings(bool is_unsettled) {
    const bool is_first = job_.proc_info().rank == 0;
    if (is_first) {
        find_facts(job_.facts_, *job_.bootstrap_, environment_, job_.host_ != nullptr,
                   is_unsettled || job_.recorders_ != nullptr);
        job_.facts_.transport = nodes_ > 1 ? job_.job_map_.transport_between_nodes : job_.job_map_.transport_in_nodes;
    }
    const auto join = [this](framework::Catalog& catalog) { catalog.join(*job_.services_, job_.is_metered()); };
    if (is_unsettled) job_.team_settings_->settle(*job_.world_, {job_.facts_, environment_, job_.launch_folder_, join});
    if (!is_first) return;
    for (const std::string& warning : unused_files(job_.team_settings_->configuration().parameters(), job_.facts_))
        utils::report(warning);
}

// Connects the failure detector's keepalive links between nodes. No rank continues until all links are up. So a rank's
// death is always noticed: by the launcher before this point, and through the links after it.
void Startup::connect_failure_detectors() {
    const auto barrier = [this] {
        job_.bootstrap_->barrier([this] { job_.engine_->check_for_failure_in(Activity::collective); });
    };
    barrier();
    if (nodes_ == 1) return;
    job_.failure_detector_->connect();
    barrier();
}

// Where peers' memory is not mapped, their accesses may need this rank to poll, whatever the transport declares.
void Startup::start_progress_thread(bool is_unmapped) {
    if (job_.progress_thread_) return;
    std::vector<framework::Transport*> watched;
    for (const auto& transport : job_.endpoints_->transports()) {
        // A guest makes no remote accesses. So the thread helps only a network library that it can sleep on.
        if (job_.host_ != nullptr && !transport->component().table().has("prepare_sleep")) continue;
        if (is_unmapped || job_.memory_->needs_service(*transport)) watched.push_back(transport.get());
    }
    if (job_.proc_info().size > 1 && !watched.empty())
        job_.progress_thread_ = std::make_unique<ProgressThread>(std::move(watched), *job_.engine_);
}

// The steps that send over the transports. If one fails on this rank, the other ranks learn that through the node's
// failure word.
void Startup::form_world() {
    try {
        connect_failure_detectors();
        // All ranks have the thread or none has. So on one node, they must first agree on whether they are mapped.
        start_progress_thread(nodes_ > 1 && !maps_neighbour());
        if (TraceFile* trace = job_.trace_file_.get()) {
            const std::array inverse = {~static_cast<std::uint64_t>(trace->start())};
            trace->set_origin(static_cast<std::int64_t>(~job_.world_->allreduce_max(inverse, {.name = "start-up"})[0]));
        }
        const bool is_unsettled = complete_job_map();
        start_progress_thread(!job_.job_map_.nodes_are_mapped);
        settle_team_settings(is_unsettled);
        job_.world_->choose_components();
    } catch (const SettingError&) {
        throw;  // every rank throws the same error, so no rank is left waiting
    } catch (const std::exception& error) {
        job_.control_block_->raise(job_.proc_info().rank, NodeControlBlock::Cause::unwound, error.what());
        if (dynamic_cast<const Error*>(&error) == nullptr) throw Error(error.what());
        throw;
    }
}

}  // namespace tenon::base
