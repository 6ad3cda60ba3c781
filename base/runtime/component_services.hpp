#pragma once

#include "base/bootstrap/bootstrap.hpp"
#include "base/node/board.hpp"
#include "base/node/node_memory.hpp"
#include "base/topology/machine.hpp"
#include "framework/job_services.hpp"

#include <mutex>
#include <optional>

namespace tenon::base {

/// Serves the components' host tables from the job's own parts.
class ComponentServices final : public framework::JobServices {
public:
    ComponentServices(Bootstrap& bootstrap, NodeMemory& memory, Board& board, int nodes, const CpuSet& cpus,
                      bool may_pin)
        : bootstrap_(bootstrap),
          memory_(memory),
          board_(board),
          job_{.rank = bootstrap.place().rank,
               .size = bootstrap.place().size,
               .local_rank = board.local_rank_of(bootstrap.place().rank),
               .local_size = static_cast<int>(bootstrap.place().local_ranks.size()),
               .nodes = nodes},
          cpus_(cpus),
          may_pin_(may_pin) {}

    [[nodiscard]] const tenon_job& job() const override { return job_; }
    [[nodiscard]] int local_rank_of(int rank) const noexcept override { return board_.local_rank_of(rank); }
    void wake(int rank) noexcept override { board_.wake(rank); }

    void bind_worker(int index) override {
        if (!may_pin_) return;
        const std::scoped_lock lock(mutex_);
        if (!machine_) machine_.emplace(cpus_);  // it takes milliseconds, which a job without tasks is spared
        machine_->bind_thread(index);
    }

    void publish(const std::string& key, const std::string& value) override { bootstrap_.put(key, value); }
    std::string lookup(int rank, const std::string& key) override { return bootstrap_.get(rank, key); }

    std::byte* map_node_memory(const std::string& name, std::size_t size) override { return memory_.map(name, size); }
    void commit_node_memory(std::span<std::byte> range) override { memory_.commit(range); }
    void decommit_node_memory(std::span<std::byte> range) noexcept override { memory_.decommit(range); }

private:
    Bootstrap& bootstrap_;
    NodeMemory& memory_;
    Board& board_;
    tenon_job job_;
    CpuSet cpus_;
    bool may_pin_;
    std::mutex mutex_;
    std::optional<Machine> machine_;
};

}  // namespace tenon::base
