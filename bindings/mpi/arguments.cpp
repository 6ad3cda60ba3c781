#include "bindings/mpi/arguments.hpp"

#include "utils/hash.hpp"

#include <algorithm>
#include <array>

namespace tenon::guest {
namespace {

// Whether the MPI leaves an alltoallw's type unchecked if its count is 0.
#ifdef MPICH
constexpr bool ignores_unused_types = true;
#else
constexpr bool ignores_unused_types = false;
#endif

bool is_in_place(const void* address) { return address == MPI_IN_PLACE; }

std::uintptr_t number_of(const void* address) { return reinterpret_cast<std::uintptr_t>(address); }

bool is_null_buffer(const Piece& piece) { return piece.address == 0 && piece.size() != 0 && piece.type.starts_at_zero; }

// Where a buffer has no elements, some MPIs allow the null type.
Type no_type(MPI_Datatype handle) { return {handle, 0, 0, true, true}; }

/// Open MPI raises an allreduce's aliased buffers on MPI_COMM_WORLD, whatever the call's communicator. While this
/// object lives, such an error is only returned.
#ifdef OPEN_MPI
class SilentWorld {
public:
    SilentWorld() {
        check(PMPI_Comm_get_errhandler(MPI_COMM_WORLD, &handler_));
        PMPI_Comm_set_errhandler(MPI_COMM_WORLD, MPI_ERRORS_RETURN);
    }
    SilentWorld(const SilentWorld&) = delete;
    SilentWorld& operator=(const SilentWorld&) = delete;
    ~SilentWorld() {
        PMPI_Comm_set_errhandler(MPI_COMM_WORLD, handler_);
        PMPI_Errhandler_free(&handler_);
    }

private:
    MPI_Errhandler handler_ = MPI_ERRHANDLER_NULL;
};
#else
class SilentWorld {};
#endif

}  // namespace

// MPICH objects to one buffer for both sides only if they also share their arrays.
bool ArgumentProbe::accepts_alltoall(const UnequalBuffer& send, const UnequalBuffer& receive, int rank) {
    const std::array<int, 2> zeros{};
    const int* const counts = zeros.data();
    const int* const send_counts = send.counts == receive.counts ? counts : counts + 1;
    void* const output = const_cast<void*>(receive.address);
    const std::scoped_lock lock(mutex_);
    if (receive.types == nullptr) {
        return call(native.Alltoallv, send.address, send_counts, send_counts, send.type, output, counts, counts,
                    receive.type, self_) == MPI_SUCCESS;
    }
    return call(native.Alltoallw, send.address, send_counts, send_counts, send.types + rank, output, counts, counts,
                receive.types + rank, self_) == MPI_SUCCESS;
}

bool ArgumentProbe::accepts(Collective collective, const Piece& input, const Piece& output, MPI_Op operation) {
    const void* const send = input.data();
    void* const receive = output.data();
    const bool is_large = std::max(input.count, output.count) > INT32_MAX;
    const int send_count = is_large ? 0 : static_cast<int>(input.count);
    const int count = is_large ? 0 : static_cast<int>(output.count);
    const int zero = 0;
    MPI_Datatype send_type = input.type.handle;
    MPI_Datatype type = output.type.handle;
    const auto move = [&](tenon_mpi_function function, auto... rest) {
        return call(function, send, send_count, send_type, receive, rest..., self_) == MPI_SUCCESS;
    };
    const auto reduce = [&](tenon_mpi_function function, auto its_count, auto... root) {
        return call(function, send, receive, its_count, type, operation, root..., self_) == MPI_SUCCESS;
    };
    const std::scoped_lock lock(mutex_);
    switch (collective) {
        case Collective::gather: return move(native.Gather, count, type, 0);
        case Collective::gatherv: return move(native.Gatherv, &count, &zero, type, 0);
        case Collective::scatter: return move(native.Scatter, count, type, 0);
        case Collective::scatterv:
            return call(native.Scatterv, send, &send_count, &zero, send_type, receive, count, type, 0, self_) ==
                   MPI_SUCCESS;
        case Collective::allgather: return move(native.Allgather, count, type);
        case Collective::allgatherv: return move(native.Allgatherv, &count, &zero, type);
        case Collective::alltoall: return move(native.Alltoall, count, type);
        case Collective::reduce: return reduce(native.Reduce, count, 0);
        case Collective::allreduce: {
            [[maybe_unused]] const SilentWorld silence;
            return reduce(native.Allreduce, count);
        }
        case Collective::scan: return reduce(native.Scan, count);
        case Collective::exscan: return reduce(native.Exscan, count);
        case Collective::reduce_scatter: return reduce(native.Reduce_scatter, &count);
        default: return reduce(native.Reduce_scatter_block, count);
    }
}

Arguments::Arguments(const Datatypes& datatypes, ArgumentProbe& probe, int rank, int ranks)
    : datatypes_(datatypes),
      probe_(probe),
      rank_(rank),
      ranks_(ranks),
      inputs_(static_cast<std::size_t>(ranks)),
      outputs_(static_cast<std::size_t>(std::max(ranks, 3))),
      input_offsets_(static_cast<std::size_t>(ranks) + 1),
      output_offsets_(static_cast<std::size_t>(ranks) + 1) {}

// Describes a call that moves blocks of `size` plain bytes, from `input_` to `output_`.
void Arguments::begin(Collective collective, std::size_t size, int root) {
    const CollectiveInfo& info = info_of(collective);
    exchange_.collective = collective;
    exchange_.call = {.name = info.name, .count = size, .root = root};
    tenon_coll_call& blocks = exchange_.for_component;
    blocks.operation = info.operation;
    blocks.root = std::max(root, 0);
    blocks.size = size;
    blocks.element_size = 1;
    blocks.input_offsets = blocks.output_offsets = nullptr;
    blocks.combine = nullptr;
    blocks.element_kind = TENON_ELEMENT_OPAQUE;
    blocks.reduction = TENON_REDUCTION_OPAQUE;
    exchange_.reducer = nullptr;
    exchange_.input = {&input_, 1};
    exchange_.output = {&output_, 1};
    exchange_.in_place_shift = 0;
    exchange_.selected_size = exchange_.longest_block = size;
    exchange_.conflict.reset();
}

bool Arguments::describe(const Buffer& buffer, Piece& piece) const {
    const bool has_no_type = buffer.count == 0 && buffer.type == MPI_DATATYPE_NULL;
    const std::optional<Type> type = has_no_type ? no_type(buffer.type) : datatypes_.inspect(buffer.type);
    if (!type || buffer.count < 0 || is_in_place(buffer.address)) return false;
    piece = {number_of(buffer.address), static_cast<std::size_t>(buffer.count), *type};
    return !is_null_buffer(piece);
}

// `offsets` gets where each piece starts once they are packed, and their total size.
bool Arguments::describe(const UnequalBuffer& buffer, std::vector<Piece>& pieces,
                         std::vector<std::size_t>& offsets) const {
    if (buffer.counts.is_null() || buffer.displacements.is_null()) return false;
    Piece whole{};
    if (buffer.types == nullptr && !describe({buffer.address, 0, buffer.type}, whole)) return false;
    for (int rank = 0; rank < ranks_; ++rank) {
        const std::int64_t count = buffer.counts[rank];
        if (buffer.types != nullptr) {
            MPI_Datatype type = count == 0 && ignores_unused_types ? MPI_DATATYPE_NULL : buffer.types[rank];
            if (!describe({buffer.address, 0, type}, whole)) return false;
        }
        if (count < 0 || (count > 0 && whole.type.handle == MPI_DATATYPE_NULL)) return false;
        const auto index = static_cast<std::size_t>(rank);
        Piece& piece = pieces[index];
        piece = whole.at(buffer.types == nullptr ? buffer.displacements[rank] : 0, static_cast<std::size_t>(count));
        if (buffer.types != nullptr) piece.address += static_cast<std::uintptr_t>(buffer.displacements[rank]);
        if (is_null_buffer(piece)) return false;
        offsets[index + 1] = offsets[index] + piece.size();
    }
    return true;
}

// MPIs differ on buffers that start together without MPI_IN_PLACE, and on the null type.
bool Arguments::is_allowed(Collective collective, const Piece& input, const Piece& output, MPI_Op operation) {
    const bool is_doubtful = (input.address == output.address && input.address != 0) ||
                             input.type.handle == MPI_DATATYPE_NULL || output.type.handle == MPI_DATATYPE_NULL;
    return !is_doubtful || probe_.accepts(collective, input, output, operation);
}

Piece Arguments::own_block_of(const Piece& first) const {
    return first.at(static_cast<std::int64_t>(first.count) * rank_, first.count);
}

Piece Arguments::all_blocks_of(const Piece& first) const {
    return first.at(0, first.count * static_cast<std::size_t>(ranks_));
}

Reason Arguments::broadcast(const Buffer& buffer, int root) {
    Piece& data = rank_ == root ? input_ : output_;
    if (!is_rank(root) || !describe(buffer, data)) return Reason::invalid;
    if (data.size() == 0) return Reason::no_data;
    begin(Collective::broadcast, data.size(), root);
    (rank_ == root ? exchange_.output : exchange_.input) = {};
    return Reason::absent;
}

Reason Arguments::blocks(Collective collective, const Buffer& send, const Buffer& receive, int root) {
    const bool has_root = is_one_way(collective);
    if (has_root && !is_rank(root)) return Reason::invalid;

    // One buffer has a block for each rank. The other has only this rank's, except in an alltoall.
    const bool scatters = collective == Collective::scatter;
    const Buffer& own_buffer = scatters ? receive : send;
    Piece& own = scatters ? output_ : input_;
    Piece& all = scatters ? input_ : output_;
    if (has_root && rank_ != root) {
        if (!describe(own_buffer, own)) return Reason::invalid;
        begin(collective, own.size(), root);
        (scatters ? exchange_.input : exchange_.output) = {};
        return own.size() == 0 ? Reason::no_data : Reason::absent;
    }

    const bool is_alltoall = collective == Collective::alltoall;
    if (!describe(scatters ? send : receive, all)) return Reason::invalid;
    const Piece own_of_all = is_alltoall ? all : own_block_of(all);
    if (is_in_place(own_buffer.address)) {
        own = own_of_all;
        own.is_left_alone = scatters;
    } else if (!describe(own_buffer, own) ||
               !is_allowed(collective, scatters ? own_of_all : own, scatters ? own : own_of_all)) {
        return Reason::invalid;
    }
    // A root must not go to the MPI alone, so it takes its own block for the size that the other ranks have.
    if (own.size() == 0) return Reason::no_data;
    if (own.size() != all.size() && !has_root) return Reason::invalid;
    begin(collective, own.size(), has_root ? root : base::Call::rootless);
    if (own.size() != all.size()) exchange_.conflict = {input_.size(), output_.size()};

    const auto before_own = static_cast<std::ptrdiff_t>(own.size()) * rank_;
    exchange_.in_place_shift = scatters ? -before_own : before_own;
    all = all_blocks_of(all);
    if (is_alltoall) {
        own = all_blocks_of(own);
        exchange_.in_place_shift = Exchange::never_in_place;
    }
    return Reason::absent;
}

Reason Arguments::reduction(Collective collective, const void* send, const Buffer& receive, MPI_Op operation,
                            int root) {
    const Predefined::Entry* const entry = datatypes_.predefined().find(receive.type);
    const detail::Reducer* const reducer =
        entry == nullptr ? nullptr : datatypes_.predefined().reducer_for(*entry, operation);
    if (reducer == nullptr) return Reason::other_reduction;
    const bool has_root = collective == Collective::reduce;
    if (receive.count < 0 || (has_root && !is_rank(root))) return Reason::invalid;
    if (receive.count == 0) return Reason::no_data;

    const bool may_be_in_place = !has_root || rank_ == root;
    const bool has_output = may_be_in_place && (collective != Collective::exscan || rank_ != 0);
    const auto count = static_cast<std::size_t>(receive.count);
    output_ = {number_of(receive.address), count, entry->type};
    input_ = {number_of(is_in_place(send) ? receive.address : send), count, entry->type};
    if (input_.address == 0 || (has_output && output_.address == 0)) return Reason::invalid;
    if (may_be_in_place ? is_in_place(receive.address) : is_in_place(send)) return Reason::invalid;
    if (may_be_in_place && send == receive.address && !is_allowed(collective, input_, output_, operation)) [[unlikely]]
        return Reason::invalid;

    begin(collective, input_.size(), has_root ? root : base::Call::rootless);
    exchange_.call.count = count;
    exchange_.call.element = {static_cast<std::uint32_t>(entry->type.size), entry->kind};
    exchange_.call.reduction = reducer->reduction;
    exchange_.for_component.element_size = entry->type.size;
    exchange_.reducer = reducer;
    if (!has_output) exchange_.output = {};
    if (collective == Collective::reduce_scatter_block) {
        exchange_.in_place_shift = -static_cast<std::ptrdiff_t>(input_.size()) * rank_;
        input_ = all_blocks_of(input_);
    }
    return Reason::absent;
}

// No component takes unequal counts. So that case is an allreduce, of whose result each rank keeps its part.
Reason Arguments::reduce_scatter(const void* send, void* receive, Integers counts, MPI_Datatype type,
                                 MPI_Op operation) {
    if (counts.is_null()) return Reason::invalid;
    std::int64_t before = 0;
    std::int64_t total = 0;
    std::int64_t most = 0;
    std::uint64_t digest = 1;
    for (int rank = 0; rank < ranks_; ++rank) {
        if (counts[rank] < 0) return Reason::invalid;
        if (rank == rank_) before = total;
        total += counts[rank];
        most = std::max(most, counts[rank]);
        digest = utils::mix(digest, static_cast<std::uint64_t>(counts[rank]));
    }
    const std::int64_t own = counts[rank_];
    const bool are_equal = total == most * ranks_;
    // A rank that gets nothing need not have a buffer for it.
    const void* const output = own == 0 && !is_in_place(send) && !is_in_place(receive) ? this : receive;
    const Collective checked_as = are_equal ? Collective::reduce_scatter_block : Collective::reduce_scatter;
    if (const Reason reason = reduction(checked_as, send, {output, are_equal ? own : total, type}, operation, 0);
        reason != Reason::absent)
        return reason;
    exchange_.collective = Collective::reduce_scatter;
    exchange_.call.name = info_of(Collective::reduce_scatter).name;
    if (are_equal) return Reason::absent;

    exchange_.call.digest = digest;
    exchange_.for_component.operation = TENON_COLL_ALLREDUCE;
    exchange_.selected_size = static_cast<std::size_t>(most) * output_.type.size;
    const auto dropped = [this](std::int64_t count) {
        Piece piece{0, static_cast<std::size_t>(count), output_.type, true};
        piece.type.is_contiguous = false;
        return piece;
    };
    outputs_[0] = dropped(before);
    outputs_[1] = output_.at(0, static_cast<std::size_t>(own));
    outputs_[2] = dropped(total - before - own);
    exchange_.output = {outputs_.data(), 3};
    return Reason::absent;
}

Reason Arguments::unequal_blocks(Collective collective, const Buffer& own, const UnequalBuffer& all, int root) {
    const bool has_root = is_one_way(collective);
    if (has_root && !is_rank(root)) return Reason::invalid;
    const bool scatters = collective == Collective::scatterv;
    const bool has_all = !has_root || rank_ == root;
    Piece& own_piece = scatters ? output_ : input_;
    std::vector<Piece>& pieces = scatters ? inputs_ : outputs_;
    std::vector<std::size_t>& offsets = scatters ? input_offsets_ : output_offsets_;
    const auto index = static_cast<std::size_t>(rank_);

    if (has_all && !describe(all, pieces, offsets)) return Reason::invalid;
    const Piece& own_of_all = has_all ? pieces[index] : own_piece;
    if (has_all && is_in_place(own.address)) {
        own_piece = own_of_all;
        own_piece.is_left_alone = scatters;
    } else if (!describe(own, own_piece)) {
        return Reason::invalid;
    } else if (has_all || own_piece.type.handle == MPI_DATATYPE_NULL) {
        if (!is_allowed(collective, scatters ? own_of_all : own_piece, scatters ? own_piece : own_of_all))
            return Reason::invalid;
    }

    begin(collective, 0, has_root ? root : base::Call::rootless);
    (scatters ? exchange_.input : exchange_.output) = {pieces.data(), has_all ? static_cast<std::size_t>(ranks_) : 0};
    if (!has_all) return Reason::absent;
    (scatters ? exchange_.for_component.input_offsets : exchange_.for_component.output_offsets) = offsets.data();
    exchange_.in_place_shift = (scatters ? -1 : 1) * static_cast<std::ptrdiff_t>(offsets[index]);
    if (has_root) {
        if (own_piece.size() != own_of_all.size())
            exchange_.conflict = {(scatters ? own_of_all : own_piece).size(),
                                  (scatters ? own_piece : own_of_all).size()};
        return Reason::absent;
    }

    // The standard makes an allgatherv's sizes equal on all ranks.
    if (own_piece.size() != own_of_all.size()) return Reason::invalid;
    exchange_.call.count = offsets.back();
    for (const Piece& piece : exchange_.output) {
        exchange_.call.digest = utils::mix(exchange_.call.digest + 1, piece.size());
        exchange_.longest_block = std::max(exchange_.longest_block, piece.size());
    }
    return offsets.back() == 0 ? Reason::no_data : Reason::absent;
}

Reason Arguments::unequal_alltoall(Collective collective, const UnequalBuffer& send, const UnequalBuffer& receive) {
    const bool has_one_buffer = is_in_place(send.address);
    if (collective == Collective::alltoallw && (receive.types == nullptr || (send.types == nullptr && !has_one_buffer)))
        return Reason::invalid;
    if (!describe(receive, outputs_, output_offsets_) ||
        !describe(has_one_buffer ? receive : send, inputs_, input_offsets_))
        return Reason::invalid;
    const auto index = static_cast<std::size_t>(rank_);
    const bool is_doubtful = send.address == receive.address || inputs_[index].type.handle == MPI_DATATYPE_NULL ||
                             outputs_[index].type.handle == MPI_DATATYPE_NULL;
    if (!has_one_buffer && is_doubtful && !probe_.accepts_alltoall(send, receive, rank_)) return Reason::invalid;

    begin(collective, 0, base::Call::rootless);
    exchange_.input = {inputs_.data(), static_cast<std::size_t>(ranks_)};
    exchange_.output = {outputs_.data(), static_cast<std::size_t>(ranks_)};
    exchange_.for_component.input_offsets = input_offsets_.data();
    exchange_.for_component.output_offsets = output_offsets_.data();
    exchange_.in_place_shift = Exchange::never_in_place;
    if (inputs_[index].size() != outputs_[index].size())
        exchange_.conflict = {inputs_[index].size(), outputs_[index].size()};
    return Reason::absent;
}

}  // namespace tenon::guest
