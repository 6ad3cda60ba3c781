// Counts each rank's control traffic, and prints the maxima over the ranks, one line for each phase:
//
//     PHASE  packets  their bytes  PMIx keys  their bytes  PMIx fences
//
// Both directions count. The program stands between Tenon and PMIx by defining PMIx's functions, and it must run on the
// transport `counted`, which reports each packet.
#include <tenon/tenon.hpp>

#include <dlfcn.h>
#include <pmix.h>

#include <array>
#include <atomic>
#include <cstring>
#include <functional>
#include <iostream>
#include <random>
#include <string>
#include <utility>
#include <vector>

namespace {

using Counts = std::array<std::size_t, 5>;

std::atomic<std::size_t> packets, packet_bytes, keys, key_bytes, fences;

Counts take_counts() {
    return {packets.exchange(0), packet_bytes.exchange(0), keys.exchange(0), key_bytes.exchange(0), fences.exchange(0)};
}

void count_key(const char* key, const pmix_value_t* value) {
    ++keys;
    key_bytes += std::strlen(key);
    if (value != nullptr && value->type == PMIX_BYTE_OBJECT) key_bytes += value->data.bo.size;
}

template <class Function>
Function* original(Function& /*own*/, const char* name) {
    return reinterpret_cast<Function*>(::dlsym(RTLD_NEXT, name));
}

}  // namespace

// NOLINTBEGIN(readability-identifier-naming,readability-inconsistent-declaration-parameter-name): PMIx's names
extern "C" {

[[gnu::visibility("default")]] void tenon_test_count_packet(std::size_t size) {
    ++packets;
    packet_bytes += size;
}

[[gnu::visibility("default")]] pmix_status_t PMIx_Put(pmix_scope_t scope, const char key[], pmix_value_t* value) {
    count_key(key, value);
    return original(PMIx_Put, "PMIx_Put")(scope, key, value);
}

[[gnu::visibility("default")]] pmix_status_t PMIx_Get(const pmix_proc_t* process, const char key[],
                                                      const pmix_info_t info[], size_t count, pmix_value_t** value) {
    const pmix_status_t status = original(PMIx_Get, "PMIx_Get")(process, key, info, count, value);
    count_key(key == nullptr ? "" : key, status == PMIX_SUCCESS ? *value : nullptr);
    return status;
}

[[gnu::visibility("default")]] pmix_status_t PMIx_Fence_nb(const pmix_proc_t processes[], size_t process_count,
                                                           const pmix_info_t info[], size_t count,
                                                           pmix_op_cbfunc_t on_end, void* context) {
    ++fences;
    return original(PMIx_Fence_nb, "PMIx_Fence_nb")(processes, process_count, info, count, on_end, context);
}
}
// NOLINTEND(readability-identifier-naming,readability-inconsistent-declaration-parameter-name)

int main() {
    tenon::Runtime runtime;
    std::vector<std::pair<std::string, Counts>> phases = {{"start-up", take_counts()}};
    const tenon::Team& world = runtime.world();
    const int rank = world.rank();

    // The launcher's fence keeps the phases apart, and sends no packet. Nothing is freed until all have been counted.
    const auto fence = [&] {
        if (PMIx_Fence(nullptr, 0, nullptr, 0) != PMIX_SUCCESS) runtime.abort(1, "the fence has failed");
    };
    const auto count = [&](const char* name, const std::function<void()>& phase) {
        fence();
        take_counts();
        phase();
        phases.emplace_back(name, take_counts());
    };
    std::vector<tenon::Symmetric<int>> arrays;
    count("allocation", [&] { arrays.push_back(world.allocate<int>(1000)); });

    std::vector<tenon::Team> teams;
    std::mt19937 random(static_cast<unsigned>(rank));
    count("split-singles", [&] { teams.push_back(world.split(world.size() - rank, 0)); });
    count("split-pairs",
          [&] { teams.push_back(world.split(rank % (world.size() / 2), static_cast<int>(random() % 9))); });
    count("split-most-out", [&] { teams.push_back(world.split(rank < 2 ? 0 : -1 - rank, -rank)); });
    count("split-reversed", [&] { teams.push_back(world.split(0, -rank)); });
    count("subset-of-two", [&] { teams.push_back(world.subset({1, 0})); });

    int value = 1;
    const auto reduce = [&] { world.allreduce_async(std::span(&value, 1), tenon::max, {"value"}).get(); };
    fence();
    reduce();  // the first one also sets the pacer up
    count("named", reduce);

    fence();
    for (auto& [name, counts] : phases) {
        world.allreduce(counts, tenon::max);
        if (rank != 0) continue;
        std::cout << name;
        for (const std::size_t one : counts) std::cout << ' ' << one;
        std::cout << '\n';
    }
}
