#include "bindings/shmem/collectives.hpp"

#include <tenon/mca/copy.h>

#include <functional>
#include <memory>
#include <numeric>

namespace tenon::shmem {
namespace {

utils::Bytes input_at(const void* source, std::size_t size) { return {memory().source_in_heap(source, size), size}; }
std::span<std::byte> output_at(void* dest, std::size_t size) { return {memory().in_heap("dest", dest, size), size}; }

std::size_t for_all(const Team& team, std::size_t each) {
    return bytes_in(each, static_cast<std::size_t>(team.size()));
}

/// A collective's input: the source itself, or a copy of it if it overlaps the output.
class NonOverlappingInput {
public:
    NonOverlappingInput(utils::Bytes input, utils::Bytes output) : bytes_(input) {
        const std::less<> is_below;
        if (!is_below(input.data(), std::to_address(output.end())) ||
            !is_below(output.data(), std::to_address(input.end())))
            return;
        copy_.assign(input.begin(), input.end());
        bytes_ = copy_;
    }
    NonOverlappingInput(const NonOverlappingInput&) = delete;
    NonOverlappingInput& operator=(const NonOverlappingInput&) = delete;

    [[nodiscard]] utils::Bytes bytes() const { return bytes_; }

private:
    std::vector<std::byte> copy_;
    utils::Bytes bytes_;
};

}  // namespace

void alltoall(const Team& team, void* dest, const void* source, std::size_t size) {
    const utils::Bytes input = input_at(source, for_all(team, size));
    const std::span<std::byte> output = output_at(dest, input.size());
    team.alltoall(NonOverlappingInput(input, output).bytes(), output);
}

void collect(const Team& team, void* dest, const void* source, std::size_t size) {
    const utils::Bytes input = input_at(source, size);
    const std::vector<std::size_t> sizes = team.allgather(size);
    const std::span<std::byte> output = output_at(dest, std::reduce(sizes.begin(), sizes.end()));
    team.allgatherv(NonOverlappingInput(input, output).bytes(), output, sizes);
}

void fcollect(const Team& team, void* dest, const void* source, std::size_t size) {
    const utils::Bytes input = input_at(source, size);
    const std::span<std::byte> output = output_at(dest, for_all(team, size));
    team.allgather(NonOverlappingInput(input, output).bytes(), output);
}

void alltoalls(const Team& team, void* dest, const void* source, const Strides& strides) {
    const std::size_t count = for_all(team, strides.count);
    const utils::Bytes input = input_at(source, extent_of("sst", strides.sst, count, strides.element));
    const std::span<std::byte> output = output_at(dest, extent_of("dst", strides.dst, count, strides.element));
    std::vector<std::byte> packed(strides.sst == 1 ? 0 : count * strides.element);
    std::vector<std::byte> to_unpack(strides.dst == 1 ? 0 : count * strides.element);
    if (strides.sst != 1) copy_strided(packed.data(), input.data(), {1, strides.sst, count, strides.element});
    const std::span<std::byte> arrivals = strides.dst == 1 ? output : to_unpack;
    team.alltoall(NonOverlappingInput(strides.sst == 1 ? input : packed, arrivals).bytes(), arrivals);
    if (strides.dst != 1) copy_strided(output.data(), to_unpack.data(), {strides.dst, 1, count, strides.element});
}

// Team::broadcast writes nothing at the root, so the root can pass its read-only source. It copies to `dest` itself.
void broadcast(const Team& team, void* dest, const void* source, std::size_t size, int pe_root, bool root_gets_it) {
    const std::span<std::byte> output = output_at(dest, size);
    if (team.rank() != checked_pe("PE_root", pe_root, team)) return team.broadcast(output, pe_root);
    const std::byte* const input = memory().source_in_heap(source, size);
    team.broadcast(std::span(const_cast<std::byte*>(input), size), pe_root);
    if (root_gets_it && input != output.data()) tenon_copy(output.data(), input, size);
}

}  // namespace tenon::shmem
