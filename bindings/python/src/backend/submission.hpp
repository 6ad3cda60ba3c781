#pragma once

#include "backend/work.hpp"
#include "requests.hpp"

#include <torch/csrc/distributed/c10d/Types.hpp>

#include <mutex>
#include <span>
#include <vector>

namespace tenon::python {

using Tensors = std::span<const at::Tensor>;

/// Builds one Work: it puts tensors into the form that Tenon takes, and begins the calls.
///
/// Tenon takes *plain* tensors, whose memory holds their elements in order. Any other is copied to one before the
/// calls, or from one after them.
class Submission {
public:
    /// If `is_async` is false, the caller is going to wait at once, and the calls take Tenon's faster, blocking path.
    /// A `timeout` above zero replaces the group's.
    Submission(Work& work, bool is_async, std::chrono::milliseconds timeout);

    [[nodiscard]] int rank() const { return group_.team.rank(); }
    [[nodiscard]] int size() const { return group_.team.size(); }

    /// These return a plain tensor for an input, for an output, and for one that is both.
    static at::Tensor input(const at::Tensor& tensor);
    at::Tensor output(const at::Tensor& tensor);
    at::Tensor in_place(const at::Tensor& tensor);

    /// The same for tensors of one dtype, whose elements are laid end to end.
    static at::Tensor joined_input(Tensors tensors);
    at::Tensor joined_output(Tensors tensors);

    /// A plain input for a call whose `output` is plain. It is a copy if the two overlap in a way that Tenon does not
    /// take: other than with the input `shift` elements after the output.
    static at::Tensor input_beside(const at::Tensor& tensor, const at::Tensor& output, std::int64_t shift);

    /// Begins a collective on plain tensors. An undefined one stands for a buffer that this rank does not use.
    void move(std::uint32_t operation, const at::Tensor& from, const at::Tensor& to, int root = 0);
    void move(std::uint32_t operation, const at::Tensor& from, std::span<const std::size_t> from_counts,
              const at::Tensor& to, std::span<const std::size_t> to_counts);
    void reduce(std::uint32_t operation, at::Tensor from, at::Tensor to, const c10d::ReduceOp& op, int root = 0);
    void barrier();

    /// These are not collective. Like Gloo's, they move bytes, whatever the dtype.
    void send(const at::Tensor& tensor, int destination, int tag);
    void receive(const at::Tensor& tensor, int source, int tag);

    /// Waits for the collectives so far, so that the next can depend on their results. Throws if one has failed.
    void await();

    /// `step` runs once the calls have completed, and before the steps that were added earlier.
    void after(std::function<void()> step);

    /// Call one of these last. `abandon` is for a catch block.
    void commit();
    void abandon() noexcept;

private:
    void hold(const at::Tensor& from, const at::Tensor& to);
    template <class Begin>
    void begin(Begin begin_call);

    Group& group_;
    const Group::OperationPointer operation_;
    const bool is_async_;
    CallScope scope_;
    std::unique_lock<std::recursive_mutex> turn_;
};

/// Throws ValueError unless it is a dense tensor on the CPU.
void check_dense(const at::Tensor& tensor);

}  // namespace tenon::python
