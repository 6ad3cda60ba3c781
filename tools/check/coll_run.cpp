#include "tools/check/coll_run.hpp"

#include <tenon/error.hpp>

#include <algorithm>
#include <chrono>

namespace tenon::check {
namespace {

constexpr std::size_t memory_alignment = 128;

/// Stands in front of a reduction of the program's own. `its_case` is a CollCase.
tenon_status check_and_combine(void* its_case, void* result, const void* left, const void* right, std::size_t size) {
    const auto& one = *static_cast<const CollCase*>(its_case);
    if (const std::string fault = one.type().misuse_of_combine(result, left, right, size); !fault.empty())
        throw Error(one.describe() + ": " + fault);
    return one.reducer()->combine(one.type().function, result, left, right, size);
}

std::byte* first_aligned_in(std::span<std::byte> memory) {
    return memory.data() + -reinterpret_cast<std::uintptr_t>(memory.data()) % memory_alignment;
}

}  // namespace

CollRun::CollRun(Team team, std::span<const CollCase> cases, bool overlaps)
    : team_(std::move(team)), cases_(cases), calls_(cases.size()), fingerprints_(cases.size()) {
    std::size_t size = 0;
    for (std::size_t index = 0; index < cases.size(); ++index) {
        calls_[index].offset = overlaps ? size : 0;
        size = std::max(size, calls_[index].offset + cases[index].memory_size());
    }
    size += memory_alignment;
    if (std::ranges::any_of(cases, [](const CollCase& one) { return one.layout().symmetric != CollCase::Ranks::none; }))
        symmetric_ = team_.allocate<std::byte>(size);
    ordinary_ = utils::Mapping(size, MAP_PRIVATE | MAP_ANONYMOUS);
    if (!ordinary_) throw OutOfMemory("there is no memory for the buffers of a conformance case");
}

void CollRun::run(std::size_t index) {
    begin(index, std::chrono::hours(1));
    finish(index);
}

void CollRun::start(std::size_t index) { begin(index, {}); }

void CollRun::begin(std::size_t index, detail::Binding::Duration patience) {
    const CollCase& one = cases_[index];
    Call& call = calls_[index];
    call.buffers = one.prepare(
        team_.rank(),
        {symmetric_ ? first_aligned_in(symmetric_->local()) + call.offset : nullptr, ordinary_.data() + call.offset});
    detail::Request request(one.operation(), call.buffers.input, call.buffers.output,
                            framework::has_root(one.operation()) ? one.root() : 0);
    request.element = one.type().element;
    request.input_count /= one.type().size();
    request.output_count /= one.type().size();
    if (one.passes_null(team_.rank()) && request.input_count == 0) request.input = nullptr;
    if (one.passes_null(team_.rank()) && request.output_count == 0) request.output = nullptr;
    if (!framework::has_size(one.operation())) request.counting(call.buffers.input_counts, call.buffers.output_counts);
    if (one.reducer() != nullptr) {
        call.reducer = *one.reducer();
        request.reducer = &call.reducer;
        request.function = one.type().function;
    }
    if (call.reducer.runs_program_code) {
        call.reducer.combine = check_and_combine;
        request.function = &one;
    }
    call.pending = detail::Binding::call(team_, request, patience);
}

void CollRun::finish(std::size_t index) {
    const CollCase& one = cases_[index];
    Call& call = calls_[index];
    if (call.pending) {
        const auto is_done = [&] { return call.pending->poll(); };
        if (!is_done()) detail::Binding::wait(team_, detail::FunctionRef<bool()>(is_done), "a collective");
        call.pending->take();
    }
    CollCase::Prefixes prefixes;
    if (fault_.empty()) fault_ = one.verify(team_.rank(), call.buffers, prefixes);
    fingerprints_[index] = one.fingerprint(call.buffers).value_or(0);
    CollCase::spoil(call.buffers);
}

// The fingerprints go by send and receive, which no coll component has a part in.
std::string CollRun::conclude() {
    const int ranks = team_.size();
    if (ranks == 1) return fault_;
    std::vector<std::uint64_t> theirs(fingerprints_.size());
    std::ignore =
        team_.send_receive((team_.rank() + 1) % ranks, fingerprints_, 0, (team_.rank() + ranks - 1) % ranks, theirs, 0);
    const auto index = static_cast<std::size_t>(std::ranges::mismatch(theirs, fingerprints_).in1 - theirs.begin());
    return fault_.empty() && index < cases_.size() ? cases_[index].describe_unequal_bits() : fault_;
}

}  // namespace tenon::check
