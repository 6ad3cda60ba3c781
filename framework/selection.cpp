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
    return special.value.text.empty() && general.value.text.find('^') != std::string::npos ? general : special;
}

}  // namespace

Selection::Selection(const Configuration& configuration, const Framework& framework, std::string subject,
                     const Query& query, std::string_view list)
    : Selection(configuration, framework, std::move(subject), query, list_for(configuration, framework, list),
                !list.empty()) {}

Selection::Selection(const Configuration& configuration, const Framework& framework, std::string subject,
                     const Query& query, const params::Parameter& list, bool is_for_child)
    : framework_(framework),
      subject_(std::move(subject)),
      setting_(list.describe()),
      filter_(list.declaration.name == framework.name ? configuration.filter(framework)
                                                      : configuration.filter(framework, list)) {
    if (is_for_child && list.declaration.name == framework.name) filter_ = filter_.without_preferences();
    std::vector<std::string> excluded;
    for (Component* component : configuration.catalog().components(framework)) {
        Candidate& next = candidates_.emplace_back(Candidate{component->name(), component, Outcome::excluded});
        if (!filter_.allows(next.name)) continue;
        configuration.parameters().export_variables(component->host().owner());
        try {
            next.priority = query(*component);
            next.outcome = Outcome::willing;
        } catch (const Declined& declined) {
            decline(next.name, declined.what());
        } catch (const Excluded&) {
            excluded.push_back(next.name);
        }
    }
    add_unusable(configuration);
    std::erase_if(candidates_, [&](const Candidate& one) { return std::ranges::count(excluded, one.name) != 0; });
    std::ranges::stable_sort(candidates_, {}, [&](const Candidate& one) {
        return std::tuple(filter_.preference(one.name), one.outcome, -std::int64_t{one.priority});
    });
}

void Selection::add_unusable(const Configuration& configuration) {
    for (const Rejection& rejection : configuration.catalog().rejections()) {
        if (rejection.framework != framework_.name) continue;
        const bool has_loaded_copy = configuration.catalog().find(framework_, rejection.name) != nullptr;
        if (has_loaded_copy && rejection.kind != Rejection::Kind::broken) continue;
        candidates_.push_back({rejection.name, nullptr, Outcome::unusable, 0,
                               fmt::format("{} is not loaded: {}", rejection.location.describe(), rejection.reason)});
    }
    for (const std::string& name : filter_.names()) {
        if (std::ranges::count(candidates_, name, &Candidate::name) != 0) continue;
        candidates_.push_back({name, nullptr, Outcome::unusable, 0, "it is not installed"});
    }
}

std::vector<std::string> Selection::ranked() const {
    std::vector<std::string> names = ranked_with_wrappers();
    std::erase_if(names, [this](const std::string& name) { return willing(name).wraps(); });
    return names;
}

std::vector<std::string> Selection::ranked_with_wrappers() const {
    std::vector<std::string> names;
    for (const Candidate& one : candidates_) {
        if (one.outcome == Outcome::willing) names.push_back(one.name);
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
    if (found->outcome <= Outcome::willing) return std::nullopt;
    return found->outcome == Outcome::excluded ? describe(*found) : found->reason;
}

Selection::Candidate& Selection::candidate(const std::string& name) {
    const auto found = std::ranges::find(candidates_, name, &Candidate::name);
    return found != candidates_.end() ? *found : candidates_.emplace_back(Candidate{name, nullptr, Outcome::unusable});
}

void Selection::decline(const std::string& name, std::string reason) {
    Candidate& declining = candidate(name);
    declining.outcome = Outcome::declined;
    declining.reason = std::move(reason);
}

void Selection::choose(const std::string& name) { candidate(name).outcome = Outcome::chosen; }

void Selection::choose_wrappers(const std::function<void(Component&)>& wrap) {
    const auto chosen = std::ranges::find(candidates_, Outcome::chosen, &Candidate::outcome);
    for (auto one = std::make_reverse_iterator(chosen); one != candidates_.rend(); ++one) {
        if (one->outcome != Outcome::willing || !one->component->wraps()) continue;
        try {
            wrap(*one->component);
            choose(one->name);
        } catch (const Declined& declined) {
            decline(one->name, declined.what());
        }
    }
}

void Selection::fail() const {
    throw SettingError(
        fmt::format("no {} component can run for {}, with {}:{}", framework_.name, subject_, setting_, describe_all()));
}

std::vector<std::string> Selection::chosen() const {
    std::vector<std::string> names;
    for (const Candidate& one : candidates_) {
        if (one.outcome == Outcome::chosen) names.push_back(one.name);
    }
    return names;
}

std::vector<std::string> Selection::describe_fallbacks(bool are_optional) const {
    std::vector<std::string> warnings;
    for (const Candidate& one : candidates_) {
        // A team's wrapper has a selection of its own for what it wraps.
        const bool ends_search = one.outcome == Outcome::chosen && (framework_.serves_teams || !one.component->wraps());
        if (!lists(one.name) || ends_search) break;
        if (one.outcome != Outcome::declined || filter_.is_optional(one.name) != are_optional) continue;
        warnings.push_back(fmt::format("{}: '{}' declined ({}), so {} uses '{}'.", setting_, one.name, one.reason,
                                       subject_, utils::join(chosen(), ",")));
    }
    return warnings;
}

std::string Selection::explain() const {
    const auto skipped = std::ranges::count_if(candidates_, [&](const Candidate& one) {
        return filter_.allows(one.name) && (one.outcome == Outcome::declined || one.outcome == Outcome::unusable);
    });
    return fmt::format("{} for {}: {}{}{}", framework_.name, subject_, utils::join(chosen(), ","),
                       skipped == 0 ? "" : fmt::format(" ({} skipped)", skipped), describe_all());
}

std::string Selection::describe(const Candidate& candidate) const {
    const std::string order =
        lists(candidate.name) ? "listed in " + setting_ : fmt::format("priority {}", candidate.priority);
    switch (candidate.outcome) {
        case Outcome::chosen: return "chosen: " + order;
        case Outcome::willing: return "not needed: " + order;
        case Outcome::declined: return "declined: " + candidate.reason;
        case Outcome::excluded: return "excluded by " + setting_;
        default: return "unusable: " + candidate.reason;
    }
}

std::string Selection::describe_all() const {
    std::string lines;
    for (const Candidate& one : candidates_) lines += fmt::format("\n  {:<15} {}", one.name, describe(one));
    return lines;
}

}  // namespace tenon::framework
