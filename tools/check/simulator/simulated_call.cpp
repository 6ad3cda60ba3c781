#include "tools/check/simulator/simulated_call.hpp"

#include <tenon/error.hpp>

#include <algorithm>

namespace tenon::check {

SimulatedCall::SimulatedCall(Simulator::Rank& rank, const CollCase& one, const CollCase::Buffers& buffers,
                             double per_byte)
    : rank_(rank), case_(one), input_(buffers.input), per_byte_(per_byte) {
    const framework::Operation operation = one.operation();
    call_.operation = operation;
    call_.root = framework::has_root(operation) ? one.root() : 0;
    call_.input = buffers.input.data();
    call_.output = buffers.output.data();
    call_.size = framework::has_size(operation) ? one.block_size() : 0;
    call_.element_size = one.type().size();
    call_.element_kind = one.type().element.kind;
    if (one.reducer() != nullptr) {
        call_.combine = combine;
        call_.reducer = this;
        call_.reduction = static_cast<std::uint32_t>(one.reducer()->reduction);
    }
    if (!framework::has_size(operation)) call_.output_offsets = offsets_from(buffers.output_counts, output_offsets_);
    if (operation == TENON_COLL_ALLTOALLV) call_.input_offsets = offsets_from(buffers.input_counts, input_offsets_);
    if ((operation == TENON_COLL_ALLTOALL || operation == TENON_COLL_ALLTOALLV) && call_.input == call_.output) {
        copy_.resize(input_.size() + one.type().alignment);
        std::byte* const start = copy_.data() + -reinterpret_cast<std::uintptr_t>(copy_.data()) % one.type().alignment;
        std::ranges::copy(input_, start);
        call_.input = start;
    }
    if (!one.passes_null(rank.rank())) return;
    const bool is_first_of_scan = operation == TENON_COLL_EXCLUSIVE_SCAN && rank.rank() == 0;
    if (buffers.input.empty()) call_.input = nullptr;
    if (buffers.output.empty() || is_first_of_scan) call_.output = nullptr;
}

void SimulatedCall::protect_input() {
    if (case_.is_in_place(rank_.rank()) || input_.empty()) return;
    const std::size_t readable = utils::round_up(input_.size(), utils::page_size());
    pages_ = utils::Mapping(readable + utils::page_size(), MAP_PRIVATE | MAP_ANONYMOUS);
    if (!pages_) throw OutOfMemory("there is no memory for the input of a simulated rank");
    std::byte* const start = pages_.data() + readable - input_.size();
    std::ranges::copy(input_, start);
    ::mprotect(pages_.data(), readable, PROT_READ);
    ::mprotect(pages_.data() + readable, utils::page_size(), PROT_NONE);
    call_.input = start;
}

utils::PolledCoroutine SimulatedCall::run(std::uint64_t signature) {
    call_.signature = signature;
    if (call_.size == 0 && call_.output_offsets == nullptr) co_return;
    // It looks after each poll: by the end of the call, a peer may have reported the wrong result that follows.
    struct Completion {
        SimulatedCall& self;
        utils::PolledCoroutine call;

        bool test() {
            const bool is_complete = call.test();
            if (!self.misuse_.empty())
                throw Error("on rank " + std::to_string(self.rank_.rank()) + ", " + self.misuse_);
            return is_complete;
        }
    } completion{*this, rank_.call(call_)};
    co_await completion;
}

tenon_status SimulatedCall::combine(void* reducer, void* result, const void* left, const void* right,
                                    std::size_t size) {
    auto& self = *static_cast<SimulatedCall*>(reducer);
    const CollType& type = self.case_.type();
    if (self.rank_.fails("combine")) return TENON_ERROR;
    if (self.misuse_.empty()) self.misuse_ = type.misuse_of_combine(result, left, right, size);
    if (!self.misuse_.empty()) return TENON_OK;
    self.rank_.spend(static_cast<double>(size) * self.per_byte_);
    return self.case_.reducer()->combine(type.function, result, left, right, size);
}

const std::size_t* SimulatedCall::offsets_from(const std::vector<std::size_t>& counts,
                                               std::vector<std::size_t>& offsets) const {
    offsets.push_back(0);
    for (const std::size_t count : counts) offsets.push_back(offsets.back() + count * case_.type().size());
    return offsets.data();
}

}  // namespace tenon::check
