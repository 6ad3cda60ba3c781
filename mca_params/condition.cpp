#include "mca_params/condition.hpp"

#include "mca_params/values.hpp"
#include "utils/spelling.hpp"
#include "utils/text.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <stdexcept>

namespace tenon::params {
namespace {

using Fact = Condition::Fact;

constexpr std::string_view comparison_signs = "<>=!";

/// Splits a condition into its tests, each of the form KEY COMPARISON VALUE,VALUE...
class TestReader {
public:
    explicit TestReader(std::string_view text) : rest_(text) {}

    bool next_test() {
        skip(" \t,;");
        return !rest_.empty();
    }

    std::string take_key() { return utils::lower_case(take(rest_.find_first_of(" \t,;<>=!"))); }

    std::string_view take_comparison() {
        skip(" \t");
        return take(rest_.find_first_not_of(comparison_signs));
    }

    /// A comma may also part two tests.
    std::vector<std::string> take_values() {
        skip(" \t");
        std::vector<std::string> values = {take_value()};
        for (skip(" \t"); rest_.starts_with(','); skip(" \t")) {
            skip(" \t,");
            if (TestReader ahead = *this; rest_.empty() || (ahead.take_key(), !ahead.take_comparison().empty())) break;
            values.push_back(take_value());
        }
        return values;
    }

private:
    void skip(std::string_view letters) { take(rest_.find_first_not_of(letters)); }

    std::string_view take(std::size_t count) {
        const std::string_view taken = rest_.substr(0, count);
        rest_.remove_prefix(taken.size());
        return taken;
    }

    std::string take_value() {
        for (const auto& [open, close] : quote_pairs) {
            if (!rest_.starts_with(open)) continue;
            take(open.size());
            const std::size_t end = rest_.find(close);
            if (end == std::string_view::npos) throw std::invalid_argument("a quote is never closed");
            std::string value(take(end));
            take(close.size());
            return value;
        }
        std::size_t end = 0;
        for (bool is_in_range = false; end < rest_.size(); ++end) {
            const char letter = rest_[end];
            if (letter == '\\') ++end;
            if (letter == '[' || letter == ']') is_in_range = letter == '[';
            if (!is_in_range && std::string_view(" \t,").find(letter) != std::string_view::npos) break;
            if (comparison_signs.find(letter) != std::string_view::npos)
                throw std::invalid_argument("each test is a key, a comparison and a value, with spaces between tests");
        }
        if (end == 0) throw std::invalid_argument("a value must follow each comparison");
        return std::string(take(end));
    }

    std::string_view rest_;
};

template <class Job>
auto& name_in(Job& job, Fact fact) {
    if (fact == Fact::program) return job.program;
    return fact == Fact::partition ? job.partition : job.transport;
}

}  // namespace

std::string JobFacts::as_condition() const {
    std::vector<std::string> tests;
    const auto add_name = [&](const char* key, const std::optional<std::string>& name) {
        if (name) tests.push_back(fmt::format("{}={}", key, name->empty() ? "\"\"" : NamePattern::escape(*name)));
    };
    add_name("program", program);
    add_name("partition", partition);
    if (ranks) tests.push_back(fmt::format("ranks={}", *ranks));
    if (nodes) tests.push_back(fmt::format("nodes={}", *nodes));
    add_name("transport", transport);
    if (is_mpi) tests.emplace_back(*is_mpi ? "mpi=yes" : "mpi=no");
    return utils::join(tests, " ");
}

Condition::Condition(std::string_view text) {
    for (TestReader reader(text); reader.next_test();) {
        const std::string key = reader.take_key();
        const std::string_view comparison = reader.take_comparison();
        if (key == "and" && comparison.empty()) continue;
        if (comparison.empty()) throw std::invalid_argument("a comparison must follow " + utils::quote(key));
        add_test(key, comparison, reader.take_values());
    }
}

void Condition::add_test(const std::string& key, std::string_view comparison, std::span<const std::string> values) {
    static const std::vector<std::string> keys = {"host", "partition", "program", "transport", "ranks", "nodes", "mpi"};
    const auto index = static_cast<unsigned>(std::ranges::find(keys, key) - keys.begin());
    if (index == keys.size()) {
        throw std::invalid_argument(fmt::format("a section can test {}, and not {}.{}", utils::join(keys, ", "),
                                                utils::quote(key), utils::suggestion(key, keys)));
    }
    tested_ |= 1U << index;
    const auto fact = static_cast<Fact>(index);
    if (fact >= Fact::ranks && values.size() > 1) throw std::invalid_argument(key + " takes one value");
    if (fact == Fact::ranks || fact == Fact::nodes) {
        Range& range = fact == Fact::ranks ? ranks_ : nodes_;
        range = range.within(parse_range(comparison, values.front(), false));
        return;
    }
    if (comparison != "=" && comparison != "==" && comparison != "!=")
        throw std::invalid_argument(key + " takes = or !=");
    const bool is_wanted = comparison != "!=";
    if (fact == Fact::mpi) {
        const std::optional<bool> yes = parse_boolean(values.front());
        if (!yes) throw std::invalid_argument("mpi is yes or no");
        (*yes == is_wanted ? allows_others_ : allows_mpi_) = false;
        return;
    }
    NameTest& test = names_.emplace_back(NameTest{fact, is_wanted, {}});
    const bool ignores_case = fact == Fact::host || fact == Fact::transport;
    for (const std::string& value : values) test.patterns.emplace_back(ignores_case ? utils::lower_case(value) : value);
}

// All of the job's hosts must pass. A host's name matches with or without its domain.
bool Condition::passes(const NameTest& test, const JobFacts& job) {
    const auto matches = [&](std::string_view name) {
        return std::ranges::any_of(test.patterns, [&](const NamePattern& one) { return one.matches(name); });
    };
    if (test.fact != Fact::host) {
        const std::optional<std::string>& name = name_in(job, test.fact);
        return name && matches(*name) == test.is_wanted;
    }
    return !job.hosts.empty() && std::ranges::all_of(job.hosts, [&](const std::string& given) {
        const std::string host = utils::lower_case(given);
        return (matches(host) || matches(host.substr(0, host.find('.')))) == test.is_wanted;
    });
}

bool Condition::holds(const JobFacts& job) const {
    if (tests(Fact::ranks) && !(job.ranks && ranks_.contains(*job.ranks))) return false;
    if (tests(Fact::nodes) && !(job.nodes && nodes_.contains(*job.nodes))) return false;
    if (tests(Fact::mpi) && !(job.is_mpi && (*job.is_mpi ? allows_mpi_ : allows_others_))) return false;
    return std::ranges::all_of(names_, [&](const NameTest& test) { return passes(test, job); });
}

std::size_t Condition::alternatives() const {
    std::size_t most = 1;
    for (const NameTest& test : names_) most = std::max(most, test.patterns.size());
    return most;
}

bool Condition::is_contradictory() const {
    return ranks_.is_empty() || nodes_.is_empty() || nodes_.least > ranks_.most || (!allows_mpi_ && !allows_others_);
}

JobFacts Condition::example_like(JobFacts job, std::size_t alternative) const {
    if (is_contradictory()) return job;
    job.nodes = std::clamp(job.nodes.value_or(1), nodes_.least, std::min(nodes_.most, ranks_.most));
    job.ranks = std::clamp(std::max(job.ranks.value_or(1), *job.nodes), ranks_.least, ranks_.most);
    job.is_mpi = allows_mpi_ && (job.is_mpi.value_or(false) || !allows_others_);
    for (const NameTest& test : names_) {
        if (!test.is_wanted || passes(test, job)) continue;
        const std::string name = test.patterns[alternative % test.patterns.size()].example();
        if (test.fact == Fact::host) {
            job.hosts = {name};
        } else {
            name_in(job, test.fact) = name;
        }
    }
    return job;
}

}  // namespace tenon::params
