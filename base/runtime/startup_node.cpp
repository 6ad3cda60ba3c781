// The steps of the start-up that join this rank to its node, and open the transports.
#include "base/bootstrap/node_map.hpp"
#include "base/node/host_division.hpp"
#include "base/runtime/open_transports.hpp"
#include "base/runtime/startup.hpp"
#include "base/topology/limits.hpp"
#include "mca_params/sources.hpp"

#include <tenon/error.hpp>

#include <fmt/core.h>

#include <algorithm>

namespace tenon::base {
namespace {

// Each rank's default depends on its own limits, but the heaps of a node must be equal. So each leaves its default in
// this list before an agreement, and all take the smallest after it.
std::span<std::size_t> default_heap_sizes(NodeMemory& memory, const Bootstrap::ProcInfo& self) {
    const std::size_t bytes = self.local_ranks.size() * sizeof(std::size_t);
    std::byte* const area = memory.map("default heap sizes", bytes);
    memory.commit({area, bytes});
    return {reinterpret_cast<std::size_t*>(area), self.local_ranks.size()};
}

std::string explain_division(const params::Registry& parameters) {
    return fmt::format(
        "some ranks of one host cannot share memory, so they count as separate nodes and use the network. To let them "
        "share it, give them the same {}, or set memory_directory to a tmpfs folder that they all can write to.",
        parameters["memory_directory"].text);
}

}  // namespace

// Sets up what the ranks of a node share: the node's memory and its control block.
void Startup::attach_to_node(BootstrapAgreement& agreement, NodeFileExchange exchange) {
    const bool is_configured = job_.configuration_ != nullptr;
    const bool may_use_memfd = is_configured && job_.parameters()["memory_backing"].text == "auto";
    const std::filesystem::path folder =
        is_configured ? params::launch_folder(environment_) / job_.parameters()["memory_directory"].text : "";
    std::optional<NodeFile> file = std::move(exchange).finish(may_use_memfd, folder);
    std::optional<double> quota = cpu_quota();
    if (!file) {
        DividedHost host = divide_host(*job_.bootstrap_, agreement, may_use_memfd, folder);
        file = std::move(host.file);
        host_cpus_ = std::move(host.cpus);
        job_.host_barrier_ = std::move(host.barrier);
        // `share_of` divides the quota among all ranks of the host, but each container may have its own.
        if (quota) *quota *= static_cast<double>(host_cpus_.size()) / static_cast<double>(host.quota_sharers);
    }
    CpuSet cpus;
    std::span<std::size_t> heap_sizes;
    agreement.attempt([&] {
        cpus = allowed_cpus();
        job_.node_memory_ = std::make_unique<NodeMemory>(
            std::move(*file), is_configured && job_.parameters()["memory_huge_pages"].boolean());
        job_.control_block_ = std::make_unique<NodeControlBlock>(*job_.node_memory_, job_.proc_info(), cpus);
        heap_sizes = default_heap_sizes(*job_.node_memory_, job_.proc_info());
        heap_sizes[static_cast<std::size_t>(job_.control_block_->local_rank_of(job_.proc_info().rank))] =
            default_heap_size(static_cast<int>(heap_sizes.size()));
    });

    find_nodes(agreement);
    default_heap_size_ = std::ranges::min(heap_sizes);
    job_.job_map_.rank = job_.proc_info().rank;
    job_.job_map_.local_ranks = job_.proc_info().local_ranks;
    job_.job_map_.cpus = cpus;
    if (host_cpus_.empty()) host_cpus_ = job_.control_block_->cpus_of_ranks();
    share_ = share_of(cpus, host_cpus_, quota);
    job_.services_ =
        std::make_unique<ComponentServices>(*job_.bootstrap_, *job_.node_memory_, *job_.control_block_, nodes_);
    if (job_.host_ != nullptr) job_.services_->offer(job_.host_->link());
    job_.configuration_->catalog().join(*job_.services_, job_.is_metered());
}

// Finds each rank's node, and lists the ranks that are the failure detector's agents on each.
void Startup::find_nodes(BootstrapAgreement& agreement) {
    std::vector<std::int32_t> node_map = agree_on_node_map(agreement);
    std::map<std::int32_t, std::vector<int>> agents_of_nodes;
    for (int rank = 0; const std::int32_t node : node_map) {
        std::vector<int>& agents = agents_of_nodes[node];
        if (agents.size() < FailureDetector::agents_per_node) agents.push_back(rank);
        ++rank;
    }
    for (auto& [node, agents] : agents_of_nodes) agents_.push_back(std::move(agents));
    nodes_ = static_cast<int>(agents_.size());
    if (nodes_ > 1) job_.job_map_.nodes = std::move(node_map);
}

void Startup::open_transports(BootstrapAgreement& agreement) {
    const bool is_host_divided = job_.proc_info().local_ranks.size() < job_.proc_info().host_ranks.size();
    EndpointTable::Transports transports;
    try {
        transports = open_agreed_transports(*job_.configuration_, agreement, job_.services_->rdma_choice(), nodes_,
                                            job_.selections_);
    } catch (const SettingError& error) {
        if (!is_host_divided) throw;
        throw SettingError(explain_division(job_.parameters()) + "\n" + error.what());
    }
    const auto stays_in_node = [](const auto& one) { return !one->declares(TENON_TRANSPORT_CROSSES_NODES); };
    if (is_host_divided && std::ranges::any_of(transports, stays_in_node))
        agreement.warn(explain_division(job_.parameters()));
    job_.endpoints_ = std::make_unique<EndpointTable>(std::move(transports), job_.proc_info().size);
    job_.services_->offer_extensions_of(*job_.endpoints_);
}

}  // namespace tenon::base
