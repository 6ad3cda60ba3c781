// The condition in a section's header, such as [program=lmp nodes>1], and the facts about a job that it tests.
#pragma once

#include "mca_params/name_pattern.hpp"
#include "mca_params/range.hpp"

#include <compare>
#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace tenon::params {

/// No condition on a fact holds while that fact is not known.
struct JobFacts {
    /// The condition that holds for just such jobs, on whichever hosts: "program=lmp ranks=64 nodes=4 mpi=yes".
    [[nodiscard]] std::string as_condition() const;

    auto operator<=>(const JobFacts&) const = default;

    std::optional<std::string> program = {};
    std::optional<std::string> partition = {};  ///< empty outside a batch system
    std::optional<std::uint64_t> ranks = {};
    std::optional<std::uint64_t> nodes = {};
    std::optional<std::string> transport = {};  ///< between nodes, or inside the node if there is only one
    std::optional<bool> is_mpi = {};            ///< the job runs under `tenon mpi`
    std::vector<std::string> hosts = {};
};

class Condition {
public:
    enum class Fact : std::uint8_t { host, partition, program, transport, ranks, nodes, mpi };

    /// `text` is what stands between the brackets. Throws std::invalid_argument.
    explicit Condition(std::string_view text);

    [[nodiscard]] bool holds(const JobFacts& job) const;
    [[nodiscard]] bool tests(Fact fact) const { return (tested_ >> static_cast<unsigned>(fact) & 1U) != 0; }

    /// Whether its numbers, or its tests of `mpi`, contradict each other.
    [[nodiscard]] bool is_contradictory() const;

    /// `job`, changed so that the condition holds. That may fail if the condition tests one name several times.
    [[nodiscard]] JobFacts example_like(JobFacts job, std::size_t alternative = 0) const;

    /// The most names that one test offers. Each number below this gives another example.
    [[nodiscard]] std::size_t alternatives() const;

private:
    struct NameTest {
        Fact fact;
        bool is_wanted;
        std::vector<NamePattern> patterns;
    };

    void add_test(const std::string& key, std::string_view comparison, std::span<const std::string> values);
    static bool passes(const NameTest& test, const JobFacts& job);

    unsigned tested_ = 0;  // a bit for each Fact
    std::vector<NameTest> names_;
    Range ranks_;
    Range nodes_;
    bool allows_mpi_ = true;
    bool allows_others_ = true;
};

}  // namespace tenon::params
