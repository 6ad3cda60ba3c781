#pragma once

#include "base/bootstrap/bootstrap.hpp"
#include "base/health/failure_detector.hpp"
#include "base/node/node_control_block.hpp"
#include "base/node/node_memory.hpp"
#include "base/p2p/endpoint_table.hpp"
#include "base/tasks/placement.hpp"
#include "base/tasks/task_pool.hpp"
#include "framework/job_services.hpp"
#include "framework/transport/job_blobs.hpp"
#include "utils/host_ranks.hpp"
#include "utils/mpi_link.hpp"
#include "utils/rdma_choice.hpp"

#include <tenon/error.hpp>

#include <atomic>
#include <map>
#include <mutex>

namespace tenon::base {

/// Implements the services that components call through their host tables, by forwarding to the job's parts. This
/// object is built before most of those parts, so Startup attaches them as they come into being.
class ComponentServices final : public framework::JobServices {
public:
    ComponentServices(Bootstrap& bootstrap, NodeMemory& memory, NodeControlBlock& control_block, int nodes)
        : bootstrap_(bootstrap),
          memory_(memory),
          control_block_(control_block),
          job_{.struct_size = sizeof(tenon_job),
               .rank = bootstrap.proc_info().rank,
               .ranks = bootstrap.proc_info().size,
               .local_rank = control_block.local_rank_of(bootstrap.proc_info().rank),
               .local_ranks = static_cast<int>(bootstrap.proc_info().local_ranks.size()),
               .nodes = nodes} {}

    /// Must be called before the scheduler starts a thread.
    void serve_workers(Placement& placement, TaskPool& tasks) {
        placement_ = &placement;
        tasks_ = &tasks;
    }

    [[nodiscard]] const tenon_job& job() const override { return job_; }
    [[nodiscard]] int local_rank_of(int rank) const noexcept override { return control_block_.local_rank_of(rank); }
    void wake(int rank) noexcept override { control_block_.wake(rank); }

    void bind_worker(int index) override {
        if (tasks_ == nullptr) throw Error("workers start on first use, and not before");
        tasks_->register_worker(index);
        placement_->bind_worker(index);
    }
    int worker_distance(int first, int second) noexcept override {
        try {
            return placement_ == nullptr ? 0 : placement_->worker_distance(first, second);
        } catch (const std::exception&) {
            return 0;  // without the topology, workers cannot be pinned either
        }
    }
    void worker_idle() noexcept override {
        if (tasks_ != nullptr) tasks_->engine().end_streams();
    }

    void lose_peer(int rank, std::string_view reason) noexcept override {
        if (expects_disconnects_) return;
        const bool is_known = rank >= 0 && rank < job_.ranks;
        control_block_.raise(is_known ? rank : job_.rank,
                             is_known ? NodeControlBlock::Cause::unreachable : NodeControlBlock::Cause::transport,
                             reason);
    }

    [[nodiscard]] bool has_failed() const noexcept override { return control_block_.has_failure(); }

    /// Must be called before any rank connects to another.
    void watch_ranks_through(FailureDetector& failure_detector) { failure_detector_ = &failure_detector; }

    bool may_be_stopped(int rank) noexcept override {
        try {
            return failure_detector_ != nullptr && rank >= 0 && rank < job_.ranks &&
                   failure_detector_->may_be_stopped(rank);
        } catch (const std::exception&) {
            return false;  // the launcher has gone, so the job is ending
        }
    }

    /// Called once all ranks are shutting down. From then on, a broken connection is not a failure.
    void expect_disconnects() noexcept { expects_disconnects_ = true; }

    std::string_view job_blob(const std::string& owner) override {
        const std::string key = framework::blob_key(owner);
        const std::scoped_lock lock(blobs_mutex_);
        if (!blobs_.contains(key)) {
            const std::optional<std::string> given = bootstrap_.job_value(key);
            blobs_.emplace(key, given ? *given : bootstrap_.get(0, key));
        }
        return framework::open_job_blob(blobs_.at(key));
    }

    void publish(const std::string& key, const std::string& value) override { bootstrap_.put_deferred(key, value); }
    std::string lookup(int rank, const std::string& key) override { return bootstrap_.get(rank, key); }

    std::byte* map_node_memory(const std::string& name, std::size_t size) override { return memory_.map(name, size); }
    void commit_node_memory(std::span<std::byte> range) override { memory_.commit(range); }
    void decommit_node_memory(std::span<std::byte> range) noexcept override { memory_.decommit(range); }

    void offer_extensions_of(const EndpointTable& endpoints) { endpoints_ = &endpoints; }
    void offer(utils::MpiLink& link) { mpi_.link = &link; }
    utils::RdmaChoice& rdma_choice() { return rdma_choice_; }
    const tenon_table_header* find_extension(const char* name, std::uint16_t major) noexcept override {
        if (std::string_view(name) == MpiExtension::name) return mpi_.link == nullptr ? nullptr : &mpi_.header;
        if (std::string_view(name) == utils::HostRanks::name) return &host_ranks_.header;
        if (std::string_view(name) == RdmaExtension::name) return &rdma_.header;
        if (endpoints_ == nullptr) return nullptr;
        for (const auto& transport : endpoints_->transports()) {
            if (const tenon_table_header* table = transport->extension(name, major)) return table;
        }
        return nullptr;
    }

private:
    using MpiExtension = utils::MpiLink::Extension;
    using RdmaExtension = utils::RdmaChoice::Extension;

    Bootstrap& bootstrap_;
    NodeMemory& memory_;
    NodeControlBlock& control_block_;
    tenon_job job_;
    const EndpointTable* endpoints_ = nullptr;
    MpiExtension mpi_{{sizeof(MpiExtension), MpiExtension::major, 0}, nullptr};
    utils::HostRanks host_ranks_{{sizeof(utils::HostRanks), utils::HostRanks::major, 0},
                                 bootstrap_.proc_info().host_ranks};
    utils::RdmaChoice rdma_choice_;
    RdmaExtension rdma_{{sizeof(RdmaExtension), RdmaExtension::major, 0}, &rdma_choice_};
    FailureDetector* failure_detector_ = nullptr;
    Placement* placement_ = nullptr;
    TaskPool* tasks_ = nullptr;
    std::atomic<bool> expects_disconnects_ = false;
    // Guards `blobs_`. It is held across Bootstrap::get, which may block in PMIx or take the AllgatherBootstrap's
    // mutex.
    std::mutex blobs_mutex_;
    std::map<std::string, std::string> blobs_;  // never erased, because `job_blob` returns views of the values
};

}  // namespace tenon::base
