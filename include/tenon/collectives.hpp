#pragma once

#include <tenon/detail/object_request.hpp>
#include <tenon/detail/request.hpp>
#include <tenon/export.hpp>
#include <tenon/future.hpp>
#include <tenon/reduction.hpp>

#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>
#include <string>
#include <type_traits>
#include <typeinfo>
#include <utility>
#include <vector>

namespace tenon {
namespace base {
class TeamHold;
class TeamState;
}  // namespace base

/// Makes an allreduce or a broadcast a named one, which ranks may submit in any order and from any thread. It runs once
/// all ranks have submitted that name, concurrently with the team's other calls. The name is free again when its future
/// is ready. docs/pacer.md has the rest.
struct Named {
    std::string name;  ///< 1 to 1024 bytes
    int priority = 0;  ///< the lowest goes first
};

/// The barrier and the data collectives of a Team.
///
/// A buffer is a span, vector, array or string, in any memory. Blocks are its equal parts, one for each rank. An input
/// and an output must not overlap, unless they are in place as each call describes. A buffer that only the root uses
/// may be empty elsewhere. An operation is one of reduction.hpp, or a function object that calls nothing of Tenon's.
/// Every rank that gets a result gets the same bits. A rank that waits runs handlers and tasks meanwhile.
///
/// Each call on buffers has an `_async` form, which starts it and returns at once. Among the calls on a single value,
/// only `allreduce` has one. The buffers must stay valid and untouched until the future is ready. A team's calls
/// complete in the order in which they were made, and continue if the future is dropped.
class TENON_API Collectives {
    using Request = detail::Request;
    using UnequalRequest = detail::UnequalRequest;

public:
    /// The number of elements for or from each rank. An `_async` call copies its counts and displacements.
    using Counts = std::span<const std::size_t>;

    /// The index of the element at which each rank's block begins in a buffer; each rank has its own. Blocks may lie in
    /// any order, and the gaps between them stay untouched. An output's blocks must not overlap. The displacement of an
    /// empty block is ignored. With an empty list, the blocks lie end to end.
    using Displacements = std::span<const std::size_t>;

    /// Not collective. An empty team has the rank -1.
    [[nodiscard]] int rank() const noexcept { return hold_ ? rank_ : -1; }
    [[nodiscard]] int size() const noexcept { return hold_ ? size_ : 0; }
    explicit operator bool() const noexcept { return hold_ != nullptr; }

    /// Completes earlier puts and atomics, as Runtime::flush does, and is complete once every rank has called it.
    /// Several threads may call either form at once.
    void barrier() const;
    Future<void> barrier_async() const;

    /// Overwrites `data` with that of `root`.
    template <detail::WritableBuffer Data>
    void broadcast(Data&& data, int root) const {
        run(Request(TENON_COLL_BROADCAST, data, data, root));
    }
    template <detail::Scalar T>
    void broadcast(T& value, int root) const {
        broadcast(std::span(&value, 1), root);
    }
    template <detail::LastingOutput Data>
    Future<void> broadcast_async(Data&& data, int root) const {
        return start(Request(TENON_COLL_BROADCAST, data, data, root));
    }
    template <detail::LastingOutput Data>
    Future<void> broadcast_async(Data&& data, int root, const Named& named) const {
        auto* state = new detail::ResultState<void>;
        Future<void> future{detail::StatePointer<void>(state)};
        submit(Request(TENON_COLL_BROADCAST, data, data, root), named, *state);
        return future;
    }

    /// Combines the ranks' inputs, element by element, into the output of `root`. The two may be the same memory.
    template <detail::Buffer Input, detail::OutputFor<Input> Output, class Operation>
    void reduce(Input&& input, Output&& output, Operation operation, int root) const {
        run(Request(TENON_COLL_REDUCE, input, output, root).reducing<Output>(operation));
    }
    template <detail::WritableBuffer Data, class Operation>
    void reduce(Data&& data, Operation operation, int root) const {
        reduce(data, data, std::move(operation), root);
    }
    /// Returns the result on `root`. The other ranks get their own value back.
    template <detail::Scalar T, class Operation>
    [[nodiscard]] T reduce(T value, Operation operation, int root) const {
        reduce(std::span(&value, 1), std::move(operation), root);
        return value;
    }
    template <detail::Lasting Input, detail::LastingOutputFor<Input> Output, class Operation>
    Future<void> reduce_async(Input&& input, Output&& output, Operation operation, int root) const {
        return start<Output>(Request(TENON_COLL_REDUCE, input, output, root), std::move(operation));
    }
    template <detail::LastingOutput Data, class Operation>
    Future<void> reduce_async(Data&& data, Operation operation, int root) const {
        return reduce_async(data, data, std::move(operation), root);
    }

    /// As `reduce`, with the result on every rank.
    template <detail::Buffer Input, detail::OutputFor<Input> Output, class Operation>
    void allreduce(Input&& input, Output&& output, Operation operation) const {
        run(Request(TENON_COLL_ALLREDUCE, input, output).reducing<Output>(operation));
    }
    template <detail::WritableBuffer Data, class Operation>
    void allreduce(Data&& data, Operation operation) const {
        allreduce(data, data, std::move(operation));
    }
    template <detail::Scalar T, class Operation>
    [[nodiscard]] T allreduce(T value, Operation operation) const {
        allreduce(std::span(&value, 1), std::move(operation));
        return value;
    }
    template <detail::Lasting Input, detail::LastingOutputFor<Input> Output, class Operation>
    Future<void> allreduce_async(Input&& input, Output&& output, Operation operation) const {
        return start<Output>(Request(TENON_COLL_ALLREDUCE, input, output), std::move(operation));
    }
    template <detail::LastingOutput Data, class Operation>
    Future<void> allreduce_async(Data&& data, Operation operation) const {
        return allreduce_async(data, data, std::move(operation));
    }
    template <detail::LastingOutput Data, class Operation>
    Future<void> allreduce_async(Data&& data, Operation operation, const Named& named) const {
        auto* state = new detail::ReductionState<void, Operation>(std::move(operation));
        Future<void> future{detail::StatePointer<void>(state)};
        submit(Request(TENON_COLL_ALLREDUCE, data, data).reducing<Data>(state->function), named, *state);
        return future;
    }
    template <detail::Scalar T, class Operation>
    Future<T> allreduce_async(T value, Operation operation) const {
        auto* state = new detail::ReductionState<T, Operation>(std::move(operation));
        Future<T> future{detail::StatePointer<T>(state)};
        std::span data(&state->store(value), 1);
        start(Request(TENON_COLL_ALLREDUCE, data, data).reducing<std::span<T>>(state->function), *state);
        return future;
    }

    /// Rank j gets the combination of all ranks' block j. In place, the output is the rank's own block of the input.
    template <detail::Buffer Input, detail::OutputFor<Input> Output, class Operation>
    void reduce_scatter(Input&& input, Output&& output, Operation operation) const {
        run(Request(TENON_COLL_REDUCE_SCATTER, input, output).reducing<Output>(operation));
    }
    template <detail::Lasting Input, detail::LastingOutputFor<Input> Output, class Operation>
    Future<void> reduce_scatter_async(Input&& input, Output&& output, Operation operation) const {
        return start<Output>(Request(TENON_COLL_REDUCE_SCATTER, input, output), std::move(operation));
    }

    /// Rank j's input becomes block j of the output of `root`. In place, the root's input is its own block of that.
    template <detail::Buffer Input, detail::OutputFor<Input> Output>
    void gather(Input&& input, Output&& output, int root) const {
        run(Request(TENON_COLL_GATHER, input, output, root));
    }
    template <detail::Lasting Input, detail::LastingOutputFor<Input> Output>
    Future<void> gather_async(Input&& input, Output&& output, int root) const {
        return start(Request(TENON_COLL_GATHER, input, output, root));
    }

    /// As `gather`, with blocks of unequal sizes. Only the root's counts and displacements are used. Each rank's input
    /// must have exactly as many elements as the root's count for it.
    template <detail::Buffer Input, detail::OutputFor<Input> Output>
    void gatherv(Input&& input, Output&& output, Counts counts, int root) const {
        gatherv(input, output, counts, {}, root);
    }
    template <detail::Lasting Input, detail::LastingOutputFor<Input> Output>
    Future<void> gatherv_async(Input&& input, Output&& output, Counts counts, int root) const {
        return gatherv_async(input, output, counts, {}, root);
    }
    template <detail::Buffer Input, detail::OutputFor<Input> Output>
    void gatherv(Input&& input, Output&& output, Counts counts, Displacements displacements, int root) const {
        run(UnequalRequest(TENON_COLL_GATHER, input, {}, {}, output, counts, displacements, root));
    }
    template <detail::Lasting Input, detail::LastingOutputFor<Input> Output>
    Future<void> gatherv_async(Input&& input, Output&& output, Counts counts, Displacements displacements,
                               int root) const {
        return start(UnequalRequest(TENON_COLL_GATHER, input, {}, {}, output, counts, displacements, root));
    }

    /// Block j of the input of `root` becomes rank j's output. In place, the root's output is its own block of that.
    template <detail::Buffer Input, detail::OutputFor<Input> Output>
    void scatter(Input&& input, Output&& output, int root) const {
        run(Request(TENON_COLL_SCATTER, input, output, root));
    }
    template <detail::Lasting Input, detail::LastingOutputFor<Input> Output>
    Future<void> scatter_async(Input&& input, Output&& output, int root) const {
        return start(Request(TENON_COLL_SCATTER, input, output, root));
    }

    /// As `scatter`, with blocks of unequal sizes. Only the root's counts and displacements are used. Each rank's
    /// output must have exactly as many elements as the root's count for it.
    template <detail::Buffer Input, detail::OutputFor<Input> Output>
    void scatterv(Input&& input, Counts counts, Output&& output, int root) const {
        scatterv(input, counts, {}, output, root);
    }
    template <detail::Lasting Input, detail::LastingOutputFor<Input> Output>
    Future<void> scatterv_async(Input&& input, Counts counts, Output&& output, int root) const {
        return scatterv_async(input, counts, {}, output, root);
    }
    template <detail::Buffer Input, detail::OutputFor<Input> Output>
    void scatterv(Input&& input, Counts counts, Displacements displacements, Output&& output, int root) const {
        run(UnequalRequest(TENON_COLL_SCATTER, input, counts, displacements, output, {}, {}, root));
    }
    template <detail::Lasting Input, detail::LastingOutputFor<Input> Output>
    Future<void> scatterv_async(Input&& input, Counts counts, Displacements displacements, Output&& output,
                                int root) const {
        return start(UnequalRequest(TENON_COLL_SCATTER, input, counts, displacements, output, {}, {}, root));
    }

    /// As `gather`, with the result on every rank.
    template <detail::Buffer Input, detail::OutputFor<Input> Output>
    void allgather(Input&& input, Output&& output) const {
        run(Request(TENON_COLL_ALLGATHER, input, output));
    }
    template <detail::Scalar T>
    [[nodiscard]] std::vector<T> allgather(const T& value) const {
        // std::vector<bool> has no contiguous elements, so it cannot be a buffer.
        using Element = std::conditional_t<std::is_same_v<T, bool>, unsigned char, T>;
        const Element& own = value;
        std::vector<Element> values(static_cast<std::size_t>(size()), own);
        allgather(std::span(&own, 1), values);
        return {values.begin(), values.end()};
    }
    template <detail::Lasting Input, detail::LastingOutputFor<Input> Output>
    Future<void> allgather_async(Input&& input, Output&& output) const {
        return start(Request(TENON_COLL_ALLGATHER, input, output));
    }

    /// As `allgather`, with blocks of unequal sizes. All ranks give the same counts.
    template <detail::Buffer Input, detail::OutputFor<Input> Output>
    void allgatherv(Input&& input, Output&& output, Counts counts) const {
        run(Request(TENON_COLL_ALLGATHERV, input, output).counting({}, counts));
    }
    template <detail::Lasting Input, detail::LastingOutputFor<Input> Output>
    Future<void> allgatherv_async(Input&& input, Output&& output, Counts counts) const {
        return start(Request(TENON_COLL_ALLGATHERV, input, output).counting({}, counts));
    }
    template <detail::Buffer Input, detail::OutputFor<Input> Output>
    void allgatherv(Input&& input, Output&& output, Counts counts, Displacements displacements) const {
        run(UnequalRequest(TENON_COLL_ALLGATHER, input, {}, {}, output, counts, displacements));
    }
    template <detail::Lasting Input, detail::LastingOutputFor<Input> Output>
    Future<void> allgatherv_async(Input&& input, Output&& output, Counts counts, Displacements displacements) const {
        return start(UnequalRequest(TENON_COLL_ALLGATHER, input, {}, {}, output, counts, displacements));
    }

    /// Block j of rank i's input becomes block i of rank j's output. The two may be the same memory, at the cost of a
    /// copy.
    template <detail::Buffer Input, detail::OutputFor<Input> Output>
    void alltoall(Input&& input, Output&& output) const {
        run(Request(TENON_COLL_ALLTOALL, input, output));
    }
    template <detail::Lasting Input, detail::LastingOutputFor<Input> Output>
    Future<void> alltoall_async(Input&& input, Output&& output) const {
        return start(Request(TENON_COLL_ALLTOALL, input, output));
    }

    /// As `alltoall`, with blocks of unequal sizes. Rank i's input count for j must equal rank j's output count for i.
    template <detail::Buffer Input, detail::OutputFor<Input> Output>
    void alltoallv(Input&& input, Counts input_counts, Output&& output, Counts output_counts) const {
        run(Request(TENON_COLL_ALLTOALLV, input, output).counting(input_counts, output_counts));
    }
    template <detail::Lasting Input, detail::LastingOutputFor<Input> Output>
    Future<void> alltoallv_async(Input&& input, Counts input_counts, Output&& output, Counts output_counts) const {
        return start(Request(TENON_COLL_ALLTOALLV, input, output).counting(input_counts, output_counts));
    }
    template <detail::Buffer Input, detail::OutputFor<Input> Output>
    void alltoallv(Input&& input, Counts input_counts, Displacements input_displacements, Output&& output,
                   Counts output_counts, Displacements output_displacements) const {
        run(UnequalRequest(TENON_COLL_ALLTOALL, input, input_counts, input_displacements, output, output_counts,
                           output_displacements));
    }
    template <detail::Lasting Input, detail::LastingOutputFor<Input> Output>
    Future<void> alltoallv_async(Input&& input, Counts input_counts, Displacements input_displacements, Output&& output,
                                 Counts output_counts, Displacements output_displacements) const {
        return start(UnequalRequest(TENON_COLL_ALLTOALL, input, input_counts, input_displacements, output,
                                    output_counts, output_displacements));
    }

    /// Rank j gets the combination of the inputs of ranks 0 to j, in that order, so the operation need not commute. The
    /// two buffers may be the same memory.
    template <detail::Buffer Input, detail::OutputFor<Input> Output, class Operation>
    void inclusive_scan(Input&& input, Output&& output, Operation operation) const {
        run(Request(TENON_COLL_INCLUSIVE_SCAN, input, output).reducing<Output>(operation));
    }
    template <detail::WritableBuffer Data, class Operation>
    void inclusive_scan(Data&& data, Operation operation) const {
        inclusive_scan(data, data, std::move(operation));
    }
    template <detail::Scalar T, class Operation>
    [[nodiscard]] T inclusive_scan(T value, Operation operation) const {
        inclusive_scan(std::span(&value, 1), std::move(operation));
        return value;
    }
    template <detail::Lasting Input, detail::LastingOutputFor<Input> Output, class Operation>
    Future<void> inclusive_scan_async(Input&& input, Output&& output, Operation operation) const {
        return start<Output>(Request(TENON_COLL_INCLUSIVE_SCAN, input, output), std::move(operation));
    }
    template <detail::LastingOutput Data, class Operation>
    Future<void> inclusive_scan_async(Data&& data, Operation operation) const {
        return inclusive_scan_async(data, data, std::move(operation));
    }

    /// As `inclusive_scan`, but rank j gets the combination of ranks 0 to j - 1. Rank 0 gets the operation's identity,
    /// such as 0 for a sum; with an operation or a type of the program's own, it gets T{}.
    template <detail::Buffer Input, detail::OutputFor<Input> Output, class Operation>
    void exclusive_scan(Input&& input, Output&& output, Operation operation) const {
        run(Request(TENON_COLL_EXCLUSIVE_SCAN, input, output).reducing<Output>(operation));
    }
    template <detail::WritableBuffer Data, class Operation>
    void exclusive_scan(Data&& data, Operation operation) const {
        exclusive_scan(data, data, std::move(operation));
    }
    template <detail::Scalar T, class Operation>
    [[nodiscard]] T exclusive_scan(T value, Operation operation) const {
        exclusive_scan(std::span(&value, 1), std::move(operation));
        return value;
    }
    template <detail::Lasting Input, detail::LastingOutputFor<Input> Output, class Operation>
    Future<void> exclusive_scan_async(Input&& input, Output&& output, Operation operation) const {
        return start<Output>(Request(TENON_COLL_EXCLUSIVE_SCAN, input, output), std::move(operation));
    }
    template <detail::LastingOutput Data, class Operation>
    Future<void> exclusive_scan_async(Data&& data, Operation operation) const {
        return exclusive_scan_async(data, data, std::move(operation));
    }

    /// These three move objects of any type that has a Codec, such as strings and vectors whose lengths the other ranks
    /// do not know. If a Codec throws, that rank gets its exception, all others an Error, and no object is changed.
    template <class T>
    void broadcast_object(T& object, int root) const {
        std::vector<T> received = move_objects(TENON_COLL_BROADCAST, object, root);
        if (!received.empty()) object = std::move(received.front());
    }
    /// Returns each rank's object on `root`, and an empty vector elsewhere.
    template <class T>
    [[nodiscard]] std::vector<T> gather_object(const T& object, int root) const {
        return move_objects(TENON_COLL_GATHER, object, root);
    }
    template <class T>
    [[nodiscard]] std::vector<T> allgather_object(const T& object) const {
        return move_objects(TENON_COLL_ALLGATHER, object, 0);
    }

protected:
    Collectives() = default;
    explicit Collectives(std::shared_ptr<base::TeamHold> hold) noexcept;

    /// These two throw UsageError if the team is empty.
    [[nodiscard]] base::TeamState& state() const;
    [[nodiscard]] const std::shared_ptr<base::TeamHold>& hold() const;

private:
    friend class detail::Binding;

    void run(const Request& request) const;
    void run(const UnequalRequest& request) const;
    void run(const detail::ObjectRequest& request) const;

    template <class T>
    std::vector<T> move_objects(std::uint32_t operation, const T& own, int root) const {
        std::vector<T> received;
        const auto encode = [&](Writer& out) { out.write(own); };
        const auto decode = [&](Reader& in) { received.push_back(in.read<T>()); };
        run(detail::ObjectRequest{operation, root, typeid(T), detail::FunctionRef<void(Writer&)>(encode),
                                  detail::FunctionRef<void(Reader&)>(decode)});
        return received;
    }

    /// `submit` and `start` take over the producer's reference to `result`, even if they throw.
    void submit(const Request& request, const Named& named, detail::FutureState& result) const;
    void start(const Request& request, detail::FutureState& result) const;
    Future<void> start(const Request& request) const;
    Future<void> start(const UnequalRequest& request) const;

    template <class Output, class Operation>
    Future<void> start(Request request, Operation operation) const {
        auto* state = new detail::ReductionState<void, Operation>(std::move(operation));
        Future<void> future{detail::StatePointer<void>(state)};
        start(request.reducing<Output>(state->function), *state);
        return future;
    }

    std::shared_ptr<base::TeamHold> hold_;
    base::TeamState* state_ = nullptr;
    int rank_ = 0;
    int size_ = 0;
};

}  // namespace tenon
