// What mca_validate checks of a barrier or coll.
#pragma once

#include "framework/stack.hpp"
#include "framework/team/plan.hpp"

#include <tenon/mca/coll.h>

#include <cstdint>
#include <map>
#include <set>
#include <span>
#include <utility>

namespace tenon::framework {

/// Watches one object: how it uses the team's services and `combine`, and the state in which it ends a call.
class TeamValidator {
public:
    /// `services` must have its children already.
    TeamValidator(const Instance& instance, const tenon_team& services);
    TeamValidator(const TeamValidator&) = delete;
    TeamValidator& operator=(const TeamValidator&) = delete;
    ~TeamValidator() = default;

    /// The table that the component gets.
    [[nodiscard]] const tenon_team* services() const { return &checked_; }

    /// These return the argument that the component gets.
    std::uint64_t begin(std::uint64_t barrier);
    const tenon_coll_call* begin(const tenon_coll_call* call);

    /// Runs `start`, `test` or `wait`.
    template <class Entry>
    tenon_status step(const Entry& entry) {
        is_inside_ = true;
        const tenon_status status = entry();
        is_inside_ = false;
        if (status == TENON_OK) barrier_ != 0 ? end_barrier() : end_call();
        return status;
    }

private:
    static TeamValidator& inside(const tenon_team* table, const char* service);
    static tenon_status combine(void* reducer, void* result, const void* left, const void* right, std::size_t size);

    void check_signal(int rank, std::uint32_t flag, std::uint64_t value);
    void check_buffer(const char* service, const void* data, std::size_t size) const;
    [[nodiscard]] std::span<const std::byte> unchanging_input() const;
    [[nodiscard]] std::uint64_t* entered_by(int rank) const;
    void end_barrier() const;
    void end_call() const;

    const Component& component_;
    const tenon_team& real_;
    tenon_team checked_;
    std::size_t own_flag_;  // its offset from the component's flags; it has the number of the last barrier entered
    bool is_inside_ = false;
    std::map<std::pair<int, std::uint32_t>, std::uint64_t> signalled_;  // by rank and flag
    std::set<tenon_ticket> tickets_;                                    // of this call
    std::uint64_t barrier_ = 0;
    const tenon_coll_call* call_ = nullptr;
    tenon_coll_call checked_call_{};
    std::uint64_t input_checksum_ = 0;
};

/// The layer that shows an object's calls to its TeamValidator.
template <class Table>
class ValidatedCalls {
public:
    ValidatedCalls(const Bound<Table>& below, TeamValidator& validator) : below_(below), validator_(validator) {}

    static Table table() {
        Table table{};
        table.start = [](void* self, auto argument) {
            return step(self, &Table::start, static_cast<ValidatedCalls*>(self)->validator_.begin(argument));
        };
        table.test = [](void* self) { return step(self, &Table::test); };
        table.wait = [](void* self) { return step(self, &Table::wait); };
        return table;
    }

private:
    static tenon_status step(void* object, auto entry, auto... arguments) {
        const auto& self = *static_cast<ValidatedCalls*>(object);
        return self.validator_.step([&] { return self.below_.call(entry, arguments...); });
    }

    const Bound<Table>& below_;
    TeamValidator& validator_;
};

}  // namespace tenon::framework
