// What rank 0 tells the others about its settings, and what they do with it.
#pragma once

#include "mca_params/registry.hpp"
#include "mca_params/setting.hpp"

#include <string>
#include <string_view>
#include <vector>

namespace tenon::params {

class Announcement {
public:
    /// Rank 0's, packed.
    static std::string of(const Registry& registry);

    /// An empty string announces nothing.
    explicit Announcement(std::string_view packed);

    /// Adds each of rank 0's uniform settings that `own` lacks, at the strength that it has on rank 0. On another node
    /// the same goes for all that was given at launch, because mpirun forwards no TENON_* variable there.
    void adopt_into(std::vector<Setting>& own, bool on_another_node) const;

    /// Throws SettingError, with both values and their origins, if a uniform parameter differs from rank 0's.
    void check(const Registry& own) const;

private:
    struct Item {
        std::vector<std::string> names;  // the parameter's own first
        std::string value;
        Origin origin;
        bool uniform;
    };

    std::vector<Item> items_;
};

}  // namespace tenon::params
