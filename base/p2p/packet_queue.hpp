#pragma once

#include "base/p2p/am_dispatcher.hpp"

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <utility>
#include <vector>

namespace tenon::base {

/// A FIFO of copied packets. They lie end to end in one buffer, which keeps its memory when it is cleared. It is not
/// thread-safe.
class PacketQueue {
public:
    [[nodiscard]] bool empty() const { return size_ == 0; }
    void clear() { size_ = 0; }

    void push(const Packet& packet) {
        const Header header{packet.source, static_cast<std::uint32_t>(packet.payload.size()), packet.wire_tag.tag()};
        const std::size_t end = size_ + footprint(header);
        if (end > buffer_.size()) [[unlikely]]
            buffer_.resize(std::max(end, 2 * buffer_.size()));
        std::memcpy(&buffer_[size_], &header, sizeof header);
        utils::copy_bytes(buffer_.data() + size_ + sizeof header, packet.payload);
        size_ = end;
    }

    template <class Use>
    void for_each(Use use) const {
        for (std::size_t offset = 0; offset < size_;) {
            Header header;
            std::memcpy(&header, &buffer_[offset], sizeof header);
            use(Packet{header.source, WireTag::of(header.tag), {buffer_.data() + offset + sizeof header, header.size}});
            offset += footprint(header);
        }
    }

    void swap(PacketQueue& other) noexcept {
        buffer_.swap(other.buffer_);
        std::swap(size_, other.size_);
    }

private:
    struct Header {
        std::int32_t source;
        std::uint32_t size;
        std::uint64_t tag;
    };

    static std::size_t footprint(const Header& header) { return utils::round_up(sizeof header + header.size, 16); }

    std::vector<std::byte> buffer_;
    std::size_t size_ = 0;
};

}  // namespace tenon::base
