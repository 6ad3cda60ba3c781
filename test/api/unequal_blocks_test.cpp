// gatherv, scatterv, and the displacements of all four calls with unequal counts.
#include "test/api/job_test.hpp"

#include <algorithm>
#include <numeric>
#include <random>

namespace tenon::test {
namespace {

using Sizes = std::vector<std::size_t>;

/// The model of a buffer that has a block for each rank.
struct BlockModel {
    static constexpr int gap = -1;

    /// Lays the blocks end to end without displacements, or in order after a gap, or in any order with gaps.
    BlockModel(Sizes its_counts, std::mt19937& random) : counts(std::move(its_counts)), starts(counts.size()) {
        const auto style = random() % 4;
        Sizes order(counts.size());
        std::iota(order.begin(), order.end(), 0);
        if (style >= 2) std::ranges::shuffle(order, random);
        length = style == 0 ? 0 : random() % 3;
        for (const std::size_t block : order) {
            starts[block] = length;
            length += counts[block] + (style >= 2 ? random() % 3 : 0);
        }
        length += random() % 2;
        if (style != 0) displacements = starts;
    }

    /// What rank `from` sends to rank `to`.
    static std::vector<int> message(std::size_t from, std::size_t to, std::size_t count) {
        std::vector<int> elements(count);
        std::iota(elements.begin(), elements.end(), static_cast<int>((from * 32 + to) * 100'000));
        return elements;
    }

    [[nodiscard]] std::vector<int> blank() const { return std::vector<int>(length, gap); }
    [[nodiscard]] std::span<int> block(std::vector<int>& buffer, std::size_t index) const {
        return std::span(buffer).subspan(starts[index], counts[index]);
    }

    /// Writes into `buffer` the messages from `rank` to each rank, or else those from each rank to `rank`.
    [[nodiscard]] std::vector<int> filled(std::vector<int> buffer, bool is_from_rank, std::size_t rank) const {
        for (std::size_t peer = 0; peer < counts.size(); ++peer) {
            std::ranges::copy(message(is_from_rank ? rank : peer, is_from_rank ? peer : rank, counts[peer]),
                              block(buffer, peer).begin());
        }
        return buffer;
    }

    Sizes counts;
    Sizes starts;
    Sizes displacements;
    std::size_t length = 0;
};

class UnequalBlocks : public JobTest {
protected:
    static constexpr int rounds = 32;

    /// The same on all ranks. Some blocks are empty, and some too large to be sent eagerly.
    Sizes draw_counts() {
        constexpr std::array<std::size_t, 8> limits = {1, 1, 2, 5, 5, 40, 700, 6000};
        Sizes counts(ranks);
        for (std::size_t& count : counts) {
            const std::size_t limit = limits[shared() % limits.size()];
            count = shared() % limit;
        }
        return counts;
    }
    bool draw_own_choice() { return own_random() % 2 == 0; }

    /// Expects the team to work after the error.
    template <class Action>
    std::string error_of(Action action) {
        const std::string error = thrown_by<UsageError>(action);
        EXPECT_EQ(team.allreduce(1, sum), size);
        return error;
    }

    const Team team = world.split(0);
    const std::size_t own = static_cast<std::size_t>(rank);
    const std::size_t ranks = static_cast<std::size_t>(size);
    const Sizes twos = Sizes(ranks, 2);
    std::vector<int> pair = {rank, rank};
    std::vector<int> pairs = std::vector<int>(2 * ranks, BlockModel::gap);
    std::mt19937 shared{20};
    std::mt19937 own_random{own + 1};
};

TEST_F(UnequalBlocks, GathervMatchesTheModelAndNeedsCountsOnlyOnTheRoot) {
    for (int round = 0; round < rounds; ++round) {
        const int root = round % size;
        const BlockModel model(draw_counts(), own_random);
        std::vector<int> message = BlockModel::message(own, 0, model.counts[own]);
        std::vector<int> output = rank == root ? model.blank() : std::vector<int>();
        std::span<int> input = message;
        if (rank == root && draw_own_choice()) {
            input = model.block(output, own);
            std::ranges::copy(message, input.begin());
        }
        const Sizes counts = rank == root ? model.counts : Sizes();
        if (draw_own_choice()) {
            team.gatherv_async(input, output, Sizes(counts), Sizes(model.displacements), root).get();
        } else if (model.displacements.empty()) {
            team.gatherv(input, output, counts, root);
        } else {
            team.gatherv(input, output, counts, model.displacements, root);
        }
        EXPECT_TRUE(rank != root || output == model.filled(model.blank(), false, 0)) << round;
    }
}

TEST_F(UnequalBlocks, ScattervMatchesTheModelAndNeedsCountsOnlyOnTheRoot) {
    for (int round = 0; round < rounds; ++round) {
        const int root = round % size;
        const BlockModel model(draw_counts(), own_random);
        const std::vector<int> original = rank == root ? model.filled(model.blank(), true, 0) : std::vector<int>();
        std::vector<int> input = original;
        std::vector<int> apart(model.counts[own]);
        const std::span<int> output = rank == root && draw_own_choice() ? model.block(input, own) : apart;
        const Sizes counts = rank == root ? model.counts : Sizes();
        if (draw_own_choice()) {
            team.scatterv_async(input, Sizes(counts), Sizes(model.displacements), output, root).get();
        } else if (model.displacements.empty()) {
            team.scatterv(input, counts, output, root);
        } else {
            team.scatterv(input, counts, model.displacements, output, root);
        }
        EXPECT_TRUE(std::ranges::equal(output, BlockModel::message(0, own, model.counts[own]))) << round;
        EXPECT_TRUE(input == original) << round;
    }
}

TEST_F(UnequalBlocks, AllgathervMatchesTheModelWithEachRanksOwnDisplacements) {
    for (int round = 0; round < rounds; ++round) {
        const BlockModel model(draw_counts(), own_random);
        std::vector<int> message = BlockModel::message(own, 0, model.counts[own]);
        std::vector<int> output = model.blank();
        std::span<int> input = message;
        if (draw_own_choice()) {
            input = model.block(output, own);
            std::ranges::copy(message, input.begin());
        }
        if (draw_own_choice()) {
            team.allgatherv_async(input, output, model.counts, model.displacements).get();
        } else if (model.displacements.empty()) {
            team.allgatherv(input, output, model.counts);
        } else {
            team.allgatherv(input, output, model.counts, model.displacements);
        }
        EXPECT_TRUE(output == model.filled(model.blank(), false, 0)) << round;
    }
}

TEST_F(UnequalBlocks, AlltoallvMatchesTheModelInOneBufferOrTwo) {
    for (int round = 0; round < rounds; ++round) {
        Sizes sent;
        Sizes expected;
        for (std::size_t from = 0; from < ranks; ++from) {
            const Sizes row = draw_counts();
            if (from == own) sent = row;
            expected.push_back(row[own]);
        }
        const BlockModel in(sent, own_random);
        const BlockModel out(expected, own_random);
        std::vector<int> input = in.filled(in.blank(), true, own);
        input.resize(std::max(in.length, out.length), BlockModel::gap);
        std::vector<int> apart = out.blank();
        std::vector<int>& output = draw_own_choice() ? input : apart;
        const std::vector<int> result = out.filled(output, false, own);
        if (draw_own_choice()) {
            team.alltoallv_async(input, sent, in.displacements, output, expected, out.displacements).get();
        } else {
            team.alltoallv(input, sent, in.displacements, output, expected, out.displacements);
        }
        EXPECT_TRUE(output == result) << round;
    }
}

TEST_F(UnequalBlocks, QueuedCallsCompleteInOrderAndKeepTheirOwnCopiesOfTheLists) {
    Sizes reversed(ranks);
    for (std::size_t i = 0; i < ranks; ++i) reversed[i] = 2 * (ranks - 1 - i);
    std::vector<int> mirrored(2);
    std::vector<int> all(pairs.size());
    Future<void> gathered = team.gatherv_async(pair, pairs, Sizes(twos), Sizes(reversed), last);
    Future<void> scattered = team.scatterv_async(pairs, Sizes(twos), mirrored, last);
    team.allgatherv_async(mirrored, all, Sizes(twos), Sizes(reversed)).get();
    EXPECT_TRUE(gathered.ready() && scattered.ready());
    EXPECT_THAT(mirrored, testing::Each(last - rank));
    for (std::size_t i = 0; i < all.size(); ++i) EXPECT_EQ(all[i], i / 2);
}

TEST_F(UnequalBlocks, InputBlocksMayOverlapAndAnEmptyBlockMayLieAnywhere) {
    const std::vector<int> source = {7, 8};
    Sizes counts = twos;
    Sizes displacements(ranks, 0);
    counts.back() = 0;
    displacements.back() = SIZE_MAX;
    team.scatterv(source, counts, displacements, std::span(pair).first(counts[own]), 0);
    EXPECT_EQ(pair, rank == last ? std::vector<int>(2, rank) : source);
}

TEST_F(UnequalBlocks, ACountThatTheRootDoesNotShareFailsTheCallOnAllRanksAndWritesNothing) {
    for (const std::size_t wrong : {0U, 1U, 50'000U}) {
        std::vector<int> data(rank == last ? wrong : 2, 5);
        const std::string sides = " of " + std::to_string(wrong) + " elements, and the counts on rank 0 give it 2";
        const std::string culprit = "rank " + std::to_string(last) + " has an ";
        EXPECT_THAT(error_of([&] { team.gatherv(data, pairs, twos, 0); }), says(culprit + "input", sides));
        EXPECT_THAT(error_of([&] { team.scatterv_async(pairs, twos, data, 0).get(); }),
                    says(culprit + "output", sides));
        EXPECT_THAT(pairs, testing::Each(BlockModel::gap));
        EXPECT_EQ(std::ranges::count(data, 5), data.size());
    }
}

TEST_F(UnequalBlocks, InvalidListsOnOneRankFailTheCallOnAllRanks) {
    Sizes beyond(ranks);
    for (std::size_t i = 0; i < ranks; ++i) beyond[i] = 2 * i + 1;
    const std::string out_of_range = "block " + std::to_string(last) + " of the output of gatherv is out of range";
    EXPECT_THAT(error_of([&] { team.gatherv(pair, pairs, twos, beyond, last); }), says(out_of_range));
    EXPECT_THAT(error_of([&] { team.scatterv(pairs, twos, Sizes(ranks, SIZE_MAX), pair, 0); }),
                says("block 0 of the input of scatterv is out of range"));
    EXPECT_THAT(error_of([&] { team.gatherv_async(pair, pairs, Sizes(), 0).get(); }), says("gatherv has 0 counts"));
    EXPECT_THAT(error_of([&] { team.allgatherv(pair, pairs, twos, Sizes(rank == last ? ranks + 1 : 0)); }),
                says(std::to_string(size + 1) + " displacements for its output"));
    EXPECT_THAT(error_of([&] { team.gatherv(pair, pairs, twos, rank == last ? size : 0); }), says("is out of range"));
}

TEST_F(UnequalBlocks, OutputBlocksThatOverlapEachOtherOrTheInputAreRefused) {
    pairs.push_back(0);
    const std::span<int> shifted = std::span(pairs).subspan(1);
    EXPECT_THAT(error_of([&] { team.gatherv(shifted.first(2), pairs, twos, 0); }), says("output of gatherv overlap"));
    EXPECT_THAT(error_of([&] { team.alltoallv(shifted, twos, {}, pairs, twos, {}); }), says("must start together"));
    if (size == 1) return;
    Sizes crowded(ranks);
    std::iota(crowded.begin(), crowded.end(), 0);
    EXPECT_THAT(error_of([&] { team.allgatherv(pair, pairs, twos, rank == last ? crowded : Sizes()); }),
                says("blocks 0 and 1 of the output of allgatherv overlap"));
}

TEST_F(UnequalBlocks, RanksThatDisagreeOnTheRootOrTheDirectionSeeBothSides) {
    if (size == 1) GTEST_SKIP() << "one rank always agrees";
    EXPECT_THAT(error_of([&] { team.gatherv(pair, pairs, twos, rank == last ? last : 0); }),
                says("gatherv of signed elements of 4 bytes to rank 0", "to rank " + std::to_string(last)));
    EXPECT_THAT(
        error_of([&] { rank == last ? team.scatterv(pairs, twos, pair, 0) : team.gatherv(pair, pairs, twos, 0); }),
        says("called gatherv", "called scatterv of signed elements of 4 bytes from rank 0"));
}

}  // namespace
}  // namespace tenon::test
