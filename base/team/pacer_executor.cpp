#include "base/team/pacer_executor.hpp"

#include "base/node/short_text.hpp"
#include "base/progress/lost_errors.hpp"
#include "base/tasks/task_pool.hpp"
#include "base/team/data_call.hpp"
#include "utils/text.hpp"

#include <tenon/error.hpp>

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <cstdint>
#include <cstring>
#include <exception>
#include <memory>
#include <span>
#include <string>
#include <utility>
#include <vector>

namespace tenon::base {
namespace {

void gather_pieces(const Chunk& chunk, std::span<std::byte> target) {
    for (const Piece& piece : chunk) {
        utils::copy_bytes(target.data(), piece.bytes());
        target = target.subspan(piece.size);
    }
    std::ranges::fill(target, std::byte{});
}

void scatter_pieces(utils::Bytes source, const Chunk& chunk) {
    for (const Piece& piece : chunk) {
        utils::copy_bytes(piece.bytes().data(), source.first(piece.size));
        source = source.subspan(piece.size);
    }
}

bool depends_on_order(const TensorDesc& desc) {
    const detail::ElementType::Kind kind = desc.element.kind;
    return desc.is_reduction() && (desc.runs_program_code != 0 || kind == detail::ElementType::floating_point ||
                                   kind == detail::ElementType::complex || kind == detail::ElementType::float16 ||
                                   kind == detail::ElementType::bfloat16);
}

/// Divides elements among the ranks in equal shares, of which the last ones may be short or empty.
struct Shares {
    Shares(std::size_t elements, std::size_t rank, std::size_t ranks)
        : each((elements + ranks - 1) / ranks),
          first(each * rank),
          own(std::min(each, elements - std::min(elements, first))) {}

    std::size_t each;   // the elements in a full share
    std::size_t first;  // the index at which this rank's share begins
    std::size_t own;    // the elements in this rank's share
};

std::span<std::uint16_t> as_halves(std::span<std::byte> bytes) {
    return {reinterpret_cast<std::uint16_t*>(bytes.data()), bytes.size() / sizeof(std::uint16_t)};
}

/// Wraps the program's operation so that it never throws. The collective then runs to its end on all ranks, and the
/// duplicate team stays usable.
struct GuardedOperation {
    static tenon_status combine(void* operation, void* result, const void* left, const void* right, std::size_t size) {
        auto& self = *static_cast<GuardedOperation*>(operation);
        try {
            if (!self.error)
                return self.request.reducer->combine(const_cast<void*>(self.request.function), result, left, right,
                                                     size);
        } catch (...) {
            self.error = std::current_exception();
        }
        std::memmove(result, left, size);  // so that the other ranks' operations get valid elements
        return TENON_OK;
    }

    const detail::Request& request;
    std::exception_ptr error = nullptr;
};

// Lets a PolledCoroutine await a future.
struct Readiness {
    [[nodiscard]] bool test() const { return state.ready(); }
    const detail::FutureState& state;
};

}  // namespace

void ChunkExecutor::check_settings(const params::Registry& parameters) {
    if (!parameters["pacer_reproducible"].boolean() || parameters["pacer_compression"].text == "off") return;
    throw SettingError(fmt::format("{} and {} exclude each other, since what is compressed depends on the chunks",
                                   parameters.at("pacer_reproducible").describe(),
                                   parameters.at("pacer_compression").describe()));
}

ChunkExecutor::ChunkExecutor(std::shared_ptr<TeamState> dup, TaskPool& tasks)
    : dup_(std::move(dup)),
      tasks_(tasks),
      rank_(static_cast<std::size_t>(dup_->rank())),
      ranks_(static_cast<std::size_t>(dup_->size())),
      is_reproducible_(dup_->parameters()["pacer_reproducible"].boolean()),
      compressor_(dup_->parameters()) {}

utils::PolledCoroutine ChunkExecutor::move(const Chunk& chunk) {
    if (fatal_error_) std::rethrow_exception(fatal_error_);
    const Trace* const tracer = dup_->engine().trace();
    const std::int64_t begin = tracer == nullptr ? 0 : tracer->now();
    const Tensor& first = *chunk.front().tensor;
    const bool travels = ranks_ > 1 && size_of(chunk) != 0 && !first.error;
    const bool is_compressed = travels && compressor_.begin(chunk);
    if (is_compressed) {
        co_await move_compressed(chunk);
    } else if (travels && first.desc.runs_program_code != 0) {
        co_await move_with_program_code(chunk);
    } else if (travels) {
        co_await move_uncompressed(chunk, first.request);
    } else if (!first.error && is_logical(first.desc.reduction)) {
        for (const Piece& piece : chunk) make_zero_or_one(piece.bytes(), first.desc.element.size);
    }
    own_data_.trim();
    parts_.trim();
    if (tracer != nullptr) trace(chunk, begin, is_compressed);
}

// A chunk with the program's own operation has only one tensor. Afterwards, the ranks agree on whether it has thrown.
utils::PolledCoroutine ChunkExecutor::move_with_program_code(const Chunk& chunk) {
    Tensor& tensor = *chunk.front().tensor;
    GuardedOperation guarded{tensor.request};
    detail::Reducer reducer = *tensor.request.reducer;
    reducer.combine = GuardedOperation::combine;
    detail::Request request = tensor.request;
    request.reducer = &reducer;
    request.function = &guarded;
    co_await move_uncompressed(chunk, request);

    std::array first_failed = {guarded.error ? rank_ : ranks_};
    detail::Request lowest(TENON_COLL_ALLREDUCE, first_failed, first_failed);
    co_await run(std::make_unique<DataCall>(*dup_, lowest.reducing<decltype(first_failed)>(min)));
    if (first_failed[0] == ranks_) co_return;

    const auto failed_rank = static_cast<int>(first_failed[0]);
    auto why = ShortText<1024>::of(guarded.error ? message_of(guarded.error) : std::string());
    co_await run(std::make_unique<DataCall>(
        *dup_, detail::Request(TENON_COLL_BROADCAST, why.letters, why.letters, failed_rank)));
    tensor.error = guarded.error;
    if (tensor.error) co_return;
    tensor.error =
        std::make_exception_ptr(Error(fmt::format("allreduce {} has failed on {}: {}", utils::quote(tensor.name),
                                                  dup_->group().name_of(failed_rank), why.view())));
}

utils::PolledCoroutine ChunkExecutor::move_uncompressed(const Chunk& chunk, const detail::Request& request) {
    if (is_reproducible_ && depends_on_order(chunk.front().tensor->desc)) return move_in_rank_order(chunk, request);
    return move_as_it_is(chunk, request);
}

utils::PolledCoroutine ChunkExecutor::move_as_it_is(const Chunk& chunk, const detail::Request& request) {
    const bool is_fused = chunk.size() > 1;
    const std::span<std::byte> data = is_fused ? own_data_.take(size_of(chunk)) : chunk.front().bytes();
    if (is_fused) gather_pieces(chunk, data);
    co_await run_on(data, request);
    if (is_fused) scatter_pieces(data, chunk);

    // A broadcast's root may finish before any data has arrived, and the limit on bytes in flight would then bound
    // nothing. An empty call synchronises the ranks.
    if (request.operation == TENON_COLL_BROADCAST) co_await run_on(data.first(0), request);
}

utils::PolledCoroutine ChunkExecutor::move_in_rank_order(const Chunk& chunk, const detail::Request& request) {
    const std::size_t width = request.element.size;
    const Shares shares(size_of(chunk) / width, rank_, ranks_);
    const std::span<std::byte> data = own_data_.take(shares.each * ranks_ * width);
    const std::span<std::byte> parts = parts_.take(data.size());
    gather_pieces(chunk, data);
    co_await alltoall_shares(data, parts);

    std::byte* const result = &data[shares.first * width];
    const VectorLoop loop =
        vector_loop_for(dup_->job_map().instruction_set, request.reducer->reduction, request.element);
    for (std::size_t rank = 1; rank < ranks_; ++rank) {
        const std::byte* const left = rank == 1 ? parts.data() : result;
        const std::byte* const right = &parts[rank * shares.each * width];
        if (loop != nullptr) loop(result, left, right, shares.own * width);
        if (loop == nullptr)
            request.reducer->combine(const_cast<void*>(request.function), result, left, right, shares.own * width);
    }
    co_await allgather_shares(data);
    scatter_pieces(data, chunk);
}

utils::PolledCoroutine ChunkExecutor::move_compressed(const Chunk& chunk) {
    const std::size_t words = compressor_.divide(chunk, ranks_) * ranks_;
    const std::span<std::byte> data = own_data_.take(words * sizeof(std::uint16_t));
    const std::span<std::byte> parts = parts_.take(data.size());
    compressor_.pack(as_halves(data));
    co_await alltoall_shares(data, parts);
    compressor_.sum(rank_, as_halves(parts), as_halves(data));
    co_await allgather_shares(data);
    const std::vector<float*> left_out = compressor_.unpack(as_halves(data));
    if (left_out.empty()) co_return;

    std::vector<float> values(left_out.size());
    for (std::size_t i = 0; i < values.size(); ++i) values[i] = *left_out[i];
    co_await run_on(std::as_writable_bytes(std::span(values)), chunk.front().tensor->request);
    for (std::size_t i = 0; i < values.size(); ++i) *left_out[i] = values[i];
}

utils::PolledCoroutine ChunkExecutor::run_on(std::span<std::byte> data, detail::Request request) {
    request.input = request.output = data.data();
    request.input_count = request.output_count = data.size() / request.element.size;
    return run(std::make_unique<DataCall>(*dup_, request));
}

utils::PolledCoroutine ChunkExecutor::alltoall_shares(std::span<std::byte> shares, std::span<std::byte> parts) {
    return run(std::make_unique<DataCall>(*dup_, detail::Request(TENON_COLL_ALLTOALL, shares, parts)));
}

utils::PolledCoroutine ChunkExecutor::allgather_shares(std::span<std::byte> shares) {
    std::span<std::byte> own = shares.subspan(shares.size() / ranks_ * rank_, shares.size() / ranks_);
    return run(std::make_unique<DataCall>(*dup_, detail::Request(TENON_COLL_ALLGATHER, own, shares)));
}

// The TeamDispatcher advances the call. Recovering from a failure would block, so the duplicate team never recovers.
utils::PolledCoroutine ChunkExecutor::run(std::unique_ptr<Collective> work) {
    const detail::StatePointer<void> state(new detail::ResultState<void>);
    tasks_.adopt(*state, detail::FutureState::Kind::collective);
    try {
        dup_->coll_queue().start(std::move(work), *state);
    } catch (...) {
        state->release();
        throw;
    }
    const Readiness readiness{*state};
    co_await readiness;
    try {
        state->take();
    } catch (...) {
        fatal_error_ = std::current_exception();
        throw;
    }
}

void ChunkExecutor::trace(const Chunk& chunk, std::int64_t begin, bool is_compressed) {
    auto details = std::make_shared<Trace::Chunk>(Trace::Chunk{{}, size_of(chunk), is_compressed});
    for (const Piece& piece : chunk) details->names.push_back(piece.tensor->name);
    dup_->engine().trace()->record({.name = "chunk",
                                    .category = Trace::Category::overlapped,
                                    .team = dup_->coll_queue().channel().id() ^ WireTag::dup_bit ^ WireTag::pacer_bit,
                                    .number = ++chunks_,
                                    .begin = begin,
                                    .chunk = std::move(details)});
}

}  // namespace tenon::base
