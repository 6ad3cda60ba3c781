#include "backend/submission.hpp"

#include <ATen/Functions.h>
#include <ATen/MemoryOverlap.h>

namespace tenon::python {
namespace {

using detail::Reduction;

bool is_plain(const at::Tensor& tensor) { return tensor.is_contiguous() && !tensor.is_conj() && !tensor.is_neg(); }

ElementType::Kind kind_of(at::ScalarType type) {
    switch (type) {
        case at::kFloat:
        case at::kDouble: return ElementType::floating_point;
        case at::kHalf: return ElementType::float16;
        case at::kBFloat16: return ElementType::bfloat16;
        case at::kComplexFloat:
        case at::kComplexDouble: return ElementType::complex;
        case at::kBool: return ElementType::boolean;
        default: break;
    }
    if (!c10::isIntegralType(type, false)) return ElementType::other;
    return c10::isSignedType(type) ? ElementType::signed_integer : ElementType::unsigned_integer;
}

Elements elements_of(const at::Tensor& tensor, bool is_written) {
    if (!tensor.defined()) return {};
    // Asking for a pointer to write through gives a copy-on-write tensor memory of its own.
    return {is_written ? tensor.mutable_data_ptr() : const_cast<void*>(tensor.const_data_ptr()),
            static_cast<std::size_t>(tensor.numel()),
            {static_cast<std::uint32_t>(tensor.element_size()), kind_of(tensor.scalar_type())}};
}

Elements bytes_of(const at::Tensor& tensor, bool is_written) {
    return {elements_of(tensor, is_written).data, tensor.nbytes(), ElementType::of<std::uint8_t>()};
}

detail::Request request_on(std::uint32_t operation, const at::Tensor& from, const at::Tensor& to, int root) {
    TORCH_CHECK_VALUE(!from.defined() || !to.defined() || from.scalar_type() == to.scalar_type(),
                      "tenon: invalid tensor type: the input has ", from.scalar_type(), ", and the output has ",
                      to.scalar_type());
    const Elements output = elements_of(to, true);
    return request_for(operation, elements_of(from, false), output, root);
}

std::pair<Reduction, const char*> reduction_for(const c10d::ReduceOp& op) {
    switch (op.op_) {
        case c10d::ReduceOp::SUM: return {Reduction::sum, "SUM"};
        case c10d::ReduceOp::AVG: return {Reduction::sum, "AVG"};
        case c10d::ReduceOp::PREMUL_SUM: return {Reduction::sum, "PREMUL_SUM"};
        case c10d::ReduceOp::PRODUCT: return {Reduction::product, "PRODUCT"};
        case c10d::ReduceOp::MIN: return {Reduction::min, "MIN"};
        case c10d::ReduceOp::MAX: return {Reduction::max, "MAX"};
        case c10d::ReduceOp::BAND: return {Reduction::bit_and, "BAND"};
        case c10d::ReduceOp::BOR: return {Reduction::bit_or, "BOR"};
        case c10d::ReduceOp::BXOR: return {Reduction::bit_xor, "BXOR"};
        case c10d::ReduceOp::UNUSED: break;
    }
    TORCH_CHECK_VALUE(false, "tenon: ReduceOp.UNUSED is no reduction");
}

// Some types have no arithmetic of their own. In others, the sum could overflow where the average does not.
at::ScalarType type_to_reduce_in(at::ScalarType type, const c10d::ReduceOp& op) {
    if (type == at::kComplexHalf) return at::kComplexFloat;
    if (c10::isFloat8Type(type)) return at::kFloat;
    if (op.op_ != c10d::ReduceOp::AVG) return type;
    if (type == at::kHalf) return at::kFloat;
    return c10::isIntegralType(type, false) ? at::kLong : type;
}

at::Tensor premultiplied(const at::Tensor& tensor, const c10d::ReduceOp& op) {
    const auto* const factor = dynamic_cast<const c10d::NCCLPreMulSumSupplement*>(op.supplement_.get());
    TORCH_CHECK_VALUE(factor != nullptr, "tenon: ReduceOp.PREMUL_SUM has no factor");
    return tensor.mul(factor->tensor_factor.defined() ? factor->tensor_factor.item()
                                                      : at::Scalar(factor->double_factor));
}

// Calls `use(tensor, part)` for each tensor, with the part of `joined` that stands for it.
template <class Use>
void for_each_part(Tensors tensors, const at::Tensor& joined, Use use) {
    for (std::int64_t start = 0; const at::Tensor& tensor : tensors) {
        use(tensor, joined.narrow(0, start, tensor.numel()).view(tensor.sizes()));
        start += tensor.numel();
    }
}

at::Tensor room_for(Tensors tensors) {
    TORCH_CHECK_VALUE(!tensors.empty(), "tenon: the call requires a non-empty list of tensors");
    std::int64_t count = 0;
    for (const at::Tensor& tensor : tensors) {
        check_dense(tensor);
        TORCH_CHECK_VALUE(tensor.scalar_type() == tensors.front().scalar_type(),
                          "tenon: invalid tensor type: a list has ", tensors.front().scalar_type(), " and ",
                          tensor.scalar_type(), ", and must have one dtype");
        count += tensor.numel();
    }
    return at::empty({count}, tensors.front().options());
}

}  // namespace

void check_dense(const at::Tensor& tensor) {
    TORCH_CHECK_VALUE(tensor.is_cpu(), "tenon: the backend takes only tensors on the CPU, and this one is on ",
                      tensor.device(), ". For GPUs, use the backend \"cpu:tenon,cuda:nccl\"");
    TORCH_CHECK_VALUE(tensor.layout() == at::kStrided && !tensor.is_quantized() && !tensor.is_nested(),
                      "tenon: the call takes only dense tensors, and not a ", tensor.toString());
}

Submission::Submission(Work& work, bool is_async, std::chrono::milliseconds timeout)
    : group_(*work.group), operation_(work.operation), is_async_(is_async), scope_(*group_.session) {
    operation_->began_after_failure = Binding::has_halted(group_.team);
    operation_->timeout = std::min(timeout.count() > 0 ? timeout : group_.timeout.load(), longest_timeout);
    scope_.limit([this](Clock::duration waited) { return waited >= operation_->timeout; });
}

void Submission::hold(const at::Tensor& from, const at::Tensor& to) {
    if (from.defined()) operation_->storages.push_back(from.storage());
    if (to.defined() && !to.is_same(from)) operation_->storages.push_back(to.storage());
}

void Submission::after(std::function<void()> step) {
    operation_->after.insert(operation_->after.begin(), std::move(step));
}

at::Tensor Submission::input(const at::Tensor& tensor) {
    check_dense(tensor);
    return is_plain(tensor) ? tensor : at::empty(tensor.sizes(), tensor.options()).copy_(tensor);
}

at::Tensor Submission::output(const at::Tensor& tensor) {
    check_dense(tensor);
    if (is_plain(tensor)) return tensor;
    at::assert_no_internal_overlap(tensor);
    at::Tensor plain = at::empty(tensor.sizes(), tensor.options());
    after([tensor, plain] { tensor.copy_(plain); });
    return plain;
}

at::Tensor Submission::in_place(const at::Tensor& tensor) {
    at::Tensor plain = output(tensor);
    if (!plain.is_same(tensor)) plain.copy_(tensor);
    return plain;
}

at::Tensor Submission::joined_input(Tensors tensors) {
    at::Tensor joined = room_for(tensors);
    for_each_part(tensors, joined, [](const at::Tensor& tensor, const at::Tensor& part) { part.copy_(tensor); });
    return joined;
}

at::Tensor Submission::joined_output(Tensors tensors) {
    at::Tensor joined = room_for(tensors);
    after([outputs = std::vector(tensors.begin(), tensors.end()), joined] {
        for_each_part(outputs, joined, [](const at::Tensor& tensor, const at::Tensor& part) { tensor.copy_(part); });
    });
    return joined;
}

at::Tensor Submission::input_beside(const at::Tensor& tensor, const at::Tensor& output, std::int64_t shift) {
    const at::Tensor plain = input(tensor);
    const auto to = reinterpret_cast<std::uintptr_t>(output.mutable_data_ptr());
    const auto from = reinterpret_cast<std::uintptr_t>(plain.const_data_ptr());
    const bool overlaps = from < to + output.nbytes() && to < from + plain.nbytes();
    return overlaps && static_cast<std::int64_t>(from - to) != shift * plain.element_size() ? plain.clone() : plain;
}

// Only the first call can block: the later ones must queue behind it if it has not completed.
template <class Begin>
void Submission::begin(Begin begin_call) {
    if (!turn_) turn_ = std::unique_lock(group_.submitting);
    if (group_.is_shut_down()) throw UsageError("the process group has been destroyed");
    const bool blocks = !is_async_ && operation_->calls.empty();
    const Binding::Duration patience = std::clamp(operation_->timeout, std::chrono::milliseconds(1), blocking_patience);
    if (operation_->is_collective && operation_->began_at == Clock::time_point()) operation_->began_at = Clock::now();
    scope_.run([&] {
        if (std::optional<PendingCall> call = begin_call(blocks ? patience : Binding::Duration()))
            operation_->calls.push_back(std::move(*call));
    });
}

void Submission::move(std::uint32_t operation, const at::Tensor& from, const at::Tensor& to, int root) {
    const detail::Request request = request_on(operation, from, to, root);
    hold(from, to);
    begin([&](Binding::Duration patience) { return Binding::call(group_.team, request, patience); });
}

void Submission::move(std::uint32_t operation, const at::Tensor& from, std::span<const std::size_t> from_counts,
                      const at::Tensor& to, std::span<const std::size_t> to_counts) {
    const detail::Request request = request_on(operation, from, to, 0).counting(from_counts, to_counts);
    hold(from, to);
    begin([&](Binding::Duration patience) { return Binding::call(group_.team, request, patience); });
}

void Submission::reduce(std::uint32_t operation, at::Tensor from, at::Tensor to, const c10d::ReduceOp& op, int root) {
    const auto [reduction, name] = reduction_for(op);
    const at::ScalarType type = from.scalar_type();
    const bool is_scaled = op.op_ == c10d::ReduceOp::AVG || op.op_ == c10d::ReduceOp::PREMUL_SUM;
    const bool is_integer = c10::isIntegralType(type, true);
    const bool may_scale = !is_integer || (op.op_ == c10d::ReduceOp::AVG && type != at::kBool);
    (void)request_on(operation, from, to, root);
    if (const at::ScalarType wide = type_to_reduce_in(type, op); wide != type) {
        from = from.to(wide);
        if (to.defined()) {
            const at::Tensor narrow = std::exchange(to, at::empty(to.sizes(), to.options().dtype(wide)));
            after([narrow, to] { narrow.copy_(to); });
        }
    }
    if (op.op_ == c10d::ReduceOp::PREMUL_SUM && may_scale) from = premultiplied(from, op);
    detail::Request request = request_on(operation, from, to, root);
    TORCH_CHECK(Binding::set_reduction(request, reduction) && (may_scale || !is_scaled), "tenon: Cannot use ReduceOp.",
                name, " with ", is_integer ? "" : "non-integral ", "dtype ", type);
    if (op.op_ == c10d::ReduceOp::AVG && to.defined())
        after([to, is_integer, ranks = size()] { is_integer ? to.div_(ranks, "trunc") : to.div_(ranks); });
    hold(from, to);
    begin([&](Binding::Duration patience) { return Binding::call(group_.team, request, patience); });
}

void Submission::barrier() {
    operation_->is_barrier = true;
    begin([&](Binding::Duration patience) { return Binding::barrier(group_.team, patience); });
}

void Submission::send(const at::Tensor& tensor, int destination, int tag) {
    const at::Tensor plain = input(tensor);
    operation_->is_collective = false;
    const detail::MessageBuffer message = message_for(destination, bytes_of(plain, false), tag);
    begin([&](Binding::Duration /*patience*/) { return Binding::send(group_.team, message); });
    if (!operation_->is_done() || Binding::has_failed(group_.team)) hold(plain, {});
}

// A message may be shorter than the tensor, whose other elements must then stay as they are.
void Submission::receive(const at::Tensor& tensor, int source, int tag) {
    const at::Tensor plain = in_place(tensor);
    operation_->is_collective = false;
    const detail::MessageBuffer message = message_for(source, bytes_of(plain, true), tag);
    hold({}, plain);
    begin([&](Binding::Duration /*patience*/) { return Binding::receive(group_.team, message); });
}

void Submission::await() {
    if (operation_->calls.empty()) return;
    const auto step = std::make_shared<TensorOperation>();
    step->calls.swap(operation_->calls);
    step->storages = operation_->storages;
    step->began_at = std::exchange(operation_->began_at, {});
    step->timeout = operation_->timeout;
    group_.track(step);
    turn_.unlock();
    group_.wait(step, {});
    if (step->error) std::rethrow_exception(step->error);
}

// Earlier operations are cleared away only now, when no peer is waiting for this one.
void Submission::commit() {
    const bool is_done = operation_->is_done();
    if (!is_done) group_.track(operation_);
    if (turn_) turn_.unlock();
    group_.session->reap();
    group_.settle_finished(false);
    if (is_done) group_.settle(operation_);
}

void Submission::abandon() noexcept {
    if (!group_.session->may_free(*operation_)) group_.session->keep(operation_);
}

}  // namespace tenon::python
