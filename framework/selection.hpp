#pragma once

#include "framework/configuration.hpp"

#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <stdexcept>
#include <string>
#include <vector>

namespace tenon::framework {

/// A Query throws this for a component that is no candidate at all, such as a wrapper for what it wraps.
struct Excluded {};

/// One selection among a framework's components. It records why each candidate was chosen or not, for mca_explain and
/// for error messages. A candidate is "willing" if the list allows it and its `query` has not declined.
class Selection {
public:
    /// Gives a candidate's priority, or throws Declined or Excluded.
    using Query = std::function<int(Component&)>;

    /// Queries every component that the framework's list allows. `subject` says what the selection is for, such as "the
    /// world team". For a composite's child, `list` names the parameter that holds the child's own list. If that
    /// parameter is empty, the child inherits the exclusions of the framework's list.
    Selection(const Configuration& configuration, const Framework& framework, std::string subject, const Query& query,
              std::string_view list = {});

    /// The names of the willing candidates: those that the list prefers, in its order, and then the others by priority.
    /// `ranked` leaves out the wrappers, which cannot run alone.
    [[nodiscard]] std::vector<std::string> ranked() const;
    [[nodiscard]] std::vector<std::string> ranked_with_wrappers() const;

    /// Returns that component if it is loaded and willing. Otherwise throws Declined, with the recorded reason.
    [[nodiscard]] Component& willing(const std::string& name) const;

    /// Why that component is not willing, if it is not.
    [[nodiscard]] std::optional<std::string> reason_against(const std::string& name) const;

    void decline(const std::string& name, std::string reason);
    void choose(const std::string& name);

    /// Chooses the first candidate for which `create` does not throw Declined, and returns what it made.
    template <class Create>
    auto choose_first(const Create& create) {
        for (const std::string& name : ranked()) {
            try {
                auto made = create(willing(name));
                choose(name);
                return made;
            } catch (const Declined& declined) {
                decline(name, declined.what());
            }
        }
        fail();
    }

    /// Calls `wrap` for each wrapper that ranks ahead of the chosen component, the nearest first, and chooses those for
    /// which it does not throw Declined.
    void choose_wrappers(const std::function<void(Component&)>& wrap);

    /// Call this when no candidate can run. It throws SettingError, with each candidate's reason.
    [[noreturn]] void fail() const;

    [[nodiscard]] const Framework& framework() const { return framework_; }
    [[nodiscard]] const std::string& subject() const { return subject_; }
    [[nodiscard]] std::vector<std::string> chosen() const;

    /// The list that applies, with its origin, and whether it prefers any component, or that one.
    [[nodiscard]] const std::string& setting() const { return setting_; }
    [[nodiscard]] bool is_listed() const { return !filter_.preferred().empty(); }
    [[nodiscard]] bool lists(const std::string& name) const { return filter_.prefers(name); }

    /// A warning for each component that the user listed ahead of the chosen one, and that declined.
    [[nodiscard]] std::vector<std::string> fallbacks() const { return describe_fallbacks(false); }

    /// The same for the components that the list takes as optional. These are recorded, but not printed.
    [[nodiscard]] std::vector<std::string> quiet_fallbacks() const { return describe_fallbacks(true); }

    /// The text for mca_explain: the choice, and then a line for each candidate.
    [[nodiscard]] std::string explain() const;

private:
    enum class Outcome : std::uint8_t { chosen, willing, declined, excluded, unusable };

    struct Candidate {
        std::string name;
        Component* component;
        Outcome outcome;
        int priority = 0;
        std::string reason = {};
    };

    Selection(const Configuration& configuration, const Framework& framework, std::string subject, const Query& query,
              const params::Parameter& list, bool is_for_child);

    void add_unusable(const Configuration& configuration);
    Candidate& candidate(const std::string& name);
    [[nodiscard]] std::string describe(const Candidate& candidate) const;
    [[nodiscard]] std::string describe_all() const;
    [[nodiscard]] std::vector<std::string> describe_fallbacks(bool are_optional) const;

    const Framework& framework_;
    std::string subject_;
    std::string setting_;
    Filter filter_;
    std::vector<Candidate> candidates_;  // best first
};

/// The query of a framework whose table's `query` gives only a priority.
template <class Table>
int query_priority(Component& component) {
    std::int32_t priority = 0;
    accept_or_decline(component.table().as<Table>().query(component.host().table(), &priority));
    return priority;
}

}  // namespace tenon::framework
