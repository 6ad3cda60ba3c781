// Converts the bytes of a mailbox's messages to their type, and calls the mailbox's handler.
#pragma once

#include <tenon/detail/lane.hpp>
#include <tenon/error.hpp>
#include <tenon/export.hpp>

#include <array>
#include <cstddef>
#include <cstring>
#include <exception>
#include <memory>
#include <new>
#include <span>
#include <string>
#include <string_view>
#include <type_traits>
#include <utility>
#include <vector>

namespace tenon::detail {

template <class T>
inline constexpr bool is_sequence = false;
template <class Element, class Allocator>
inline constexpr bool is_sequence<std::vector<Element, Allocator>> =
    std::is_trivially_copyable_v<Element> && !std::is_same_v<Element, bool>;
template <class Letter, class Traits, class Allocator>
inline constexpr bool is_sequence<std::basic_string<Letter, Traits, Allocator>> = true;

/// A view's elements are sent, and the handler gets a view of its own copy of them.
template <class T>
inline constexpr bool is_view = false;
template <class Element, std::size_t extent>
inline constexpr bool is_view<std::span<Element, extent>> = true;
template <class Letter, class Traits>
inline constexpr bool is_view<std::basic_string_view<Letter, Traits>> = true;

/// Such a message is sent through its Codec.
template <class T>
inline constexpr bool is_encoded = !is_sequence<T> && !std::is_trivially_copyable_v<T>;

template <class T>
concept Message = !std::is_array_v<T> && (!is_view<T> || is_sequence<std::vector<typename T::value_type>>);

/// Moves the message into the handler, if that takes it so.
template <class Handler, class T>
void call_handler(Handler& handler, int from, T& message) {
    if constexpr (std::is_invocable_v<Handler&, int, T&&>) {
        handler(from, std::move(message));
    } else {
        handler(from, message);
    }
}

class TENON_API MessageSink {
public:
    /// A large message, whose bytes are received directly into the object that the handler will see.
    class Incoming {
    public:
        virtual ~Incoming() = default;
        virtual std::span<std::byte> bytes() = 0;
        virtual void handle(int from) = 0;
    };

    virtual ~MessageSink() = default;

    virtual void handle_one(int from, std::span<const std::byte> message) = 0;
    virtual void handle_batch(int from, std::span<const std::byte> batch) = 0;
    virtual std::unique_ptr<Incoming> expect(std::size_t size) = 0;

    /// The first exception that the handler has thrown since the last call.
    std::exception_ptr take_error() noexcept { return std::exchange(error_, nullptr); }
    [[nodiscard]] bool has_error() const noexcept { return static_cast<bool>(error_); }

protected:
    /// Calls the handler and keeps its first exception, so that the remaining messages are still handled.
    template <class Handler, class T>
    void call(Handler& handler, int from, T& message) noexcept {
        try {
            call_handler(handler, from, message);
        } catch (...) {
            if (!error_) error_ = std::current_exception();
        }
    }

    static void require(bool well_formed) {
        if (!well_formed) throw Error("a message does not have the size of its mailbox's type");
    }

private:
    std::exception_ptr error_;
};

template <class T, class Handler>
class ValueSink final : public MessageSink {
public:
    explicit ValueSink(Handler handler) : handler_(std::move(handler)) {}

    void handle_one(int from, std::span<const std::byte> message) override { handle_batch(from, message); }

    void handle_batch(int from, std::span<const std::byte> batch) override {
        require(batch.size() % sizeof(T) == 0);
        for (std::size_t offset = 0; offset < batch.size(); offset += sizeof(T)) {
            Storage storage;
            std::memcpy(storage.bytes.data(), batch.data() + offset, sizeof(T));
            call(handler_, from, storage.value());
        }
    }

    std::unique_ptr<Incoming> expect(std::size_t size) override {
        require(size == sizeof(T));
        return std::make_unique<Large>(*this);
    }

private:
    struct Storage {
        T& value() { return *std::launder(reinterpret_cast<T*>(bytes.data())); }
        alignas(T) std::array<std::byte, sizeof(T)> bytes;
    };

    class Large final : public Incoming {
    public:
        explicit Large(ValueSink& sink) : sink_(sink) {}
        std::span<std::byte> bytes() override { return storage_.bytes; }
        void handle(int from) override { sink_.call(sink_.handler_, from, storage_.value()); }

    private:
        ValueSink& sink_;
        Storage storage_{};
    };

    Handler handler_;
};

template <class T, class Handler>
class SequenceSink final : public MessageSink {
public:
    explicit SequenceSink(Handler handler) : handler_(std::move(handler)) {}

    void handle_one(int from, std::span<const std::byte> message) override {
        scratch_.resize(count_of(message.size()));
        if (!message.empty()) std::memcpy(static_cast<void*>(scratch_.data()), message.data(), message.size());
        call(handler_, from, scratch_);
    }

    void handle_batch(int from, std::span<const std::byte> batch) override {
        while (!batch.empty()) {
            Lane::Length length = 0;
            require(batch.size() >= sizeof length);
            std::memcpy(&length, batch.data(), sizeof length);
            require(batch.size() - sizeof length >= length);
            handle_one(from, batch.subspan(sizeof length, length));
            batch = batch.subspan(sizeof length + length);
        }
    }

    std::unique_ptr<Incoming> expect(std::size_t size) override {
        return std::make_unique<Large>(*this, count_of(size));
    }

private:
    static std::size_t count_of(std::size_t bytes) {
        require(bytes % sizeof(typename T::value_type) == 0);
        return bytes / sizeof(typename T::value_type);
    }

    class Large final : public Incoming {
    public:
        Large(SequenceSink& sink, std::size_t count) : sink_(sink) { message_.resize(count); }
        std::span<std::byte> bytes() override { return std::as_writable_bytes(std::span(message_)); }
        void handle(int from) override { sink_.call(sink_.handler_, from, message_); }

    private:
        SequenceSink& sink_;
        T message_;
    };

    Handler handler_;
    T scratch_;
};

}  // namespace tenon::detail
