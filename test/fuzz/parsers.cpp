#include "framework/filter.hpp"
#include "framework/team/rules.hpp"
#include "mca_params/file_parser.hpp"
#include "mca_params/values.hpp"
#include "test/fuzz/targets.hpp"

#include <tenon/error.hpp>

#include <stdexcept>
#include <tuple>

namespace tenon::fuzz {
namespace {

void require(bool holds, const char* what) {
    if (!holds) throw std::logic_error(what);
}

void parse_value(const std::string& text) {
    std::ignore = params::parse_boolean(text);
    std::ignore = params::parse_real(text);
    std::ignore = params::expand_home(text, "/home");
    if (const auto number = params::parse_integer(text))
        require(params::parse_integer(std::to_string(*number)) == number, "an integer changes when it is printed");
    require(params::parse_size(text).value_or(0) >= 0, "a size is negative");
    if (const auto time = params::parse_duration(text))
        require(params::parse_duration(params::format_duration(*time)) == time,
                "a duration changes when it is printed");
}

void parse_condition(const std::string& text) {
    const params::Condition condition(text);
    const params::JobFacts job = condition.example_like({"lmp", "batch", 8, 2, "tcp", false, {"n01.site.test"}});
    require(!condition.holds(job) || !condition.is_contradictory(), "a contradictory condition holds");
    const params::Settings written =
        params::parse_file('[' + job.as_condition() + "]\ncoll = a", params::Source::site_file, "");
    require(written.problems.empty() && params::Condition(written.values.at(0).condition).holds(job),
            "the header written for a job does not hold for it");
}

void add_lists(const std::string& added) {
    std::string sum;
    try {
        sum = framework::Filter::add(added, "a,*,^b");
    } catch (const std::invalid_argument&) {
        return;
    }
    require(sum.size() > 500 || framework::Filter(sum).allows_others(), "adding to an open list has closed it");
}

void parse_parameters(std::string_view input) try {
    for (const params::Setting& setting : params::parse_file(input, params::Source::site_file, "fuzz.conf").values) {
        require(!setting.name.empty(), "a setting has no name");
        parse_value(setting.value);
        require(setting.applies == setting.condition.empty(), "a section applies before it is tested");
        require(params::Setting::unpacked(setting.packed()).packed() == setting.packed(), "packing changes a setting");
        parse_condition(setting.condition);
        if (setting.adds) add_lists(setting.value);
    }
} catch (const SettingError& refusal) {
    require(std::string_view(refusal.what()).find("fuzz.conf") != std::string_view::npos, "an error has no origin");
}

void parse_rules(std::string_view input) try {
    const std::vector<framework::Rule> rules = framework::parse_rules(input, "fuzz.rules", input.size() % 2 == 0);
    tenon_team_shape shape{};
    shape.ranks = 8;
    shape.nodes = 2;
    for (std::size_t count = 1; count <= rules.size(); ++count) {
        const std::span first(rules.data(), count);
        require(!first.back().components.empty(), "a rule names no component");
        if (framework::is_last_reachable(first)) continue;
        for (std::size_t operation = 0; operation < framework::operation_count; ++operation) {
            const framework::Situation situation{static_cast<framework::Operation>(operation), 0, shape, "shm"};
            require(framework::find_rule(first, situation) != &first.back(), "an unreachable rule is reached");
        }
    }
} catch (const SettingError& refusal) {
    require(std::string_view(refusal.what()).find("fuzz.rules") != std::string_view::npos, "an error has no origin");
}

}  // namespace

Target parameter_target() {
    return {"parameters",
            parse_parameters,
            {"\xef\xbb\xbf a = 1.5MiB # c\r\nb='x y' /* c */\n", "export TENON_MCA_a=0x1f\n--mca b \"2m\" -mca c ~/d\n",
             "-x A -x B = 2\nc = 250ms // d\ne =\nf = -1e3\ng = enabled",
             "a += b,*,^c\n[program=l?p*,'a b' ranks>=4 nodes=1..2] # d\ne += ^f\n[all]\ng+=h",
             "[host!=n[01-16,20] partition=a\\,b, transport=tcp mpi=yes]\ncoll += a\n[general]\n"}};
}

Target rules_target() {
    return {"rules",
            parse_rules,
            {"allreduce bytes<=4K nodes>1: a; barrier ranks>64: b,c", "allreduce: a\n# c\nallreduce ranks=8: b\n",
             "broadcast,reduce transport=shm ranks_per_node>=2: a; * transport!=ofi: b"}};
}

}  // namespace tenon::fuzz
