// What the host's sides of the barrier and coll frameworks share.
#pragma once

#include "framework/stack.hpp"
#include "framework/team/observed_calls.hpp"
#include "framework/team/offer.hpp"
#include "framework/team/team_services.hpp"
#include "framework/validation/team_validator.hpp"

#include <array>
#include <memory>
#include <optional>
#include <utility>
#include <vector>

namespace tenon::framework {

/// A component has failed to create its object on this rank.
class Unusable : public Declined {
public:
    Unusable(std::string its_owner, const std::string& reason) : Declined(reason), owner(std::move(its_owner)) {}

    std::string owner;  ///< FRAMEWORK_NAME
};

/// The entries that the barrier and coll tables have in common, followed by `more`.
template <class T>
std::vector<Entry> team_entries(std::initializer_list<Entry> more = {}) {
    std::vector<Entry> entries = {
        TENON_REQUIRED(T, query),
        TENON_REQUIRED(T, create),
        TENON_REQUIRED(T, destroy),
        TENON_REQUIRED(T, start).may_return({TENON_PENDING}),
        TENON_REQUIRED(T, test).may_return({TENON_PENDING}),
        TENON_OPTIONAL(T, cancel, [](void*) {}),
        TENON_OPTIONAL(T, wait, [](void*) -> tenon_status { return TENON_PENDING; }).may_return({TENON_PENDING}),
    };
    entries.insert(entries.end(), more);
    return entries;
}

/// One rank's object of one barrier or coll component. A composite or a wrapper also owns its children, each of which
/// is a `ChildObject`: a Barrier or a Coll. `start`, `test` and `wait` return true when the call is complete.
template <class Table, class ChildObject>
class TeamObject {
public:
    /// Throws Unusable if the component, or a child's, cannot create its object.
    TeamObject(const Instance& instance, const TeamBinding& binding)
        : component_(*instance.component), services_(instance, binding) {
        for (std::size_t child = 0; child < children_.size(); ++child) {
            const std::optional<TeamBinding> child_binding = services_.binding_of_child(child);
            if (!child_binding) continue;
            children_[child] =
                std::make_unique<Child>(*instance.children[child], *child_binding, component_.host().table());
            services_.adopt(child, children_[child]->table);
        }
        create(instance);
        if (!instance.groups) next_ = children_[TENON_CHILD_FLAT].get();
        waits_in_next_ = next_ != nullptr && !component_.table().has("wait");
        if (Meter* meter = component_.meter()) wrap(metered_, MeteringObserver(*meter, *services_.table()));
        if (binding.recorders == nullptr) return;
        constexpr bool is_barrier = requires { table_.round; };
        const auto taker = is_barrier ? RecorderPool::Taker::barrier : RecorderPool::Taker::coll;
        if (RecorderPool::Loan recorder = binding.recorders->borrow(taker, component_.name()))
            wrap(recorded_, RecordingObserver(std::move(recorder), *services_.table(), *binding.is_next_asynchronous));
    }
    TeamObject(const TeamObject&) = delete;
    TeamObject& operator=(const TeamObject&) = delete;
    ~TeamObject() = default;

    template <class Argument>
    bool start(Argument argument) {
        return is_complete(table_.start(instance_, argument), "start");
    }
    bool test() { return is_complete(table_.test(instance_), "test"); }
    bool wait() {
        if (waits_in_next_) [[unlikely]]
            return wait_in_next();
        return is_complete(table_.wait(instance_), "wait");
    }

    [[nodiscard]] std::uint32_t round() const {
        const std::uint32_t own = table_.round(instance_);
        return own == 0 && next_ != nullptr && next_->is_pending ? next_->object.round() : own;
    }

    /// The component's identity, and those of the children in which its call is pending.
    [[nodiscard]] std::string describe_at_work() const {
        std::string text = component_.identity();
        for (const auto& child : children_) {
            if (child && child->is_pending) text += ", or beneath it " + child->object.describe_at_work();
        }
        return text;
    }

    void cancel() noexcept {
        table_.cancel(instance_);
        for (const auto& child : children_) {
            if (child && child->is_pending) child->object.cancel();
        }
    }

private:
    /// A composite's child, and the tenon_child table through which the composite calls it.
    struct Child {
        Child(const Plan& plan, const TeamBinding& binding, const tenon_host* its_parent)
            : object(plan, binding), parent(its_parent), table{this, binding.rank, binding.shape.ranks, start, test} {}

        template <class Step>
        static tenon_status advance(const tenon_child* table, Step step) {
            auto& self = *static_cast<Child*>(table->context);
            return serve(self.parent, [&] {
                self.is_pending = !step(self.object);
                return self.is_pending ? TENON_PENDING : TENON_OK;
            });
        }
        static tenon_status start(const tenon_child* table, const tenon_coll_call* call) {
            return advance(table, [call](ChildObject& object) { return object.start(call); });
        }
        static tenon_status test(const tenon_child* table) {
            if (!static_cast<Child*>(table->context)->is_pending) return TENON_OK;
            return advance(table, [](ChildObject& object) { return object.test(); });
        }

        ChildObject object;
        const tenon_host* parent;
        tenon_child table;
        bool is_pending = false;
    };

    void create(const Instance& instance) {
        if (component_.host().validates()) validator_ = std::make_unique<TeamValidator>(instance, *services_.table());
        try {
            stack_.emplace(component_, [this](const Table& table, const tenon_host* host, void** object) {
                return table.create(host, validator_ ? validator_->services() : services_.table(), object);
            });
        } catch (const Declined& declined) {
            throw Unusable(component_.host().owner(), declined.what());
        }
        if (validator_) stack_->template validate<ValidatedCalls<Table>>(*validator_);
        table_ = stack_->top().table;
        instance_ = stack_->top().object;
    }

    // A wrapper with no `wait` of its own does not cost the wrapped component its fast path.
    [[gnu::noinline]] bool wait_in_next() {
        if (next_->is_pending) next_->is_pending = !next_->object.wait();
        return test();
    }

    template <class Observer>
    void wrap(std::unique_ptr<ObservedCalls<Table, Observer>>& wrapper, Observer observer) {
        wrapper = std::make_unique<ObservedCalls<Table, Observer>>(std::move(observer), table_, instance_);
        table_ = wrapper->table();
        instance_ = wrapper.get();
    }

    bool is_complete(tenon_status status, const char* entry) const {
        return component_.ok_unless(TENON_PENDING, status, entry);
    }

    Component& component_;
    Table table_{};
    void* instance_ = nullptr;
    bool waits_in_next_ = false;
    Child* next_ = nullptr;  // what a wrapper wraps
    TeamServices services_;
    std::array<std::unique_ptr<Child>, TENON_CHILD_COUNT> children_;
    std::unique_ptr<TeamValidator> validator_;
    std::optional<Stack<Table, &Table::destroy>> stack_;
    std::unique_ptr<ObservedCalls<Table, MeteringObserver>> metered_;
    std::unique_ptr<ObservedCalls<Table, RecordingObserver>> recorded_;
};

}  // namespace tenon::framework
