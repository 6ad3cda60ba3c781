#pragma once

#include <nanobind/nanobind.h>
#include <nanobind/ndarray.h>

#include "requests.hpp"

#include <tenon/error.hpp>

#include <cstdint>
#include <string>
#include <vector>

namespace tenon::python {

namespace nb = nanobind;

/// An argument is no array, or its elements do not suit the call.
class DtypeError : public UsageError {
public:
    using UsageError::UsageError;
};

/// The memory of an object that has the buffer protocol or DLPack. It keeps that memory alive and in place. Use it, and
/// destroy it, only with the GIL.
class Buffer {
public:
    enum class Access : std::uint8_t { read, write };

    Buffer() = default;
    Buffer(const Buffer&) = delete;
    Buffer& operator=(const Buffer&) = delete;
    ~Buffer() { release(); }

    /// `role` names the argument in errors. Elements that are only read are copied if they are not in C order, or not
    /// aligned.
    void acquire(nb::handle object, Access access, const char* role);
    void release() noexcept;

    [[nodiscard]] const Elements& elements() const { return elements_; }

private:
    void acquire_view(nb::handle object, Access access, const char* role);
    void acquire_dlpack(nb::handle object, Access access, const char* role);
    void adopt(Py_buffer& view, ElementType type, Access access, const char* role);

    Py_buffer view_{};
    nb::ndarray<nb::ro> dlpack_;
    std::vector<std::byte> copy_;
    Elements elements_;
};

/// NumPy's name for it, such as "float32".
std::string name_of(ElementType type);

}  // namespace tenon::python
