// The same loops for Tenon and for any MPI: `rows BYTES...` prints the name of each, and its nanoseconds. Buffers are
// ordinary memory. Point-to-point rows run between the first rank and the last.
#ifdef WITH_MPI
#include "with_mpi.hpp"
#else
#include "with_tenon.hpp"
#endif

#include <algorithm>
#include <array>
#include <chrono>
#include <cstdlib>
#include <iostream>
#include <string>
#include <vector>

namespace peers {
namespace {

constexpr std::size_t words_per_line = 8;
constexpr unsigned long long largest_size = 1 << 28;

void produce(std::span<long> data, long value) {
    for (std::size_t index = 0; index < data.size(); index += words_per_line) data[index] = value;
}

void require(bool is_right) {
    if (is_right) return;
    std::cerr << "rows: a result is wrong\n";
    std::exit(1);
}

void consume(std::span<const long> data, long value) {
    bool is_right = true;
    for (std::size_t index = 0; index < data.size(); index += words_per_line) is_right &= data[index] == value;
    require(is_right);
}

/// The median of five batches of at least 4 ms, each timed by its slowest rank.
template <class Step>
void row(Library& library, const std::string& name, Step step) {
    const auto time = [&](long repeats) {
        library.barrier();
        const auto start = std::chrono::steady_clock::now();
        for (long number = 0; number < repeats; ++number) step(number);
        const std::chrono::duration<double, std::nano> taken = std::chrono::steady_clock::now() - start;
        library.barrier();
        return library.highest(taken.count());
    };
    long repeats = 1;
    while (std::min(time(repeats), time(repeats)) < 4e6) repeats *= 2;
    std::array<double, 5> times{};
    for (double& one : times) one = time(repeats) / static_cast<double>(repeats);
    std::ranges::sort(times);
    if (library.rank() == 0) std::cout << "row " << name << ' ' << times[2] << '\n' << std::flush;
}

void time_small_operations(Library& library) {
    const int rank = library.rank();
    const int last = library.size() - 1;
    row(library, "barrier", [&](long /*number*/) { library.barrier(); });
    row(library, "message_round_trip_8B", [&](long number) {
        if (rank == 0) library.post(last, number);
        if (rank == 0 || rank == last) require(library.take(last - rank) == number);
        if (rank == last) library.post(0, number);
    });
    row(library, "send_round_trip_8B", [&](long number) {
        if (rank == 0) library.send(last, number);
        if (rank == 0 || rank == last) require(library.receive(last - rank) == number);
        if (rank == last) library.send(0, number);
    });
    long expected = 0;
    if (rank == 0) library.put(last, {&expected, 1});
    row(library, "fetch_add", [&](long /*number*/) { require(rank != 0 || library.fetch_add(last) == expected++); });
}

void time_blocks(Library& library, std::size_t words) {
    const long rank = library.rank();
    const long ranks = library.size();
    const std::string size = '_' + std::to_string(words * sizeof(long)) + 'B';
    std::vector<long> inputs(words * static_cast<std::size_t>(ranks), 7);
    std::vector<long> outputs(inputs.size());
    const std::span input = std::span(inputs).first(words);
    const std::span output = std::span(outputs).first(words);
    row(library, "put_flushed" + size, [&](long /*number*/) {
        if (rank == 0) library.put(library.size() - 1, input);
    });
    row(library, "get" + size, [&](long /*number*/) {
        if (rank == 0) library.get(library.size() - 1, output);
        require(rank != 0 || output.back() == 7);
    });
    row(library, "send_exchange" + size, [&](long number) {
        if (rank != 0 && rank != ranks - 1) return;
        produce(input, number);
        library.exchange(library.size() - 1 - library.rank(), input, output);
        consume(output, number);
    });
    row(library, "allreduce" + size, [&](long number) {
        produce(input, rank + number);
        library.allreduce(input, output);
        consume(output, ranks * number + ranks * (ranks - 1) / 2);
    });
    row(library, "broadcast_and_barrier" + size, [&](long number) {
        if (rank == 0) produce(output, number);
        library.broadcast(output);
        if (rank != 0) consume(output, number);
        library.barrier();
    });
    row(library, "alltoall" + size, [&](long number) {
        for (std::size_t first = 0; first < inputs.size(); first += words)
            produce({&inputs[first], words}, number + rank);
        library.alltoall(inputs, outputs);
        for (long peer = 0; peer < ranks; ++peer)
            consume({&outputs[static_cast<std::size_t>(peer) * words], words}, number + peer);
    });
}

}  // namespace
}  // namespace peers

int main(int argc, char** argv) {
    std::vector<std::size_t> counts;
    for (const char* word : std::span(argv + 1, argv + argc)) {
        char* end = nullptr;
        const unsigned long long bytes = std::strtoull(word, &end, 10);
        if (*end != '\0' || bytes == 0 || bytes > peers::largest_size || bytes % sizeof(long) != 0) {
            std::cerr << "rows: '" << word << "' is no multiple of 8 bytes, up to 256 MiB\n";
            return 2;
        }
        counts.push_back(bytes / sizeof(long));
    }
    peers::Library library(counts.empty() ? 1 : std::ranges::max(counts));
    peers::time_small_operations(library);
    for (const std::size_t words : counts) peers::time_blocks(library, words);
}
