#pragma once

#include <tenon/mca/coll.h>
#include <tenon/detail/future_state.hpp>
#include <tenon/detail/ranges.hpp>
#include <tenon/detail/reducer.hpp>

#include <cstddef>
#include <cstdint>
#include <span>
#include <utility>

namespace tenon::detail {

/// The arguments of a collective, with their types erased and not yet checked.
struct Request {
    using Counts = std::span<const std::size_t>;

    template <class Input, class Output>
    Request(std::uint32_t its_operation, Input& its_input, Output& its_output, int its_root = 0) noexcept
        : operation(its_operation),
          root(its_root),
          element(ElementType::of<ElementOf<Output>>()),
          input(std::data(its_input)),
          input_count(std::size(its_input)),
          output(std::data(its_output)),
          output_count(std::size(its_output)) {}

    /// Keeps only a pointer to the function, which must outlive the collective.
    template <class Output, class Operation>
    Request& reducing(const Operation& its_function) noexcept {
        reducer = &reducer_of<ElementOf<Output>, Operation>;
        function = &its_function;
        return *this;
    }

    Request& counting(Counts of_input, Counts of_output) noexcept {
        input_counts = of_input;
        output_counts = of_output;
        return *this;
    }

    std::uint32_t operation;
    int root;
    ElementType element;
    const void* input;
    std::size_t input_count;
    void* output;
    std::size_t output_count;
    const Reducer* reducer = nullptr;
    const void* function = nullptr;
    Counts input_counts;
    Counts output_counts;
};

/// The arguments of a gatherv or scatterv, or of an allgatherv or alltoallv with displacements. The operation is that
/// of the call with equal blocks, such as TENON_COLL_GATHER.
struct UnequalRequest {
    using Counts = Request::Counts;

    template <class Input, class Output>
    UnequalRequest(std::uint32_t operation, Input& input, Counts input_counts, Counts its_input_displacements,
                   Output& output, Counts output_counts, Counts its_output_displacements, int root = 0) noexcept
        : buffers(Request(operation, input, output, root).counting(input_counts, output_counts)),
          input_displacements(its_input_displacements),
          output_displacements(its_output_displacements) {}

    Request buffers;
    Counts input_displacements;
    Counts output_displacements;
};

/// Keeps the function of an asynchronous reduction for as long as it is needed.
template <class T, class Operation>
struct ReductionState final : ResultState<T> {
    explicit ReductionState(Operation its_function) : function(std::move(its_function)) {}

    Operation function;
};

}  // namespace tenon::detail
