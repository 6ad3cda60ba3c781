// What the loader knows of a framework: its name, its version and the entries of its table.
#pragma once

#include <tenon/mca/parameter.h>

#include <cstddef>
#include <cstring>
#include <span>
#include <stdexcept>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

namespace tenon::framework {

using AnyFunction = void (*)();

/// Describes one function pointer in a framework's table.
struct Entry {
    /// Adds to the statuses that the entry may return.
    Entry&& may_return(std::initializer_list<tenon_status> more) && {
        statuses.insert(statuses.end(), more);
        return std::move(*this);
    }

    const char* name;
    std::size_t offset;
    AnyFunction relay;                 ///< stands for it in a layer (see stack.hpp); null if it takes no object
    AnyFunction fallback = nullptr;    ///< called in place of an absent entry; null if the entry is required
    const char* comes_with = nullptr;  ///< an optional entry that is present exactly when this one is
    std::vector<tenon_status> statuses = {TENON_OK};  ///< those that it may return, besides the errors
};

struct Framework {
    /// A table whose entries take a Layer as their object.
    template <class T>
    [[nodiscard]] T relays() const {
        T table{};
        table.header = header;
        for (const Entry& entry : entries)
            std::memcpy(reinterpret_cast<std::byte*>(&table) + entry.offset, static_cast<const void*>(&entry.relay),
                        sizeof entry.relay);
        return table;
    }

    const char* name;
    const char* help;  ///< the help text of the parameter that selects its components
    bool uniform;      ///< whether that parameter must be equal on all ranks
    tenon_table_header header;
    std::vector<Entry> entries;
    std::span<const tenon_parameter> parameters = {};  ///< declared by the host for each component
    bool serves_teams = false;                         ///< its components make offers, and use the services of team.h
};

/// All frameworks, in the order in which a job selects their components. They are never destroyed, since an MPI
/// program may shut its job down in any exit handler.
std::span<const Framework* const> all_frameworks();

/// Throws UsageError for an unknown name, and suggests the nearest one.
const Framework& framework_named(std::string_view name);

/// The host's copy of a component's table. Absent optional entries are filled with their fallbacks, so that callers
/// never test for null.
class Table {
public:
    /// Throws std::invalid_argument if the major differs or a required entry is missing.
    /// With `is_partial`, as for most wrappers, no entry that takes an object is required.
    Table(const Framework& framework, const tenon_table_header& theirs, bool is_partial = false);

    template <class T>
    [[nodiscard]] const T& as() const {
        return *reinterpret_cast<const T*>(bytes_.data());
    }

    /// The table without fallbacks.
    template <class T>
    [[nodiscard]] const T& as_given() const {
        return *reinterpret_cast<const T*>(given_.data());
    }

    /// The ABI version that the component was built for, such as "1.0".
    [[nodiscard]] const std::string& version() const { return version_; }

    /// The names of the optional entries that the component has, and of those that it lacks.
    [[nodiscard]] const std::vector<std::string>& present() const { return present_; }
    [[nodiscard]] const std::vector<std::string>& absent() const { return absent_; }
    [[nodiscard]] bool has(const std::string& optional_entry) const;

private:
    std::vector<std::byte> bytes_;
    std::vector<std::byte> given_;
    std::string version_;
    std::vector<std::string> present_;
    std::vector<std::string> absent_;
};

/// A module was built for another major version of the ABI.
class OtherMajor : public std::invalid_argument {
public:
    using std::invalid_argument::invalid_argument;
};

/// Throws OtherMajor, naming both versions, if the majors differ.
void check_major(const std::string& what, const tenon_table_header& theirs, const tenon_table_header& ours);

/// Erases the type of `function`, once the compiler has checked it against the type of the table's entry.
template <class Function>
AnyFunction erase_type(Function function) {
    return reinterpret_cast<AnyFunction>(function);
}

}  // namespace tenon::framework
