// A short, seeded run of each target, which needs no libFuzzer.
#include "test/fuzz/targets.hpp"

#include <gtest/gtest.h>

#include <random>

namespace tenon::fuzz {
namespace {

std::string mutate(const std::vector<std::string>& seeds, std::mt19937& random) {
    std::string input = seeds[random() % seeds.size()];
    for (auto changes = random() % 4; changes > 0 && !input.empty(); --changes) {
        const std::size_t at = random() % input.size();
        const std::string& other = seeds[random() % seeds.size()];
        switch (random() % 5) {
            case 0: input[at] = static_cast<char>(random()); break;
            case 1: input[at] = static_cast<char>(input[at] + (random() % 2 == 0 ? 1 : -1)); break;
            case 2: input.erase(at, random() % 8); break;
            case 3: input.insert(at, other.substr(random() % other.size(), random() % 24)); break;
            default: input += other;
        }
    }
    return input;
}

TEST(Fuzz, EveryTargetTakesMutationsOfItsSeeds) {
    for (const Target& target : all_targets()) {
        std::mt19937 random(6);
        for (int round = 0; round < (target.name == "messages" ? 1500 : 10'000); ++round) {
            const std::string input = mutate(target.seeds, random);
            EXPECT_NO_THROW(target.run(input)) << target.name << ": " << testing::PrintToString(input);
        }
    }
}

}  // namespace
}  // namespace tenon::fuzz
