#include "tools/bench/collectives.hpp"

#include "utils/pages.hpp"

#include <tenon/error.hpp>

namespace tenon::tools {
namespace {

constexpr std::size_t doubles_per_line = 8;
constexpr int root = 0;

int input_blocks_of(const Team& team, framework::Operation operation) {
    const bool is_from_root = operation == TENON_COLL_BROADCAST || operation == TENON_COLL_SCATTER;
    if (is_from_root && team.rank() != root) return 0;
    return framework::has_blocks_in_input(operation) ? team.size() : 1;
}

int output_blocks_of(const Team& team, framework::Operation operation) {
    if (operation == TENON_COLL_BROADCAST) return team.rank() == root ? 0 : 1;
    if ((operation == TENON_COLL_REDUCE || operation == TENON_COLL_GATHER) && team.rank() != root) return 0;
    return framework::has_blocks_in_output(operation) ? team.size() : 1;
}

}  // namespace

CollectiveLoop::CollectiveLoop(const Team& team, framework::Operation operation, std::size_t bytes, bool is_symmetric)
    : team_(team),
      operation_(operation),
      count_(bytes / sizeof(double)),
      counts_(static_cast<std::size_t>(team.size()), count_),
      input_blocks_(input_blocks_of(team, operation)),
      output_blocks_(output_blocks_of(team, operation)) {
    const std::size_t input_count = count_ * static_cast<std::size_t>(input_blocks_);
    const std::size_t output_count = count_ * static_cast<std::size_t>(output_blocks_);
    const std::size_t output_start = utils::round_up(input_count, doubles_per_line);
    if (is_symmetric) {
        symmetric_ = team.allocate<double>(team.allreduce(output_start + output_count, max));
    } else {
        ordinary_.resize(output_start + output_count);
    }
    const std::span<double> memory = is_symmetric ? symmetric_.local() : std::span(ordinary_);
    input_ = memory.first(input_count);
    output_ = memory.subspan(output_start, output_count);
}

// In step s, block j of rank i's input is s + i + j.
void CollectiveLoop::run(std::int64_t repeats) const {
    const bool is_one_way = framework::has_root(operation_) || operation_ >= TENON_COLL_INCLUSIVE_SCAN;
    bool is_wrong = false;
    for (std::int64_t repeat = 0; repeat < repeats; ++repeat) {
        const auto step = static_cast<double>(repeat);
        double* input = input_.data();
        for (int block = 0; block < input_blocks_; ++block, input += count_) {
            const double value = step + team_.rank() + block;
            for (std::size_t i = 0; i < count_; i += doubles_per_line) input[i] = value;
        }
        call();
        const double* output = output_.data();
        for (int block = 0; block < output_blocks_; ++block, output += count_) {
            const double value = expected(block, step);
            for (std::size_t i = 0; i < count_; i += doubles_per_line) is_wrong |= output[i] != value;
        }
        if (is_one_way) team_.barrier();
    }
    if (is_wrong) throw Error("it gave a wrong result");
}

void CollectiveLoop::call() const {
    switch (operation_) {
        case TENON_COLL_BROADCAST: return team_.broadcast(team_.rank() == root ? input_ : output_, root);
        case TENON_COLL_REDUCE: return team_.reduce(input_, output_, sum, root);
        case TENON_COLL_ALLREDUCE: return team_.allreduce(input_, output_, sum);
        case TENON_COLL_REDUCE_SCATTER: return team_.reduce_scatter(input_, output_, sum);
        case TENON_COLL_GATHER: return team_.gather(input_, output_, root);
        case TENON_COLL_SCATTER: return team_.scatter(input_, output_, root);
        case TENON_COLL_ALLGATHER: return team_.allgather(input_, output_);
        case TENON_COLL_ALLGATHERV: return team_.allgatherv(input_, output_, counts_);
        case TENON_COLL_ALLTOALL: return team_.alltoall(input_, output_);
        case TENON_COLL_ALLTOALLV: return team_.alltoallv(input_, counts_, output_, counts_);
        case TENON_COLL_INCLUSIVE_SCAN: return team_.inclusive_scan(input_, output_, sum);
        default: return team_.exclusive_scan(input_, output_, sum);
    }
}

double CollectiveLoop::expected(int block, double step) const {
    const auto sum_of_first = [](double ranks, double base) { return ranks * (base + (ranks - 1) / 2); };
    switch (operation_) {
        case TENON_COLL_REDUCE:
        case TENON_COLL_ALLREDUCE: return sum_of_first(team_.size(), step);
        case TENON_COLL_REDUCE_SCATTER: return sum_of_first(team_.size(), step + team_.rank());
        case TENON_COLL_INCLUSIVE_SCAN: return sum_of_first(team_.rank() + 1, step);
        case TENON_COLL_EXCLUSIVE_SCAN: return sum_of_first(team_.rank(), step);
        case TENON_COLL_SCATTER:
        case TENON_COLL_ALLTOALL:
        case TENON_COLL_ALLTOALLV: return step + block + team_.rank();
        default: return step + block;
    }
}

}  // namespace tenon::tools
