#pragma once

#include "backend/submission.hpp"

namespace tenon::python {

/// Sums a sparse COO tensor over all ranks, as the gradient of a sparse embedding needs. Every rank gets all ranks'
/// entries. The call blocks until their numbers are known, even if it is asynchronous.
void allreduce_sparse_tensor(Submission& submission, const at::Tensor& tensor, const c10d::ReduceOp& op);

}  // namespace tenon::python
