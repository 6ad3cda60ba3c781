#include "tools/ab/groups.hpp"

#include "utils/text.hpp"

#include <fmt/core.h>
#include <nlohmann/json.hpp>

#include <algorithm>

namespace tenon::tools {

std::vector<Findings> judge(const std::vector<Comparison>& groups, double margin) {
    using utils::Verdict;
    std::vector<Findings> judged;
    judged.reserve(groups.size());
    for (const Comparison& group : groups) judged.emplace_back(group, margin, groups.size());
    std::vector<Findings> sorted;
    sorted.reserve(groups.size());
    for (const Verdict verdict : {Verdict::b, Verdict::a, Verdict::no_difference, Verdict::inconclusive}) {
        for (Findings& one : judged) {
            if (one.verdict == verdict) sorted.push_back(std::move(one));
        }
    }
    return sorted;
}

std::string summary_of(std::span<const Findings> groups) {
    using utils::Verdict;
    const auto count = [&](Verdict verdict) { return std::ranges::count(groups, verdict, &Findings::verdict); };
    return fmt::format("of {} groups, B wins in {}, A wins in {}, there is no difference in {}, and {} need more pairs",
                       groups.size(), count(Verdict::b), count(Verdict::a), count(Verdict::no_difference),
                       count(Verdict::inconclusive));
}

std::string text_of(std::span<const Findings> groups) {
    std::vector<std::string> paragraphs;
    for (const Findings& group : groups) paragraphs.push_back(utils::join(group.lines(), "\n") + '\n');
    if (groups.size() > 1) {
        paragraphs.push_back(
            fmt::format("in all: {}. The confidence holds for all of these verdicts together.\n", summary_of(groups)));
    }
    return utils::join(paragraphs, "\n");
}

// The top level of several groups has the keys of a single one, with what is true of them all.
Json json_of(std::span<const Findings> groups) {
    Json result;
    Json each = Json::array();
    for (const Findings& group : groups) {
        Json own = group.json();
        if (each.empty()) {
            result = own;
        } else {
            if (result["verdict"] != own["verdict"]) result["verdict"] = name_of(utils::Verdict::inconclusive);
            result["pairs"] = result["pairs"].get<std::size_t>() + group.log_ratios.size();
            for (const char* key : {"warnings", "trials"})
                result[key].insert(result[key].end(), own[key].begin(), own[key].end());
            result["interval"] = {nullptr, nullptr};
            for (const char* key : {"ratio", "a", "b", "command", "jobs"}) result[key] = nullptr;
        }
        own.erase("trials");
        each.push_back(std::move(own));
    }
    result["groups"] = std::move(each);
    return result;
}

}  // namespace tenon::tools
