#include "backend/backend.hpp"

#include "backend/sparse.hpp"

#include <ATen/record_function.h>

namespace tenon::python {
namespace {

using c10d::OpType;

struct MessageOptions {
    std::chrono::milliseconds timeout = c10d::kUnsetTimeout;
    bool asyncOp = true;  // NOLINT(readability-identifier-naming): as in PyTorch's options
};

// PyTorch passes lists, from the time when one process drove several GPUs.
template <class Item>
const Item& only(const std::vector<Item>& items) {
    TORCH_CHECK_VALUE(items.size() == 1, "tenon: the call requires a single-element list, and this one has ",
                      items.size());
    return items.front();
}

Tensors one(const at::Tensor& tensor) { return {&tensor, 1}; }

std::vector<std::size_t> counts_of(Tensors tensors) {
    std::vector<std::size_t> counts;
    for (const at::Tensor& tensor : tensors) counts.push_back(static_cast<std::size_t>(tensor.numel()));
    return counts;
}

bool are_equal(const std::vector<std::size_t>& counts) {
    return std::ranges::adjacent_find(counts, std::not_equal_to()) == counts.end();
}

void check_count(const at::Tensor& tensor, std::int64_t count, const char* role) {
    TORCH_CHECK_VALUE(tensor.numel() == count, "tenon: invalid tensor size: ", role, " has ", tensor.numel(),
                      " elements, and must have ", count);
}

void check_pairs(Tensors outputs, Tensors inputs) {
    TORCH_CHECK_VALUE(outputs.size() == inputs.size(), "tenon: the call has ", inputs.size(), " inputs and ",
                      outputs.size(), " outputs, and needs one output for each input");
}

// `splits` divide the first axis. Without them, it is divided equally.
std::vector<std::size_t> counts_for(const at::Tensor& tensor, std::vector<std::int64_t> splits, int ranks) {
    c10d::checkSplitSizes(splits, tensor, ranks);
    if (splits.empty()) splits.assign(static_cast<std::size_t>(ranks), tensor.size(0) / ranks);
    const std::int64_t width = c10::multiply_integers(tensor.sizes().slice(1));
    std::vector<std::size_t> counts;
    for (const std::int64_t rows : splits) {
        TORCH_CHECK_VALUE(rows >= 0, "tenon: a split size cannot be negative");
        counts.push_back(static_cast<std::size_t>(rows * width));
    }
    return counts;
}

void gather_into(Submission& submission, Tensors outputs, Tensors inputs) {
    check_pairs(outputs, inputs);
    for (std::size_t i = 0; i < inputs.size(); ++i)
        check_count(outputs[i], inputs[i].numel() * submission.size(), "the output");
    for (std::size_t i = 0; i < inputs.size(); ++i) {
        const at::Tensor to = submission.output(outputs[i]);
        submission.move(TENON_COLL_ALLGATHER,
                        Submission::input_beside(inputs[i], to, inputs[i].numel() * submission.rank()), to);
    }
}

void reduce_scatter_from(Submission& submission, Tensors outputs, Tensors inputs, const c10d::ReduceOp& op) {
    check_pairs(outputs, inputs);
    for (std::size_t i = 0; i < inputs.size(); ++i)
        check_count(inputs[i], outputs[i].numel() * submission.size(), "the input");
    for (std::size_t i = 0; i < inputs.size(); ++i) {
        const at::Tensor to = submission.output(outputs[i]);
        submission.reduce(TENON_COLL_REDUCE_SCATTER,
                          Submission::input_beside(inputs[i], to, -to.numel() * submission.rank()), to, op);
    }
}

}  // namespace

Backend::Backend(std::shared_ptr<Group> its_group)
    : c10d::Backend(its_group->team.rank(), its_group->team.size()), group(std::move(its_group)) {
    init();
}

c10::intrusive_ptr<c10d::Backend::Options> Backend::getBackendOptions() {
    return c10::make_intrusive<Options>(getBackendName(), group->timeout.load());
}

void Backend::shutdown() try { group->shut_down(Group::Manner::orderly); } catch (const std::exception&) {
    rethrow_for_torch();
}

void Backend::abort() try { group->shut_down(Group::Manner::aborting); } catch (const std::exception&) {
    rethrow_for_torch();
}

template <class CallOptions, class Build>
Backend::WorkPointer Backend::submit(const Description& call, const CallOptions& options, Build build) try {
    auto work = at::hasCallbacks() ? c10::make_intrusive<Work>(group, call.type, call.title,
                                                               List(call.inputs.begin(), call.inputs.end()))
                                   : c10::make_intrusive<Work>(group, call.type, nullptr, std::nullopt);
    work->outputs.assign(call.outputs.begin(), call.outputs.end());
    const PlainTensorOps plain;
    Submission submission(*work, options.asyncOp, options.timeout);
    try {
        build(submission);
    } catch (const std::exception&) {
        submission.abandon();
        throw;
    }
    submission.commit();
    if (work->operation->is_collective) ++collectives_;
    return work;
} catch (const std::exception&) {
    rethrow_for_torch();
}

int Backend::checked_root(std::int64_t root) const {
    TORCH_CHECK_VALUE(root >= 0 && root < size_, "tenon: invalid root rank ", root, ": the group has ", size_,
                      " ranks");
    return static_cast<int>(root);
}

Tensors Backend::one_for_each_rank(Tensors tensors) const {
    TORCH_CHECK_VALUE(std::ssize(tensors) == size_, "tenon: invalid tensor list: it has ", tensors.size(),
                      " tensors, and needs one for each of ", size_, " ranks");
    return tensors;
}

// As with Gloo, the results of earlier calls are there after a barrier, even if the program has not waited for them.
Backend::WorkPointer Backend::barrier(const c10d::BarrierOptions& options) {
    return submit({OpType::BARRIER, "tenon:barrier", {}, {}}, options,
                  [](Submission& submission) { submission.barrier(); });
}

// Any barrier names the ranks that have not come.
void Backend::monitoredBarrier(const c10d::BarrierOptions& options, bool /*waits_for_all*/) {
    c10d::BarrierOptions limited = options;
    if (limited.timeout.count() == 0) limited.timeout = std::chrono::milliseconds(1);  // and not the group's
    barrier(limited)->wait(kNoTimeout);
}

Backend::WorkPointer Backend::broadcast(List& tensors, const c10d::BroadcastOptions& options) {
    return submit({OpType::BROADCAST, "tenon:broadcast", tensors, tensors}, options, [&](Submission& submission) {
        const int root = checked_root(options.rootRank);
        const at::Tensor data = root == rank_ ? Submission::input(only(tensors)) : submission.output(only(tensors));
        submission.move(TENON_COLL_BROADCAST, data, data, root);
    });
}

Backend::WorkPointer Backend::allreduce(List& tensors, const c10d::AllreduceOptions& options) {
    if (only(tensors).is_sparse()) return allreduce_sparse(tensors, options);
    return submit({OpType::ALLREDUCE, "tenon:all_reduce", tensors, tensors}, options, [&](Submission& submission) {
        const at::Tensor data = submission.in_place(tensors.front());
        submission.reduce(TENON_COLL_ALLREDUCE, data, data, options.reduceOp);
    });
}

Backend::WorkPointer Backend::allreduce_sparse(List& tensors, const c10d::AllreduceOptions& options) {
    return submit(
        {OpType::_ALLREDUCE_SPARSE, "tenon:sparse_all_reduce", tensors, tensors}, options,
        [&](Submission& submission) { allreduce_sparse_tensor(submission, only(tensors), options.reduceOp); });
}

Backend::WorkPointer Backend::allreduce_coalesced(List& tensors, const c10d::AllreduceCoalescedOptions& options) {
    return submit({OpType::COALESCED, "tenon:all_reduce", tensors, tensors}, options, [&](Submission& submission) {
        submission.reduce(TENON_COLL_ALLREDUCE, Submission::joined_input(tensors), submission.joined_output(tensors),
                          options.reduceOp);
    });
}

Backend::WorkPointer Backend::reduce(List& tensors, const c10d::ReduceOptions& options) {
    return submit({OpType::REDUCE, "tenon:reduce", tensors, tensors}, options, [&](Submission& submission) {
        const int root = checked_root(options.rootRank);
        const at::Tensor data = root == rank_ ? submission.in_place(only(tensors)) : Submission::input(only(tensors));
        submission.reduce(TENON_COLL_REDUCE, data, root == rank_ ? data : at::Tensor(), options.reduceOp, root);
    });
}

Backend::WorkPointer Backend::allgather(Lists& outputs, List& inputs, const c10d::AllgatherOptions& options) {
    const Tensors blocks = one_for_each_rank(only(outputs));
    return submit({OpType::ALLGATHER, "tenon:all_gather", inputs, blocks}, options, [&](Submission& submission) {
        check_count(blocks[static_cast<std::size_t>(rank_)], only(inputs).numel(), "this rank's own output");
        const at::Tensor from = Submission::input(inputs.front());
        const at::Tensor to = submission.joined_output(blocks);
        const std::vector<std::size_t> counts = counts_of(blocks);
        are_equal(counts) ? submission.move(TENON_COLL_ALLGATHER, from, to)
                          : submission.move(TENON_COLL_ALLGATHERV, from, {}, to, counts);
    });
}

Backend::WorkPointer Backend::_allgather_base(at::Tensor& output, at::Tensor& input,
                                              const c10d::AllgatherOptions& options) {
    return submit({OpType::_ALLGATHER_BASE, "tenon:all_gather", one(input), one(output)}, options,
                  [&](Submission& submission) { gather_into(submission, one(output), one(input)); });
}

// `outputs` has a list for each rank, which is like that rank's `inputs`.
Backend::WorkPointer Backend::allgather_coalesced(Lists& outputs, List& inputs, const c10d::AllgatherOptions& options) {
    TORCH_CHECK_VALUE(std::ssize(outputs) == size_, "tenon: the number of output lists should be equal to world size");
    List all;
    for (const List& of_rank : outputs) {
        TORCH_CHECK_VALUE(of_rank.size() == inputs.size(), "tenon: invalid output size: a list has ", of_rank.size(),
                          " tensors, and there are ", inputs.size(), " inputs");
        for (std::size_t i = 0; i < inputs.size(); ++i) {
            TORCH_CHECK_VALUE(of_rank[i].sizes() == inputs[i].sizes(), "tenon: invalid size of output tensor at index ",
                              i, ": it has the shape ", of_rank[i].sizes(), ", and its input has ", inputs[i].sizes());
        }
        all.insert(all.end(), of_rank.begin(), of_rank.end());
    }
    return submit({OpType::ALLGATHER_COALESCED, "tenon:all_gather", inputs, all}, options, [&](Submission& submission) {
        submission.move(TENON_COLL_ALLGATHER, Submission::joined_input(inputs), submission.joined_output(all));
    });
}

Backend::WorkPointer Backend::allgather_into_tensor_coalesced(List& outputs, List& inputs,
                                                              const c10d::AllgatherOptions& options) {
    return submit({OpType::COALESCED, "tenon:all_gather", inputs, outputs}, options,
                  [&](Submission& submission) { gather_into(submission, outputs, inputs); });
}

Backend::WorkPointer Backend::gather(Lists& outputs, List& inputs, const c10d::GatherOptions& options) {
    const int root = checked_root(options.rootRank);
    const Tensors blocks = root == rank_ ? one_for_each_rank(only(outputs)) : Tensors();
    return submit({OpType::GATHER, "tenon:gather", inputs, blocks}, options, [&](Submission& submission) {
        for (const at::Tensor& block : blocks) check_count(block, only(inputs).numel(), "an output");
        submission.move(TENON_COLL_GATHER, Submission::input(only(inputs)),
                        root == rank_ ? submission.joined_output(blocks) : at::Tensor(), root);
    });
}

Backend::WorkPointer Backend::scatter(List& outputs, Lists& inputs, const c10d::ScatterOptions& options) {
    const int root = checked_root(options.rootRank);
    const Tensors blocks = root == rank_ ? one_for_each_rank(only(inputs)) : Tensors();
    return submit({OpType::SCATTER, "tenon:scatter", blocks, outputs}, options, [&](Submission& submission) {
        for (const at::Tensor& block : blocks) check_count(block, only(outputs).numel(), "an input");
        submission.move(TENON_COLL_SCATTER, root == rank_ ? Submission::joined_input(blocks) : at::Tensor(),
                        submission.output(only(outputs)), root);
    });
}

Backend::WorkPointer Backend::reduce_scatter(List& outputs, Lists& inputs, const c10d::ReduceScatterOptions& options) {
    const Tensors blocks = one_for_each_rank(only(inputs));
    return submit({OpType::REDUCE_SCATTER, "tenon:reduce_scatter", blocks, outputs}, options,
                  [&](Submission& submission) {
                      check_count(only(outputs), blocks[static_cast<std::size_t>(rank_)].numel(), "the output");
                      const at::Tensor from = Submission::joined_input(blocks);
                      const at::Tensor to = submission.output(outputs.front());
                      if (are_equal(counts_of(blocks)))
                          return submission.reduce(TENON_COLL_REDUCE_SCATTER, from, to, options.reduceOp);
                      std::int64_t start = 0;
                      for (int root = 0; const at::Tensor& block : blocks) {
                          submission.reduce(TENON_COLL_REDUCE, from.narrow(0, start, block.numel()),
                                            root == rank_ ? to : at::Tensor(), options.reduceOp, root);
                          start += block.numel();
                          ++root;
                      }
                  });
}

Backend::WorkPointer Backend::_reduce_scatter_base(at::Tensor& output, at::Tensor& input,
                                                   const c10d::ReduceScatterOptions& options) {
    return submit(
        {OpType::_REDUCE_SCATTER_BASE, "tenon:reduce_scatter", one(input), one(output)}, options,
        [&](Submission& submission) { reduce_scatter_from(submission, one(output), one(input), options.reduceOp); });
}

Backend::WorkPointer Backend::reduce_scatter_tensor_coalesced(List& outputs, List& inputs,
                                                              const c10d::ReduceScatterOptions& options) {
    return submit({OpType::COALESCED, "tenon:reduce_scatter", inputs, outputs}, options,
                  [&](Submission& submission) { reduce_scatter_from(submission, outputs, inputs, options.reduceOp); });
}

// One rank may give splits where another gives none, so both cases are the same call of Tenon's.
Backend::WorkPointer Backend::alltoall_base(at::Tensor& output, at::Tensor& input,
                                            std::vector<std::int64_t>& output_splits,
                                            std::vector<std::int64_t>& input_splits,
                                            const c10d::AllToAllOptions& options) {
    return submit(
        {OpType::ALLTOALL_BASE, "tenon:all_to_all", one(input), one(output)}, options, [&](Submission& submission) {
            const at::Tensor to = submission.output(output);
            submission.move(TENON_COLL_ALLTOALLV, Submission::input_beside(input, to, 0),
                            counts_for(input, input_splits, size_), to, counts_for(output, output_splits, size_));
        });
}

Backend::WorkPointer Backend::alltoall(List& outputs, List& inputs, const c10d::AllToAllOptions& options) {
    return submit({OpType::ALLTOALL, "tenon:all_to_all", inputs, outputs}, options, [&](Submission& submission) {
        submission.move(TENON_COLL_ALLTOALLV, Submission::joined_input(one_for_each_rank(inputs)), counts_of(inputs),
                        submission.joined_output(one_for_each_rank(outputs)), counts_of(outputs));
    });
}

Backend::WorkPointer Backend::send(List& tensors, int destination, int tag) {
    return submit({OpType::SEND, "tenon:send", tensors, tensors}, MessageOptions(),
                  [&](Submission& submission) { submission.send(only(tensors), destination, tag); });
}

Backend::WorkPointer Backend::recv(List& tensors, int source, int tag) {
    return submit({OpType::RECV, "tenon:recv", tensors, tensors}, MessageOptions(),
                  [&](Submission& submission) { submission.receive(only(tensors), source, tag); });
}

Backend::WorkPointer Backend::recvAnysource(List& tensors, int tag) {
    return submit({OpType::RECVANYSOURCE, "tenon:recvAnySource", tensors, tensors}, MessageOptions(),
                  [&](Submission& submission) { submission.receive(only(tensors), any_rank, tag); });
}

}  // namespace tenon::python
