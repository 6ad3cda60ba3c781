#pragma once

#include "components/transport/tcp/frame.hpp"
#include "components/transport/tcp/posted_receives.hpp"
#include "components/transport/tcp/region_table.hpp"

#include <sys/uio.h>

#include <algorithm>
#include <array>
#include <chrono>
#include <cstring>
#include <memory>
#include <span>
#include <utility>

namespace tenon::tcp {

/// Parses the frames that arrive on one connection, and does no I/O itself. Headers and messages are read into a
/// buffer, and data straight into its target, except for what one read of a header has taken with it. Every length and
/// offset is checked: `next` and `read` throw ProtocolError for a wrong one.
class FrameReader {
public:
    /// What all readers of one thread share.
    struct Shared {
        RegionTable& regions;
        std::size_t largest_message;
        Buffer spare = nullptr;  ///< a reader has a buffer only while that holds bytes, so an idle one takes no memory
    };

    /// Handles the frames that concern the connection's other direction.
    class Requests {
    public:
        virtual void on_get(std::shared_ptr<Region> region, std::span<std::byte> part, std::uint64_t id) = 0;
        virtual void on_flush() = 0;
        virtual void on_flushed() = 0;

    protected:
        ~Requests() = default;
    };

    /// Handles the frames that have been read, up to the next message. Returns false if there is none. Otherwise it
    /// fills in all but the source, and the message's bytes are valid until the next call of `next` or `read`.
    bool next(Shared& shared, PostedReceives& receives, Requests& requests, tenon_message& message) {
        if (!has_bytes()) return release_buffer(shared);
        if (data_.length == 0 && bytes().size() >= FrameHeader::short_size) [[likely]] {
            FrameHeader header;
            std::memcpy(static_cast<void*>(&header), bytes().data(), FrameHeader::short_size);
            if (header.type == FrameHeader::Type::message && is_whole(shared, header)) [[likely]]
                return take_message(header, message);
        }
        return parse(shared, receives, requests, message) || release_buffer(shared);
    }

    /// Call it after `next` has returned false, and unless `is_holding_back`. It calls `source` once with a span of
    /// iovecs to fill, and returns what that returns: the number of bytes.
    template <class Source>
    std::size_t read(Shared& shared, PostedReceives& receives, Source source) {
        if (!buffer_) buffer_ = shared.spare ? std::move(shared.spare) : make_buffer(capacity(shared));
        if (has_bytes() && begin_ != 0) std::memmove(buffer_.get(), bytes().data(), bytes().size());
        end_ -= std::exchange(begin_, 0);
        const auto read_ahead = [&] {
            iovec room{buffer_.get() + end_, std::max(awaited_size_, end_) - end_ + usual_read_ahead};
            const std::size_t count = source(std::span(&room, 1));
            end_ += count;
            return count;
        };
        if (data_.length == 0) [[likely]]
            return read_ahead();
        const std::size_t count = read_data(receives, source);
        return is_dropping_ ? read_ahead() : count;
    }

    [[nodiscard]] bool has_bytes() const { return begin_ != end_; }

    /// Whether the stream is in the middle of a frame's data.
    [[nodiscard]] bool is_in_data() const { return data_.length != 0; }

    /// Whether announced data is being left in the socket, in the hope that its receive is posted soon.
    [[nodiscard]] bool is_holding_back() const { return is_holding_back_; }

private:
    using Clock = std::chrono::steady_clock;

    static constexpr std::size_t usual_read_ahead = eager_size + 256;  // with room for the host's headers

    // More data is likely to follow, and what is read ahead of that has to be copied.
    static constexpr std::size_t read_ahead_after_data = 256;

    /// The rest of the data of the current frame.
    struct Data {
        std::shared_ptr<Region> region = nullptr;  // null unless it is a put's
        std::uint64_t id = 0;
        std::uint64_t offset = 0;
        std::size_t length = 0;
    };

    static std::size_t capacity(const Shared& shared) {
        return sizeof(FrameHeader) + std::max(shared.largest_message, sizeof(std::uint64_t)) + usual_read_ahead;
    }

    [[nodiscard]] utils::Bytes bytes() const { return {buffer_.get() + begin_, end_ - begin_}; }

    [[nodiscard]] bool is_whole(const Shared& shared, const FrameHeader& header) const {
        return header.message_size <= shared.largest_message &&
               header.bytes().size() + header.message_size <= bytes().size();
    }

    bool take_message(const FrameHeader& header, tenon_message& message) {
        begin_ += header.bytes().size();
        message.tag = header.word;
        message.data = bytes().data();
        message.size = header.message_size;
        begin_ += header.message_size;
        awaited_size_ = 0;
        return true;
    }

    /// Returns false, for `next`.
    bool release_buffer(Shared& shared) {
        if (!has_bytes() && buffer_) {
            shared.spare = std::move(buffer_);
            begin_ = end_ = 0;
        }
        return false;
    }

    /// Calls `write` as PostedReceives::fill does, for the next `size` bytes of the data.
    template <class Write>
    void write_data(PostedReceives& receives, std::size_t size, Write write) {
        std::size_t count = 0;
        if (data_.region) {
            const auto pinned = data_.region->pin();
            is_dropping_ = false;
            count = write(data_.region->part(data_.offset, size).data());
        } else {
            count = receives.fill(data_.id, data_.offset, size, [&](std::byte* target) {
                is_dropping_ = target == nullptr;
                return write(target);
            });
        }
        data_.offset += count;
        data_.length -= count;
    }

    /// Reads into the data's target, unless it has none.
    template <class Source>
    [[gnu::noinline]] std::size_t read_data(PostedReceives& receives, Source source) {
        std::size_t count = 0;
        write_data(receives, data_.length, [&](std::byte* target) -> std::size_t {
            if (target == nullptr) return 0;
            std::array<iovec, 2> room = {{{target, data_.length}, {buffer_.get(), read_ahead_after_data}}};
            count = source(std::span(room));
            end_ = count - std::min<std::size_t>(count, data_.length);
            return count - end_;
        });
        return count;
    }

    bool parse(Shared& shared, PostedReceives& receives, Requests& requests, tenon_message& message);
    bool copy_data(PostedReceives& receives);
    void begin_frame(const FrameHeader& header, Shared& shared, Requests& requests);

    Buffer buffer_;
    std::size_t begin_ = 0;  // the bytes from here to `end_` have been read, and not handled
    std::size_t end_ = 0;
    std::size_t awaited_size_ = 0;  // how many of them the current frame needs before it can be handled
    Data data_;
    bool is_dropping_ = false;  // the data has no target
    bool may_hold_back_ = false;
    bool is_holding_back_ = false;
    Clock::time_point hold_back_until_;
};

}  // namespace tenon::tcp
