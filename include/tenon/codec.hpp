// How the arguments and results of remote procedures become bytes.
#pragma once

#include <tenon/error.hpp>

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <functional>
#include <initializer_list>
#include <map>
#include <new>
#include <optional>
#include <set>
#include <span>
#include <string>
#include <string_view>
#include <system_error>
#include <tuple>
#include <type_traits>
#include <unordered_map>
#include <unordered_set>
#include <utility>
#include <vector>

namespace tenon {

/// Serialises a T. Trivially copyable types are sent as their bytes. Strings are supported too, as are vectors, arrays,
/// pairs, tuples, optionals, maps and sets of supported types. For a type of your own, specialise Codec:
///
///     template <>
///     struct tenon::Codec<Person> {
///         static void write(tenon::Writer& out, const Person& person) { out.write(person.name, person.age); }
///         static Person read(tenon::Reader& in) { return {in.read<std::string>(), in.read<int>()}; }
///     };
///
/// Read inside braces, as above: they evaluate from left to right, which arguments in parentheses need not. The two
/// functions may throw, and must not block. A pointer or a view is refused, but one inside a struct cannot be detected.
template <class T>
struct Codec;

/// What a Codec appends to. It owns the bytes.
class Writer {
public:
    Writer() { bytes_.reserve(64); }

    /// Writes each value through its Codec, from left to right.
    template <class... Types>
    void write(const Types&... values) {
        (Codec<std::remove_cv_t<Types>>::write(*this, values), ...);
    }

    /// Appends raw bytes, without their count.
    void write_bytes(std::span<const std::byte> bytes) {
        // Leave room for a few more values, so that appending them does not copy a large value again.
        if (bytes.size() > bytes_.capacity() - bytes_.size())
            bytes_.reserve(std::max(2 * bytes_.size(), bytes_.size() + bytes.size()) + 64);
        bytes_.insert(bytes_.end(), bytes.begin(), bytes.end());
    }

    /// Valid until the next write.
    [[nodiscard]] std::span<const std::byte> bytes() const noexcept { return bytes_; }

private:
    std::vector<std::byte> bytes_;
};

/// What a Codec reads from, in the order of writing. It does not own the bytes.
class Reader {
public:
    explicit Reader(std::span<const std::byte> bytes) noexcept : rest_(bytes) {}

    /// The bytes do not record types, so T must be the one that was written.
    template <class T>
    [[nodiscard]] std::remove_cv_t<T> read() {
        return Codec<std::remove_cv_t<T>>::read(*this);
    }

    /// A view of `count` elements of that size, at any alignment. Throws UsageError if fewer are left.
    [[nodiscard]] std::span<const std::byte> read_bytes(std::size_t count, std::size_t size = 1) {
        if (size != 0 && count > rest_.size() / size) throw UsageError("a tenon::Codec reads more than it has written");
        return std::exchange(rest_, rest_.subspan(count * size)).first(count * size);
    }

    [[nodiscard]] std::size_t bytes_left() const noexcept { return rest_.size(); }

    /// Throws UsageError if any bytes are left.
    void require_end() const {
        if (!rest_.empty()) throw UsageError("a tenon::Codec reads less than it has written");
    }

private:
    std::span<const std::byte> rest_;
};

namespace detail {

template <class T>
inline constexpr bool is_reference_like = std::is_pointer_v<T> || std::is_member_function_pointer_v<T> ||
                                          std::is_same_v<T, std::error_code> || std::is_same_v<T, std::error_condition>;
template <class T>
inline constexpr bool is_reference_like<std::initializer_list<T>> = true;
template <class T, std::size_t extent>
inline constexpr bool is_reference_like<std::span<T, extent>> = true;
template <class Letter, class Traits>
inline constexpr bool is_reference_like<std::basic_string_view<Letter, Traits>> = true;
template <class T>
inline constexpr bool is_reference_like<std::reference_wrapper<T>> = true;

template <class T>
struct BitwiseCodec {
    static_assert(std::is_trivially_copyable_v<T> && !std::is_array_v<T>,
                  "this type needs a specialisation of tenon::Codec");
    static_assert(!is_reference_like<T>,
                  "a pointer or a view means nothing on another rank: pass a string or a vector");

    using IsBitwise = void;

    static void write(Writer& out, const T& value) { out.write_bytes(std::as_bytes(std::span(&value, 1))); }
    static T read(Reader& in) {
        static_assert(sizeof(T) <= 256 * std::size_t{1024},
                      "a value is passed on the stack: above 256 KiB, use a vector");
        alignas(T) std::array<std::byte, sizeof(T)> bytes;
        std::memcpy(bytes.data(), in.read_bytes(sizeof(T)).data(), sizeof(T));
        return *std::launder(reinterpret_cast<T*>(bytes.data()));
    }
};

template <class T>
inline constexpr bool is_bitwise = requires { typename Codec<T>::IsBitwise; };

/// Writes a container as its count, followed by its elements.
template <class Container, class Element = typename Container::value_type>
struct ContainerCodec {
    static constexpr bool is_one_block = requires(Container& values) {
        values.data();
        requires is_bitwise<Element> && std::is_default_constructible_v<Element>;
    };

    static void write(Writer& out, const Container& values) {
        out.write(std::uint64_t{values.size()});
        if constexpr (is_one_block) {
            out.write_bytes(std::as_bytes(std::span(values)));
        } else {
            for (const typename Container::value_type& value : values) out.write(value);
        }
    }

    static Container read(Reader& in) {
        const auto count = in.read<std::uint64_t>();
        Container values;
        if constexpr (is_one_block) {
            const std::span<const std::byte> bytes = in.read_bytes(count, sizeof(Element));
            values.resize(count);
            if (count != 0) std::memcpy(static_cast<void*>(values.data()), bytes.data(), bytes.size());
        } else if constexpr (requires { typename Container::key_type; }) {
            for (std::uint64_t i = 0; i < count; ++i) values.emplace_hint(values.end(), in.read<Element>());
        } else {
            values.reserve(std::min<std::size_t>(count, in.bytes_left()));
            for (std::uint64_t i = 0; i < count; ++i) values.push_back(in.read<Element>());
        }
        return values;
    }
};

template <class Tuple, class... Elements>
struct TupleCodec {
    static void write(Writer& out, const Tuple& values) {
        std::apply([&](const auto&... value) { out.write(value...); }, values);
    }
    static Tuple read([[maybe_unused]] Reader& in) { return Tuple{in.read<Elements>()...}; }
};

template <class T, std::size_t count>
struct ArrayCodec {
    static void write(Writer& out, const std::array<T, count>& values) {
        for (const T& value : values) out.write(value);
    }
    static std::array<T, count> read(Reader& in) {
        std::array<T, count> values;
        for (T& value : values) value = in.read<T>();
        return values;
    }
};

}  // namespace detail

template <class T>
struct Codec : detail::BitwiseCodec<T> {};

template <class... Parameters>
struct Codec<std::basic_string<Parameters...>> : detail::ContainerCodec<std::basic_string<Parameters...>> {};
template <class... Parameters>
struct Codec<std::vector<Parameters...>> : detail::ContainerCodec<std::vector<Parameters...>> {};
template <class... Parameters>
struct Codec<std::set<Parameters...>> : detail::ContainerCodec<std::set<Parameters...>> {};
template <class... Parameters>
struct Codec<std::unordered_set<Parameters...>> : detail::ContainerCodec<std::unordered_set<Parameters...>> {};
template <class Key, class T, class... More>
struct Codec<std::map<Key, T, More...>> : detail::ContainerCodec<std::map<Key, T, More...>, std::pair<Key, T>> {};
template <class Key, class T, class... More>
struct Codec<std::unordered_map<Key, T, More...>>
    : detail::ContainerCodec<std::unordered_map<Key, T, More...>, std::pair<Key, T>> {};

template <class First, class Second>
struct Codec<std::pair<First, Second>> : detail::TupleCodec<std::pair<First, Second>, First, Second> {};
template <class... Elements>
struct Codec<std::tuple<Elements...>> : detail::TupleCodec<std::tuple<Elements...>, Elements...> {};
template <class T, std::size_t count>
struct Codec<std::array<T, count>>
    : std::conditional_t<detail::is_bitwise<T>, detail::BitwiseCodec<std::array<T, count>>,
                         detail::ArrayCodec<T, count>> {};

template <class T>
struct Codec<std::optional<T>> {
    static void write(Writer& out, const std::optional<T>& value) {
        out.write(value.has_value());
        if (value) out.write(*value);
    }
    static std::optional<T> read(Reader& in) {
        return in.read<std::uint8_t>() != 0 ? std::optional<T>(std::in_place, in.read<T>()) : std::nullopt;
    }
};

}  // namespace tenon
