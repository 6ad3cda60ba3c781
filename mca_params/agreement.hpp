// Makes the ranks agree on their parameters at start-up. A "uniform" parameter must be equal on all ranks.
//
//     rank 0                                every other rank
//     Announcement::of --- bootstrap ---->  adopt_into: take the settings that this rank lacks
//                                           check: fail if a uniform parameter still differs
#pragma once

#include "mca_params/registry.hpp"
#include "mca_params/setting.hpp"

#include <string>
#include <string_view>
#include <vector>

namespace tenon::params {

/// Rank 0's uniform parameters, its settings from sections, and those that it was given at launch.
class Announcement {
public:
    /// Serialises the announcement. Rank 0 calls this.
    static std::string of(const Registry& registry);

    /// Parses the result of `of`. An empty string announces nothing.
    explicit Announcement(std::string_view packed);

    /// Adds each of rank 0's uniform settings to `own`, with the precedence that it has on rank 0, unless `own` sets it
    /// from a source that is at least as strong. On another node it does the same for every setting that was given at
    /// launch, because mpirun does not forward TENON_* variables to other nodes.
    ///
    /// Only rank 0 tests the conditions of sections, so what it has from those is adopted too. And rank 0's reading of
    /// the site's files replaces this rank's, since an operator may install or remove one while the job starts.
    void adopt_into(std::vector<Setting>& own, bool on_another_node) const;

    /// Throws SettingError, with both values and their origins, if a uniform parameter differs from rank 0's.
    void check(const Registry& own) const;

private:
    struct Item {
        std::vector<std::string> names;  // the main name first, then its synonyms and deprecated names
        std::string value;
        std::string where;
        bool uniform;
        std::vector<Setting> parts;  // weakest first
    };

    std::vector<Item> items_;
};

}  // namespace tenon::params
