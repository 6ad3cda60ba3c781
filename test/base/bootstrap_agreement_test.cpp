#include "base/bootstrap/bootstrap_agreement.hpp"

#include "base/bootstrap/node_map.hpp"
#include "test/support/expectations.hpp"

#include <tenon/error.hpp>

#include <barrier>
#include <map>
#include <mutex>
#include <random>
#include <thread>

namespace tenon::test {
namespace {

/// A job whose ranks are threads. `nodes` has the lowest rank of each rank's node.
class ThreadJob {
public:
    explicit ThreadJob(std::vector<std::int32_t> nodes, bool knows_hosts = true)
        : nodes_(std::move(nodes)), knows_hosts_(knows_hosts), fence_(std::ssize(nodes_)) {}

    /// Returns the most bytes that a rank has put and got.
    std::size_t run(const std::function<void(int rank, base::BootstrapAgreement&)>& body) {
        std::vector<std::size_t> bytes(nodes_.size());
        std::vector<std::jthread> threads;
        for (int rank = 0; std::size_t& own : bytes) {
            threads.emplace_back([&, rank] {
                Client client(*this, rank, own);
                base::BootstrapAgreement agreement(client);
                body(rank, agreement);
            });
            ++rank;
        }
        threads.clear();
        return std::ranges::max(bytes);
    }

private:
    class Client final : public base::Bootstrap {
    public:
        Client(ThreadJob& job, int rank, std::size_t& bytes) : job_(job), bytes_(bytes) {
            set_rank(rank, static_cast<int>(job.nodes_.size()));
            std::vector<int> on_node;
            for (int other = 0; other < proc_info().size; ++other) {
                if (node_of(other) == node_of(rank)) on_node.push_back(other);
            }
            regroup(on_node, on_node);
        }

        [[nodiscard]] std::string host_of(int rank) const override {
            return job_.knows_hosts_ ? std::to_string(node_of(rank)) : "another host";
        }
        void put(const std::string& key, const std::string& value) override {
            const std::scoped_lock lock(job_.mutex_);
            EXPECT_TRUE(job_.values_.try_emplace({proc_info().rank, key}, value).second);
            bytes_ += value.size();
        }
        std::string get(int rank, const std::string& key) override {
            const std::scoped_lock lock(job_.mutex_);
            const std::string& value = job_.values_.at({rank, key});
            bytes_ += value.size();
            return value;
        }
        void fence() override { job_.fence_.arrive_and_wait(); }

        void put_deferred(const std::string& key, const std::string& value) override { put(key, value); }
        void barrier(const std::function<void()>& /*on_poll*/) override { fence(); }
        [[nodiscard]] std::optional<std::string> job_value(const std::string& /*key*/) const override { return {}; }
        void log(const std::string& /*message*/) override {}
        void abort(int /*status*/, const std::string& /*message*/) override {}
        void blame(int /*rank*/) noexcept override {}
        void register_cleanup(const std::filesystem::path& /*file*/) override {}
        void finish() noexcept override {}

    private:
        [[nodiscard]] int node_of(int rank) const { return job_.nodes_.at(static_cast<std::size_t>(rank)); }

        ThreadJob& job_;
        std::size_t& bytes_;
    };

    std::vector<std::int32_t> nodes_;
    bool knows_hosts_;
    std::barrier<> fence_;
    std::mutex mutex_;  // guards `values_`
    std::map<std::pair<int, std::string>, std::string> values_;
};

std::vector<std::int32_t> place_ranks(int ranks, const std::function<int(int)>& host_of) {
    std::map<int, int> lowest_on;
    std::vector<std::int32_t> nodes(static_cast<std::size_t>(ranks));
    for (int rank = 0; std::int32_t& node : nodes) {
        node = lowest_on.try_emplace(host_of(rank), rank).first->second;
        ++rank;
    }
    return nodes;
}

std::size_t bytes_for_node_map(const std::vector<std::int32_t>& nodes, bool knows_hosts) {
    return ThreadJob(nodes, knows_hosts).run([&](int /*rank*/, base::BootstrapAgreement& agreement) {
        EXPECT_EQ(base::agree_on_node_map(agreement), nodes);
    });
}

TEST(BootstrapAgreement, EveryRankGetsTheContributionsMergedInOrder) {
    const auto append = [](utils::StringList& lower, const utils::StringList& higher, int first_of_higher) {
        EXPECT_EQ(higher.front(), std::to_string(first_of_higher));
        lower.insert(lower.end(), higher.begin(), higher.end());
    };
    for (const std::size_t size : {1U, 2U, 4U, 5U, 16U, 17U, 23U}) {
        utils::StringList expected;
        while (expected.size() < size) expected.push_back(std::to_string(expected.size()));
        ThreadJob(std::vector<std::int32_t>(size)).run([&](int rank, base::BootstrapAgreement& agreement) {
            EXPECT_EQ(agreement.agree({std::to_string(rank)}, append), expected);
        });
    }
}

TEST(BootstrapAgreement, AllThrowTheLowestRanksErrorAndNameThatRankUnlessAllHaveIt) {
    for (const int lowest : {0, 7, 22}) {
        ThreadJob(std::vector<std::int32_t>(23)).run([&](int rank, base::BootstrapAgreement& agreement) {
            if (rank >= lowest) agreement.attempt([] { throw SettingError("planted"); });
            const std::string error = thrown_by<SettingError>([&] { agreement.agree(); });
            EXPECT_THAT(error,
                        testing::StartsWith(lowest == 0 ? "planted" : "rank " + std::to_string(lowest) + " on "));
            EXPECT_THAT(error, testing::EndsWith("planted"));
        });
    }
}

TEST(BootstrapAgreement, AWarningOfSeveralRanksIsPrintedOnce) {
    testing::internal::CaptureStderr();
    ThreadJob(std::vector<std::int32_t>(23)).run([&](int rank, base::BootstrapAgreement& agreement) {
        for (int round = 0; round < 2; ++round) {
            if (rank > 4) agreement.warn(rank == 22 ? "rare" : "common");
            agreement.agree();
        }
    });
    EXPECT_EQ(testing::internal::GetCapturedStderr(), "tenon: common\ntenon: rare\n");
}

TEST(NodeMap, AnyLayoutIsFoundWithOrWithoutTheLaunchersHostNames) {
    for (unsigned seed = 0; seed < 40; ++seed) {
        std::mt19937 random(seed);
        const auto draw = [&](unsigned limit) { return static_cast<int>(random() % limit); };
        const int block = 1 + draw(4);
        const int hosts = 1 + draw(12);
        const bool has_strays = draw(2) == 0;
        const auto host_of = [&](int rank) { return has_strays && draw(8) == 0 ? draw(12) : rank / block % hosts; };
        bytes_for_node_map(place_ranks(1 + draw(24), host_of), seed % 2 == 0);
    }
}

// From 16 to 64 ranks, log P grows by half. Only the irregular layout needs the host names.
TEST(NodeMap, ItsCostGrowsLikeALogarithm) {
    const auto growth = [](const std::function<int(int, int)>& host_of, bool knows_hosts) {
        const auto bytes_for = [&](int ranks) {
            const auto nodes = place_ranks(ranks, [&](int rank) { return host_of(rank, ranks); });
            return static_cast<double>(bytes_for_node_map(nodes, knows_hosts));
        };
        return bytes_for(64) / bytes_for(16);
    };
    EXPECT_LT(growth([](int rank, int /*ranks*/) { return rank; }, false), 1.65);
    EXPECT_LT(growth([](int rank, int /*ranks*/) { return rank / 3; }, false), 2);
    EXPECT_LT(growth([](int rank, int ranks) { return rank % (ranks / 2); }, false), 2);
    EXPECT_LT(growth([](int rank, int ranks) { return rank / 2 % (ranks / 4); }, true), 2);
}

}  // namespace
}  // namespace tenon::test
