// The entry points for libFuzzer. FUZZ_TARGET names the target, and its seeds go into the folder FUZZ_CORPUS.
#include "test/fuzz/targets.hpp"

#include <algorithm>
#include <cstdint>
#include <cstdlib>
#include <fstream>
#include <iostream>

namespace {

tenon::fuzz::Target chosen;

}  // namespace

// NOLINTBEGIN(readability-identifier-naming): libFuzzer's names
extern "C" [[gnu::visibility("default")]] int LLVMFuzzerInitialize(int* /*argc*/, char*** /*argv*/) {
    const char* const name = std::getenv("FUZZ_TARGET");
    const char* const corpus = std::getenv("FUZZ_CORPUS");
    const std::vector<tenon::fuzz::Target> targets = tenon::fuzz::all_targets();
    const auto found = std::ranges::find(targets, name == nullptr ? "" : name, &tenon::fuzz::Target::name);
    if (found == targets.end()) {
        std::cerr << "FUZZ_TARGET must be parameters, rules, messages or tcp\n";
        std::exit(2);
    }
    chosen = *found;
    for (std::size_t index = 0; corpus != nullptr && index < chosen.seeds.size(); ++index)
        std::ofstream(std::string(corpus) + "/seed" + std::to_string(index)) << chosen.seeds[index];
    return 0;
}

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
    chosen.run({reinterpret_cast<const char*>(data), size});
    return 0;
}
// NOLINTEND(readability-identifier-naming)
