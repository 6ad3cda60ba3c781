// An object of a component, with the wrappers and validators on top of it.
//
//     host -> validator -> wrapper -> validator -> component
//
// Each of these is a layer, which has a table and an object. A call goes to the topmost layer that has the entry. A
// component with nothing on top is called directly, and pays nothing for this.
#pragma once

#include "framework/component.hpp"

#include <algorithm>
#include <memory>
#include <type_traits>
#include <utility>
#include <vector>

namespace tenon::framework {

/// A table, and the object that its entries take.
template <class Table>
struct Bound {
    template <class Function, class... Arguments>
    auto call(Function Table::* entry, Arguments... arguments) const {
        return (table.*entry)(object, arguments...);
    }

    Table table;
    void* object;
};

template <class Table>
struct Layer {
    const Component* answerable;  ///< for the statuses of `own`; null for a validator, which only passes them on
    Bound<Table> own;             ///< an entry that it lacks is null
    Bound<Table> below;
    tenon_next next;  ///< `below`, as a wrapper sees it
    std::shared_ptr<void> validator = nullptr;
};

/// The function that stands in a layer's table for one entry. It is null for an entry that takes no object.
template <auto entry, std::size_t offset>
inline constexpr std::nullptr_t relay = nullptr;

template <class Table, class Result, class... Arguments, Result (*Table::*entry)(void*, Arguments...),
          std::size_t offset>
inline constexpr Result (*relay<entry, offset>)(void*, Arguments...) =
    [](void* object, Arguments... arguments) -> Result {
    const auto& layer = *static_cast<const Layer<Table>*>(object);
    if (layer.own.table.*entry == nullptr) return layer.below.call(entry, arguments...);
    if constexpr (std::is_same_v<Result, tenon_status>) {
        const tenon_status status = layer.own.call(entry, arguments...);
        return status == TENON_OK || layer.answerable == nullptr ? status : layer.answerable->vet(status, offset);
    } else {
        return layer.own.call(entry, arguments...);
    }
};

/// A member function as an entry of a table, for a validator.
template <auto function>
inline constexpr std::nullptr_t member = nullptr;

template <class Object, class Result, class... Arguments, Result (Object::*function)(Arguments...)>
inline constexpr Result (*member<function>)(void*, Arguments...) = [](void* object, Arguments... arguments) -> Result {
    return (static_cast<Object*>(object)->*function)(arguments...);
};

/// Owns the layers, and destroys their objects from the top down. `destroy` is the table's entry for that.
template <class Table, void (*Table::*destroy)(void*)>
class Stack {
public:
    /// `create` takes the component's table, its host and the place for the object, and returns a status. Throws
    /// Declined unless that is TENON_OK.
    template <class Create>
    Stack(Component& component, const Create& create)
        : top_{component.table().as<Table>(), nullptr}, component_(component) {
        accept_or_decline(create(top_.table, component.host().table(), &top_.object));
    }
    Stack(const Stack&) = delete;
    Stack& operator=(const Stack&) = delete;
    ~Stack() {
        while (!layers_.empty()) pop();
        top_.call(destroy);
    }

    template <class Function, class... Arguments>
    auto call(Function Table::* entry, Arguments... arguments) const {
        return top_.call(entry, arguments...);
    }
    [[nodiscard]] const Bound<Table>& top() const { return top_; }

    /// Puts a wrapper on top. `create` is as in the constructor.
    template <class Create>
    void wrap(Component& wrapper, const Create& create) {
        std::unique_ptr<Layer<Table>> layer = make_layer(&wrapper, wrapper.table().as_given<Table>());
        const Host::NextScope scope(layer->next);
        accept_or_decline(create(layer->own.table, wrapper.host().table(), &layer->own.object));
        push(std::move(layer));
    }

    /// Destroys the topmost wrapper, with its validator.
    void unwrap() {
        while (layers_.back()->answerable == nullptr) pop();
        pop();
    }

    /// Puts a validator on top. Its constructor takes what lies below it and then `arguments`, and its static `table`
    /// gives the entries that it has.
    template <class Validator, class... Arguments>
    void validate(Arguments&&... arguments) {
        std::unique_ptr<Layer<Table>> layer = make_layer(nullptr, Validator::table());
        layer->validator = std::make_shared<Validator>(layer->below, std::forward<Arguments>(arguments)...);
        layer->own.object = layer->validator.get();
        push(std::move(layer));
    }

    /// Makes sure that the statuses of the component at the bottom are vetted, before any other layer sees them.
    void vet_statuses() {
        if (!layers_.empty()) return;
        auto bottom = std::make_unique<Layer<Table>>(Layer<Table>{&component_, top_, top_, {}});
        bottom->own.table.*destroy = nullptr;
        push(std::move(bottom));
    }

private:
    std::unique_ptr<Layer<Table>> make_layer(const Component* answerable, const Table& table) {
        vet_statuses();
        auto layer = std::make_unique<Layer<Table>>(Layer<Table>{answerable, {table, nullptr}, top_, {}});
        const auto wrapper =
            std::ranges::find_if(layers_.rbegin(), layers_.rend(), [](auto& one) { return one->answerable; });
        layer->next = {sizeof(tenon_next), (*wrapper)->answerable->name().c_str(), &layer->below.table.header,
                       top_.object};
        return layer;
    }

    void push(std::unique_ptr<Layer<Table>> layer) {
        top_ = {component_.framework().template relays<Table>(), layer.get()};
        layers_.push_back(std::move(layer));
    }

    void pop() {
        const Layer<Table>& layer = *layers_.back();
        if (layer.own.table.*destroy != nullptr) layer.own.call(destroy);
        top_ = layer.below;
        layers_.pop_back();
    }

    Bound<Table> top_;
    const Component& component_;
    std::vector<std::unique_ptr<Layer<Table>>> layers_;  // from the bottom up
};

}  // namespace tenon::framework

/// These describe an entry of a framework's table.
#define TENON_ENTRY(TABLE, ENTRY, ...)                                                                         \
    Entry {                                                                                                    \
        .name = #ENTRY, .offset = offsetof(TABLE, ENTRY),                                                      \
        .relay = erase_type<decltype(TABLE::ENTRY)>(relay<&TABLE::ENTRY, offsetof(TABLE, ENTRY)>), __VA_ARGS__ \
    }
#define TENON_REQUIRED(TABLE, ENTRY) TENON_ENTRY(TABLE, ENTRY)
#define TENON_OPTIONAL(TABLE, ENTRY, FALLBACK, ...) \
    TENON_ENTRY(TABLE, ENTRY,                       \
                .fallback = erase_type<decltype(TABLE::ENTRY)>(FALLBACK) __VA_OPT__(, .comes_with = __VA_ARGS__))
