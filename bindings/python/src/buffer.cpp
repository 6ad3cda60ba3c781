#include "buffer.hpp"

#include <algorithm>
#include <bit>
#include <string_view>
#include <utility>

namespace tenon::python {
namespace {

// From dlpack.h. Besides the CPU's own memory, it can use pinned host memory.
constexpr int dlpack_cpu = 1;
constexpr int dlpack_cuda_host = 3;
constexpr int dlpack_rocm_host = 11;

// Field names stand between colons.
bool has_objects(std::string_view format) {
    bool is_name = false;
    return std::ranges::any_of(format, [&](char letter) {
        is_name = is_name != (letter == ':');
        return letter == 'O' && !is_name;
    });
}

// Records, text, and numbers in the other byte order are opaque.
ElementType::Kind kind_of(std::string_view format) {
    constexpr std::string_view native_orders = std::endian::native == std::endian::little ? "@=^<" : "@=^>!";
    if (!format.empty() && native_orders.find(format.front()) != std::string_view::npos) format.remove_prefix(1);
    if (format.size() == 2 && format.front() == 'Z') return ElementType::complex;
    if (format.size() != 1) return ElementType::other;
    const auto is_among = [&](std::string_view codes) { return codes.find(format.front()) != std::string_view::npos; };
    if (is_among("fdg")) return ElementType::floating_point;
    if (is_among("bhilqn")) return ElementType::signed_integer;
    if (is_among("BHILQN")) return ElementType::unsigned_integer;
    if (is_among("e")) return ElementType::float16;
    return is_among("?") ? ElementType::boolean : ElementType::other;
}

ElementType::Kind kind_of(nb::dlpack::dtype type) {
    if (type.lanes != 1) return ElementType::other;
    switch (static_cast<nb::dlpack::dtype_code>(type.code)) {
        case nb::dlpack::dtype_code::Int: return ElementType::signed_integer;
        case nb::dlpack::dtype_code::UInt: return ElementType::unsigned_integer;
        case nb::dlpack::dtype_code::Float: return type.bits == 16 ? ElementType::float16 : ElementType::floating_point;
        case nb::dlpack::dtype_code::Bfloat: return ElementType::bfloat16;
        case nb::dlpack::dtype_code::Complex: return ElementType::complex;
        case nb::dlpack::dtype_code::Bool: return ElementType::boolean;
        default: return ElementType::other;
    }
}

std::size_t alignment_of(ElementType type) {
    if (type.kind == ElementType::other) return 1;
    return type.kind == ElementType::complex ? type.size / 2 : type.size;
}

[[noreturn]] void refuse_export(const char* role, const nb::python_error& error) {
    throw DtypeError(std::string(role) + " does not give access to its memory: " + nb::str(error.value()).c_str());
}

[[noreturn]] void refuse_read_only(const char* role) {
    throw UsageError(std::string(role) + " is read-only, and the call writes to it. Pass a writable array");
}

// An exporter from before DLPack 1.0 has no keyword for the version.
nb::object export_dlpack(nb::handle object) {
    try {
        return object.attr("__dlpack__")(nb::arg("max_version") = nb::make_tuple(1, 0));
    } catch (const nb::python_error& error) {
        if (!error.matches(PyExc_TypeError)) throw;
    }
    return object.attr("__dlpack__")();
}

}  // namespace

void Buffer::acquire(nb::handle object, Access access, const char* role) {
    if (PyObject_CheckBuffer(object.ptr()) != 0) [[likely]]
        return acquire_view(object, access, role);
    if (!nb::hasattr(object, "__dlpack__")) {
        throw DtypeError(std::string(role) + " must be an array or a buffer, and its type is " +
                         nb::inst_name(object).c_str() + ". The calls that end in _object take any Python object");
    }
    try {
        acquire_dlpack(object, access, role);
    } catch (const nb::python_error& error) {
        if (!error.matches(PyExc_Exception)) throw;
        refuse_export(role, error);
    }
}

void Buffer::release() noexcept {
    if (view_.obj != nullptr) PyBuffer_Release(&view_);
    dlpack_ = {};
    copy_ = std::vector<std::byte>();
}

void Buffer::acquire_view(nb::handle object, Access access, const char* role) {
    if (PyObject_GetBuffer(object.ptr(), &view_, PyBUF_RECORDS_RO) != 0) refuse_export(role, nb::python_error());
    if (access == Access::write && view_.readonly != 0) refuse_read_only(role);
    const std::string_view format = view_.format == nullptr ? "B" : view_.format;
    const ElementType::Kind kind = kind_of(format);
    if (kind == ElementType::other && has_objects(format)) {
        throw DtypeError(std::string(role) + " holds Python objects, whose addresses mean nothing to another rank. " +
                         "Use a call that ends in _object");
    }
    if (view_.itemsize <= 0 || !std::in_range<std::uint32_t>(view_.itemsize))
        throw DtypeError(std::string(role) + " has elements of " + std::to_string(view_.itemsize) + " bytes");
    adopt(view_, {static_cast<std::uint32_t>(view_.itemsize), kind}, access, role);
}

void Buffer::acquire_dlpack(nb::handle object, Access access, const char* role) {
    int device = 0;
    if (!nb::try_cast(nb::object(object.attr("__dlpack_device__")()[0]), device))
        throw DtypeError(std::string(role) +
                         " does not give access to its memory: its __dlpack_device__ names no device");
    if (device != dlpack_cpu && device != dlpack_cuda_host && device != dlpack_rocm_host) {
        throw UsageError(std::string(role) + " is in the memory of a GPU or another device, and Tenon moves only the " +
                         "CPU's memory. Copy it there first, as with tensor.cpu()");
    }
    // PyTorch exports such a view with the signs that it has in memory.
    if (nb::hasattr(object, "is_neg") && object.attr("is_neg")().is(nb::bool_(true)))
        throw DtypeError(std::string(role) + " is a negated view. Use tensor.resolve_neg()");
    const nb::object capsule = export_dlpack(object);
    if (access == Access::write && nb::isinstance<nb::capsule>(capsule)) {
        nb::ndarray<> writable;
        if (!nb::try_cast(capsule, writable, false)) refuse_read_only(role);
        dlpack_ = nb::ndarray<nb::ro>(writable);
    } else if (!nb::isinstance<nb::capsule>(capsule) || !nb::try_cast(capsule, dlpack_, false)) {
        throw DtypeError(std::string(role) + " has a __dlpack__ that gives no tensor");
    }
    if (dlpack_.dtype().bits % 8 != 0) throw DtypeError(std::string(role) + " has elements that are not whole bytes");
    const ElementType type{static_cast<std::uint32_t>(dlpack_.dtype().bits / 8 * dlpack_.dtype().lanes),
                           kind_of(dlpack_.dtype())};
    std::vector<Py_ssize_t> shape;
    std::vector<Py_ssize_t> strides;
    for (std::size_t axis = 0; axis < dlpack_.ndim(); ++axis) {
        shape.push_back(static_cast<Py_ssize_t>(dlpack_.shape(axis)));
        strides.push_back(dlpack_.stride(axis) * type.size);
    }
    Py_buffer view{};
    view.buf = const_cast<void*>(dlpack_.data());
    view.len = static_cast<Py_ssize_t>(dlpack_.size() * type.size);
    view.itemsize = type.size;
    view.ndim = static_cast<int>(shape.size());
    view.shape = shape.data();
    view.strides = strides.data();
    adopt(view, type, access, role);
}

void Buffer::adopt(Py_buffer& view, ElementType type, Access access, const char* role) {
    elements_ = {view.buf, static_cast<std::size_t>(view.len) / type.size, type};
    const bool is_contiguous = PyBuffer_IsContiguous(&view, 'C') != 0;
    if (is_contiguous && (view.len == 0 || reinterpret_cast<std::uintptr_t>(view.buf) % alignment_of(type) == 0))
        [[likely]]
        return;
    if (access == Access::write) {
        throw UsageError(std::string(role) + (is_contiguous ? " is not aligned" : " is not contiguous in C order") +
                         ", and the call writes to it. Pass a copy, such as array.copy() or tensor.contiguous()");
    }
    copy_.resize(static_cast<std::size_t>(view.len));
    if (PyBuffer_ToContiguous(copy_.data(), &view, view.len, 'C') != 0) throw nb::python_error();
    elements_.data = copy_.data();
}

std::string name_of(ElementType type) {
    const std::string bits = std::to_string(8 * std::size_t{type.size});
    switch (type.kind) {
        case ElementType::floating_point:
        case ElementType::float16: return "float" + bits;
        case ElementType::bfloat16: return "bfloat16";
        case ElementType::signed_integer: return "int" + bits;
        case ElementType::unsigned_integer: return "uint" + bits;
        case ElementType::complex: return "complex" + bits;
        case ElementType::boolean: return "bool";
        case ElementType::other: break;
    }
    return "opaque elements of " + std::to_string(type.size) + (type.size == 1 ? " byte" : " bytes");
}

}  // namespace tenon::python
