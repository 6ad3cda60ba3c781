// The native half of tenon.Symmetric.
#include "call.hpp"

#include <nanobind/stl/optional.h>
#include <nanobind/stl/unique_ptr.h>

#include <cstring>

namespace tenon::python {
namespace {

class Array {
public:
    Array(TeamHandle team, detail::Region region, ElementType type)
        : team_(std::move(team)), region_(std::move(region)), type_(type) {}

    /// Collective. `sample` has the type of the elements.
    static std::unique_ptr<Array> allocate(const TeamHandle& team, std::size_t count, nb::handle sample) {
        Buffer buffer;
        buffer.acquire(sample, Buffer::Access::read, "an array of that dtype");
        const ElementType type = buffer.elements().type;
        detail::Region region;
        run_released(*team.session, [&] { region = Binding::allocate(team.team, count, type); });
        return std::make_unique<Array>(team, std::move(region), type);
    }

    [[nodiscard]] std::span<std::byte> local() const { return {region_.local(), region_.count() * type_.size}; }

    void put(int rank, std::size_t index, nb::handle data) const { put_then(rank, index, data, nullptr); }

    void put_signal(int rank, std::size_t index, nb::handle data, const Array& signals, std::size_t signal_index,
                    std::uint32_t operation, std::uint64_t operand) const {
        region_.check_signals(signals.region_);
        const detail::Region::Signal signal{signals.region_,
                                            signals.offset_of(rank, signal_index, 1),
                                            {operation, signals.type_.size, operand, 0, nullptr}};
        put_then(rank, index, data, &signal);
    }

    void get(int rank, std::size_t index, nb::handle out) const {
        Buffer buffer;
        const Elements& elements = checked(buffer, out, Buffer::Access::write, "out");
        const std::size_t offset = offset_of(rank, index, elements.count);
        if (elements.count != 0) run_released(*team_.session, [&] { region_.get(rank, offset, elements.bytes()); });
    }

    /// Returns the bits that the element had, if `fetches`.
    [[nodiscard]] std::uint64_t atomic(int rank, std::size_t index, std::uint32_t operation, std::uint64_t operand,
                                       std::uint64_t expected, bool fetches) const {
        const std::size_t offset = offset_of(rank, index, 1);
        if (operation == TENON_ATOMIC_ADD && type_.kind == ElementType::floating_point)
            operation = detail::atomic_float_add;
        std::uint64_t previous = 0;
        run_released(*team_.session, [&] {
            region_.atomic(rank, offset, {operation, type_.size, operand, expected, fetches ? &previous : nullptr});
        });
        return type_.size == 4 ? static_cast<std::uint32_t>(previous) : previous;
    }

    /// Waits until this rank's element has other bits than `seen`, if given. Returns its bits, or nothing at the limit.
    [[nodiscard]] std::optional<std::uint64_t> await_change(std::size_t index, std::optional<std::uint64_t> seen,
                                                            std::optional<double> seconds) const {
        std::byte* const word = region_.local() + offset_of(team_.team.rank(), index, 1);
        std::uint64_t bits = 0;
        auto has_changed = [&] {
            bits = type_.size == 4 ? std::atomic_ref(*reinterpret_cast<std::uint32_t*>(word)).load()
                                   : std::atomic_ref(*reinterpret_cast<std::uint64_t*>(word)).load();
            return bits != seen;
        };
        CallScope scope(*team_.session);
        limit_wait(scope, seconds);
        try {
            run_released(scope, [&] { region_.wait_until(index, has_changed); });
        } catch (const TimedOut&) {
            return std::nullopt;
        }
        return bits;
    }

private:
    const Elements& checked(Buffer& buffer, nb::handle object, Buffer::Access access, const char* role) const {
        buffer.acquire(object, access, role);
        if (is_same_type(buffer.elements().type, type_)) return buffer.elements();
        throw DtypeError(std::string(role) + " has " + name_of(buffer.elements().type) +
                         ", and the symmetric array has " + name_of(type_));
    }

    [[nodiscard]] std::size_t offset_of(int rank, std::size_t index, std::size_t count) const {
        (void)region_.mapped<std::byte>(rank, index, count);  // it checks the rank and the range
        return index * type_.size;
    }

    void put_then(int rank, std::size_t index, nb::handle data, const detail::Region::Signal* signal) const {
        Buffer buffer;
        const Elements& elements = checked(buffer, data, Buffer::Access::read, "data");
        const std::size_t offset = offset_of(rank, index, elements.count);
        run_released(*team_.session, [&] { region_.put(rank, offset, elements.bytes(), signal, {}); });
    }

    TeamHandle team_;
    detail::Region region_;
    ElementType type_;
};

}  // namespace

void bind_symmetric(nb::module_& module) {
    const auto any = nb::arg().none();
    nb::class_<Array>(module, "Array")
        .def_static("allocate", &Array::allocate)
        .def(
            "bytes",
            [](const Array& array) {
                return nb::ndarray<nb::numpy, std::uint8_t>(array.local().data(), {array.local().size()});
            },
            nb::rv_policy::reference_internal)
        .def("put", &Array::put, any, any, any)
        .def("put_signal", &Array::put_signal)
        .def("get", &Array::get, any, any, any)
        .def("atomic", &Array::atomic)
        .def("await_change", &Array::await_change, any, any, any);
    module.attr("ADD") = int{TENON_ATOMIC_ADD};
    module.attr("BIT_AND") = int{TENON_ATOMIC_BIT_AND};
    module.attr("BIT_OR") = int{TENON_ATOMIC_BIT_OR};
    module.attr("BIT_XOR") = int{TENON_ATOMIC_BIT_XOR};
    module.attr("EXCHANGE") = int{TENON_ATOMIC_EXCHANGE};
    module.attr("COMPARE_EXCHANGE") = int{TENON_ATOMIC_COMPARE_EXCHANGE};
}

}  // namespace tenon::python
