#pragma once

#include "backend/submission.hpp"

#include <torch/csrc/distributed/c10d/Backend.hpp>

#include <memory>
#include <string>
#include <vector>

namespace tenon::python {

/// A process group's backend "tenon". It checks PyTorch's arguments, and says which of Tenon's calls serve them.
class Backend : public c10d::Backend {
public:
    using WorkPointer = c10::intrusive_ptr<c10d::Work>;
    using List = std::vector<at::Tensor>;
    using Lists = std::vector<List>;

    explicit Backend(std::shared_ptr<Group> its_group);

    [[nodiscard]] const std::string getBackendName() const override {
        return "tenon";
    }  // NOLINT(readability-const-return-type)
    c10::intrusive_ptr<Options> getBackendOptions() override;
    void setTimeout(std::chrono::milliseconds timeout) override { group->timeout = timeout; }
    void setSequenceNumberForGroup() override {}
    std::uint64_t getSequenceNumberForGroup() override { return collectives_; }
    void shutdown() override;
    void abort() override;

    WorkPointer barrier(const c10d::BarrierOptions& options) override;
    void monitoredBarrier(const c10d::BarrierOptions& options, bool waits_for_all) override;
    WorkPointer broadcast(List& tensors, const c10d::BroadcastOptions& options) override;
    WorkPointer allreduce(List& tensors, const c10d::AllreduceOptions& options) override;
    WorkPointer allreduce_sparse(List& tensors, const c10d::AllreduceOptions& options) override;
    WorkPointer allreduce_coalesced(List& tensors, const c10d::AllreduceCoalescedOptions& options) override;
    WorkPointer reduce(List& tensors, const c10d::ReduceOptions& options) override;
    WorkPointer allgather(Lists& outputs, List& inputs, const c10d::AllgatherOptions& options) override;
    WorkPointer _allgather_base(at::Tensor& output, at::Tensor& input, const c10d::AllgatherOptions& options) override;
    WorkPointer allgather_coalesced(Lists& outputs, List& inputs, const c10d::AllgatherOptions& options) override;
    WorkPointer allgather_into_tensor_coalesced(List& outputs, List& inputs,
                                                const c10d::AllgatherOptions& options) override;
    WorkPointer gather(Lists& outputs, List& inputs, const c10d::GatherOptions& options) override;
    WorkPointer scatter(List& outputs, Lists& inputs, const c10d::ScatterOptions& options) override;
    WorkPointer reduce_scatter(List& outputs, Lists& inputs, const c10d::ReduceScatterOptions& options) override;
    WorkPointer _reduce_scatter_base(at::Tensor& output, at::Tensor& input,
                                     const c10d::ReduceScatterOptions& options) override;
    WorkPointer reduce_scatter_tensor_coalesced(List& outputs, List& inputs,
                                                const c10d::ReduceScatterOptions& options) override;
    WorkPointer alltoall_base(at::Tensor& output, at::Tensor& input, std::vector<std::int64_t>& output_splits,
                              std::vector<std::int64_t>& input_splits, const c10d::AllToAllOptions& options) override;
    WorkPointer alltoall(List& outputs, List& inputs, const c10d::AllToAllOptions& options) override;
    WorkPointer send(List& tensors, int destination, int tag) override;
    WorkPointer recv(List& tensors, int source, int tag) override;
    WorkPointer recvAnysource(List& tensors, int tag) override;

    const std::shared_ptr<Group> group;

private:
    /// What PyTorch's profiler, and the caller, see of a call.
    struct Description {
        c10d::OpType type;
        const char* title;
        Tensors inputs;
        Tensors outputs;
    };

    /// `build(submission)` begins the calls.
    template <class CallOptions, class Build>
    WorkPointer submit(const Description& call, const CallOptions& options, Build build);

    [[nodiscard]] int checked_root(std::int64_t root) const;
    [[nodiscard]] Tensors one_for_each_rank(Tensors tensors) const;

    std::atomic<std::uint64_t> collectives_ = 0;
};

}  // namespace tenon::python
