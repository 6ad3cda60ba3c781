#include "backend/sparse.hpp"

#include <ATen/Functions.h>
#include <c10/util/hash.h>

namespace tenon::python {
namespace {

// Gathers tensors that differ in the length of their first axis.
at::Tensor gather_rows(Submission& submission, const at::Tensor& own, const std::vector<std::size_t>& rows) {
    std::vector<std::int64_t> shape = own.sizes().vec();
    const auto width = static_cast<std::size_t>(c10::multiply_integers(shape.begin() + 1, shape.end()));
    std::vector<std::size_t> counts = rows;
    for (std::size_t& count : counts) count *= width;
    shape.front() = c10::sum_integers(rows);
    at::Tensor all = at::empty(shape, own.options());
    submission.move(TENON_COLL_ALLGATHERV, Submission::input(own), {}, all, counts);
    return all;
}

}  // namespace

void allreduce_sparse_tensor(Submission& submission, const at::Tensor& tensor, const c10d::ReduceOp& op) {
    TORCH_CHECK_VALUE(tensor.is_cpu() && op.op_ == c10d::ReduceOp::SUM,
                      "tenon: unsupported reduction operation: a sparse tensor must be on the CPU, and takes only SUM");
    const at::Tensor own = tensor.coalesce();
    const auto form = static_cast<std::int64_t>(c10::get_hash(own.sizes().vec(), own.sparse_dim()));
    const at::Tensor headers = at::empty({submission.size(), 2}, at::kLong);
    submission.move(TENON_COLL_ALLGATHER, at::tensor({own._nnz(), form}, at::kLong), headers);
    submission.await();

    std::vector<std::size_t> entries;
    const auto header = headers.accessor<std::int64_t, 2>();
    for (int rank = 0; rank < submission.size(); ++rank) {
        TORCH_CHECK(header[rank][1] == form, "tenon: rank ", rank, " has a sparse tensor of another shape than rank ",
                    submission.rank(), ", whose shape is ", own.sizes());
        entries.push_back(static_cast<std::size_t>(header[rank][0]));
    }
    const at::Tensor indices = gather_rows(submission, own._indices().t(), entries);
    const at::Tensor values = gather_rows(submission, own._values(), entries);
    submission.after([tensor, indices, values] {
        tensor.copy_(at::_sparse_coo_tensor_unsafe(indices.t(), values, tensor.sizes(), tensor.options()).coalesce());
    });
}

}  // namespace tenon::python
