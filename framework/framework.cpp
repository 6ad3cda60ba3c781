#include "framework/framework.hpp"

#include "framework/barrier/barrier.hpp"
#include "framework/coll/coll.hpp"
#include "framework/pacer/pacer.hpp"
#include "framework/rcache/rcache.hpp"
#include "framework/scheduler/scheduler.hpp"
#include "framework/transport/transport.hpp"
#include "utils/spelling.hpp"
#include "utils/text.hpp"

#include <tenon/error.hpp>

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <cstring>
#include <stdexcept>

namespace tenon::framework {

std::span<const Framework* const> all_frameworks() {
    static const std::array frameworks = {&transport_framework(), &rcache_framework(), &scheduler_framework(),
                                          &barrier_framework(),   &coll_framework(),   &pacer_framework()};
    return frameworks;
}

const Framework& framework_named(std::string_view name) {
    std::vector<std::string> names;
    for (const Framework* framework : all_frameworks()) {
        if (name == framework->name) return *framework;
        names.emplace_back(framework->name);
    }
    throw UsageError(fmt::format("there is no framework {}.{} There are: {}.", utils::quote(name),
                                 utils::suggestion(name, names), utils::join(names, ", ")));
}

void check_major(const std::string& what, const tenon_table_header& theirs, const tenon_table_header& ours) {
    if (theirs.major == ours.major) return;
    throw OtherMajor(fmt::format("it was built for {} ABI {}.{}, and this Tenon has {}.{}. Rebuild it", what,
                                 theirs.major, theirs.minor, ours.major, ours.minor));
}

Table::Table(const Framework& framework, const tenon_table_header& theirs, bool is_partial)
    : bytes_(framework.header.size), version_(fmt::format("{}.{}", theirs.major, theirs.minor)) {
    check_major(framework.name, theirs, framework.header);
    const std::size_t whole_entries = theirs.size - theirs.size % sizeof(AnyFunction);
    std::memcpy(bytes_.data(), &theirs, std::min(whole_entries, bytes_.size()));
    given_ = bytes_;

    for (const Entry& entry : framework.entries) {
        AnyFunction function = nullptr;
        std::memcpy(static_cast<void*>(&function), &bytes_.at(entry.offset), sizeof function);
        if (entry.fallback == nullptr) {
            if (function != nullptr || (is_partial && entry.relay != nullptr)) continue;
            throw std::invalid_argument(
                fmt::format("its table ({} ABI {}) lacks the entry '{}', which ABI {}.{} requires", framework.name,
                            version_, entry.name, framework.header.major, framework.header.minor));
        }
        if (!is_partial && entry.comes_with != nullptr && has(entry.comes_with) != (function != nullptr)) {
            throw std::invalid_argument(fmt::format("its table has only one of '{}' and '{}', which go together",
                                                    entry.comes_with, entry.name));
        }
        (function != nullptr ? present_ : absent_).emplace_back(entry.name);
        if (function == nullptr) {
            std::memcpy(&bytes_.at(entry.offset), static_cast<const void*>(&entry.fallback), sizeof function);
        }
    }
}

bool Table::has(const std::string& optional_entry) const { return std::ranges::count(present_, optional_entry) != 0; }

}  // namespace tenon::framework
