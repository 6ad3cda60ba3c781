#include "framework/selection.hpp"

#include "utils/text.hpp"

#include <tenon/error.hpp>

#include <fmt/core.h>

#include <algorithm>
#include <tuple>

namespace tenon::framework {

namespace {

const params::Parameter& list_for(const Configuration& configuration, const Framework& framework,
                                  std::string_view own) {
    const params::Parameter& general = configuration.parameters().at(framework.name);
    if (own.empty()) return general;
    const params::Parameter& special = configuration.parameters().at(own);
    return special.value.text.empty() && general.value.text.starts_with('^') ? general : special;
}

}  // namespace

void accept_or_decline(tenon_status status) {
    if (status != TENON_OK) throw Declined(take_reason());
}

Selection::Selection(const Configuration& configuration, const Framework& framework, std::string subject,
                     const Query& query, std::string_view list)
    : Selection(configuration, framework, std::move(subject), query, list_for(configuration, framework, list)) {}

Selection::Selection(const Configuration& configuration, const Framework& framework, std::string subject,
                     const Query& query, const params::Parameter& list)
    : framework_(framework), subject_(std::move(subject)), setting_(list.describe()), filter_(filter_in(list)) {
    for (Component* component : configuration.catalog().components(framework)) {
        Candidate& next = candidates_.emplace_back(Candidate{component->name(), component, Verdict::excluded});
        if (!filter_.allows(next.name)) continue;
        configuration.parameters().export_variables(component->host().owner());
        try {
            next.priority = query(*component);
            next.verdict = Verdict::willing;
        } catch (const Declined& declined) {
            decline(next.name, declined.what());
        }
    }
    add_unusable(configuration);
    std::ranges::stable_sort(candidates_, {}, [&](const Candidate& one) {
        return std::tuple(filter_.preference(one.name), one.verdict, -std::int64_t{one.priority});
    });
}

void Selection::add_unusable(const Configuration& configuration) {
    for (const Rejection& rejection : configuration.catalog().rejections()) {
        if (rejection.framework != framework_.name) continue;
        const bool has_twin = configuration.catalog().find(framework_, rejection.name) != nullptr;
        if (has_twin && rejection.kind != Rejection::Kind::broken) continue;
        candidates_.push_back({rejection.name, nullptr, Verdict::unusable, 0,
                               fmt::format("{} is not loaded: {}", rejection.file.native(), rejection.reason)});
    }
    for (const std::string& name : filter_.names()) {
        if (std::ranges::count(candidates_, name, &Candidate::name) != 0) continue;
        candidates_.push_back({name, nullptr, Verdict::unusable, 0, "it is not installed"});
    }
}

std::vector<std::string> Selection::ranked() const {
    std::vector<std::string> names;
    for (const Candidate& one : candidates_) {
        if (one.verdict == Verdict::willing) names.push_back(one.name);
    }
    return names;
}

Component& Selection::willing(const std::string& name) const {
    if (const std::optional<std::string> reason = reason_against(name)) throw Declined(*reason);
    return *std::ranges::find(candidates_, name, &Candidate::name)->component;
}

std::optional<std::string> Selection::reason_against(const std::string& name) const {
    const auto found = std::ranges::find(candidates_, name, &Candidate::name);
    if (found == candidates_.end()) return "it is not installed";
    if (found->verdict <= Verdict::willing) return std::nullopt;
    return found->verdict == Verdict::excluded ? describe(*found) : found->reason;
}

Selection::Candidate& Selection::candidate(const std::string& name) {
    const auto found = std::ranges::find(candidates_, name, &Candidate::name);
    return found != candidates_.end() ? *found : candidates_.emplace_back(Candidate{name, nullptr, Verdict::unusable});
}

void Selection::decline(const std::string& name, std::string reason) {
    Candidate& declining = candidate(name);
    declining.verdict = Verdict::declined;
    declining.reason = std::move(reason);
}

void Selection::choose(const std::string& name) { candidate(name).verdict = Verdict::chosen; }

void Selection::fail() const {
    throw SettingError(
        fmt::format("no {} component can run for {}, with {}:{}", framework_.name, subject_, setting_, describe_all()));
}

std::vector<std::string> Selection::chosen() const {
    std::vector<std::string> names;
    for (const Candidate& one : candidates_) {
        if (one.verdict == Verdict::chosen) names.push_back(one.name);
    }
    return names;
}

std::vector<std::string> Selection::fallbacks() const {
    std::vector<std::string> warnings;
    for (const Candidate& one : candidates_) {
        if (!filter_.is_include_list() || one.verdict == Verdict::chosen) break;
        if (one.verdict != Verdict::declined) continue;
        warnings.push_back(fmt::format("{}: '{}' declined ({}), so {} uses '{}'.", setting_, one.name, one.reason,
                                       subject_, utils::join(chosen(), ",")));
    }
    return warnings;
}

std::string Selection::explain() const {
    const auto skipped = std::ranges::count_if(candidates_, [&](const Candidate& one) {
        return filter_.allows(one.name) && (one.verdict == Verdict::declined || one.verdict == Verdict::unusable);
    });
    return fmt::format("{} for {}: {}{}{}", framework_.name, subject_, utils::join(chosen(), ","),
                       skipped == 0 ? "" : fmt::format(" ({} skipped)", skipped), describe_all());
}

std::string Selection::describe(const Candidate& candidate) const {
    const std::string order =
        filter_.is_include_list() ? "listed in " + setting_ : fmt::format("priority {}", candidate.priority);
    switch (candidate.verdict) {
        case Verdict::chosen: return "chosen: " + order;
        case Verdict::willing: return "not needed: " + order;
        case Verdict::declined: return "declined: " + candidate.reason;
        case Verdict::excluded: return "excluded by " + setting_;
        default: return "unusable: " + candidate.reason;
    }
}

std::string Selection::describe_all() const {
    std::string lines;
    for (const Candidate& one : candidates_) lines += fmt::format("\n  {:<15} {}", one.name, describe(one));
    return lines;
}

}  // namespace tenon::framework
