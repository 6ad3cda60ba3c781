// What the host's sides of the barrier and coll frameworks share.
#pragma once

#include "framework/team/metered_calls.hpp"
#include "framework/team/team_services.hpp"

#include <array>
#include <memory>
#include <utility>
#include <vector>

namespace tenon::framework {

/// A component has failed to create its object on this rank.
class Unusable : public Declined {
public:
    Unusable(std::string its_owner, const std::string& reason) : Declined(reason), owner(std::move(its_owner)) {}

    std::string owner;  ///< FRAMEWORK_NAME
};

/// The entries that the two tables have alike, and then `more`.
template <class T>
std::vector<Entry> team_entries(std::initializer_list<Entry> more = {}) {
    std::vector<Entry> entries = {
        TENON_REQUIRED(T, query),
        TENON_REQUIRED(T, create),
        TENON_REQUIRED(T, destroy),
        TENON_REQUIRED(T, start),
        TENON_REQUIRED(T, test),
        TENON_OPTIONAL(T, cancel, [](void*) {}),
        TENON_OPTIONAL(T, wait, [](void*) -> tenon_status { return TENON_PENDING; }),
    };
    entries.insert(entries.end(), more);
    return entries;
}

/// Throws Declined.
template <class Table>
tenon_team_offer query_offer(Component& component, const tenon_team_shape& shape) {
    tenon_team_offer offer{.struct_size = sizeof offer};
    accept_or_decline(component.table().as<Table>().query(component.host().table(), &shape, &offer));
    return offer;
}

/// One rank's object of one component, with its children, each of which is a `Whole`: a Barrier or a Coll. `start`,
/// `test` and `wait` return true when the call is complete.
template <class Table, class Whole>
class TeamObject {
public:
    /// Throws Unusable.
    TeamObject(const Instance& post, const TeamBinding& binding)
        : component_(*post.component), table_(component_.table().as<Table>()), services_(post, binding) {
        for (std::size_t child = 0; child < children_.size(); ++child) {
            const std::optional<TeamBinding> its_seat = services_.seat_of_child(child);
            if (!its_seat) continue;
            children_[child] = std::make_unique<Child>(*post.children[child], *its_seat, component_.host().table());
            services_.adopt(child, children_[child]->table);
        }
        if (table_.create(component_.host().table(), services_.table(), &instance_) != TENON_OK)
            throw Unusable(component_.host().owner(), take_reason());
        if (Meter* meter = component_.meter()) {
            metered_ = std::make_unique<MeteredCalls<Table>>(*meter, table_, instance_, *services_.table());
            table_ = metered_->table();
            instance_ = metered_.get();
        }
    }
    TeamObject(const TeamObject&) = delete;
    TeamObject& operator=(const TeamObject&) = delete;
    ~TeamObject() { table_.destroy(instance_); }

    template <class Argument>
    bool start(Argument argument) {
        return is_complete(table_.start(instance_, argument), "start");
    }
    bool test() { return is_complete(table_.test(instance_), "test"); }
    bool wait() { return is_complete(table_.wait(instance_), "wait"); }

    [[nodiscard]] std::uint32_t round() const { return table_.round(instance_); }

    void cancel() noexcept {
        table_.cancel(instance_);
        for (const auto& child : children_) {
            if (child && child->is_pending) child->whole.cancel();
        }
    }

private:
    struct Child {
        Child(const Plan& plan, const TeamBinding& binding, const tenon_host* its_parent)
            : whole(plan, binding), parent(its_parent), table{this, binding.rank, binding.shape.ranks, start, test} {}

        template <class Step>
        static tenon_status take(const tenon_child* table, Step step) {
            auto& self = *static_cast<Child*>(table->context);
            return serve(self.parent, [&] {
                self.is_pending = !step(self.whole);
                return self.is_pending ? TENON_PENDING : TENON_OK;
            });
        }
        static tenon_status start(const tenon_child* table, const tenon_coll_call* call) {
            return take(table, [call](Whole& whole) { return whole.start(call); });
        }
        static tenon_status test(const tenon_child* table) {
            return take(table, [](Whole& whole) { return whole.test(); });
        }

        Whole whole;
        const tenon_host* parent;
        tenon_child table;
        bool is_pending = false;
    };

    bool is_complete(tenon_status status, const char* entry) const {
        return component_.ok_unless(TENON_PENDING, status, entry);
    }

    Component& component_;
    Table table_;
    void* instance_ = nullptr;
    TeamServices services_;
    std::array<std::unique_ptr<Child>, TENON_CHILD_COUNT> children_;
    std::unique_ptr<MeteredCalls<Table>> metered_;
};

}  // namespace tenon::framework
