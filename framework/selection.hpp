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

/// A component has stepped aside, or failed to start. `what` is its reason.
class Declined : public std::runtime_error {
public:
    using std::runtime_error::runtime_error;
};

/// Throws Declined, with the component's reason, for any status but TENON_OK.
void accept_or_decline(tenon_status status);

/// One choice among a framework's components, which keeps a reason for every one of them.
class Selection {
public:
    /// Gives a candidate's priority, or throws Declined.
    using Query = std::function<int(Component&)>;

    /// Asks every component that the framework's list allows. `subject` is what the choice is for: "the world team".
    /// For a composite's child, `list` names the parameter that has its own list. If that is empty, it inherits what
    /// the framework's excludes.
    Selection(const Configuration& configuration, const Framework& framework, std::string subject, const Query& query,
              std::string_view list = {});

    /// The names of those that are willing: in the order of an include list, or else by priority.
    [[nodiscard]] std::vector<std::string> ranked() const;

    /// Throws Declined, with the kept reason, unless that component is here and willing.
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

    /// Throws SettingError, with every reason, because none can run.
    [[noreturn]] void fail() const;

    [[nodiscard]] const Framework& framework() const { return framework_; }
    [[nodiscard]] const std::string& subject() const { return subject_; }
    [[nodiscard]] std::vector<std::string> chosen() const;

    /// The list that applies, with its origin, and whether it is an include list.
    [[nodiscard]] const std::string& setting() const { return setting_; }
    [[nodiscard]] bool is_listed() const { return filter_.is_include_list(); }

    /// A warning for each component that the user listed ahead of the chosen one, and that declined.
    [[nodiscard]] std::vector<std::string> fallbacks() const;

    /// The choice, and a line for each candidate.
    [[nodiscard]] std::string explain() const;

private:
    enum class Verdict : std::uint8_t { chosen, willing, declined, excluded, unusable };

    struct Candidate {
        std::string name;
        Component* component;
        Verdict verdict;
        int priority = 0;
        std::string reason = {};
    };

    Selection(const Configuration& configuration, const Framework& framework, std::string subject, const Query& query,
              const params::Parameter& list);

    void add_unusable(const Configuration& configuration);
    Candidate& candidate(const std::string& name);
    [[nodiscard]] std::string describe(const Candidate& candidate) const;
    [[nodiscard]] std::string describe_all() const;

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
