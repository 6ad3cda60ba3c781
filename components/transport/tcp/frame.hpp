// The protocol on a connection. After the handshake (see connector.hpp), each direction is a stream of frames:
//
//   message       header, message
//   announcement  header, message, data     the message is delivered before the data is read, so that the host can say
//                                           where the data goes
//   data          header, data              one chunk for a posted receive
//   put           header, data              one chunk for a registered region
//   get           header                    answered on the same connection by `data` frames
//   flush         header                    answered by `flushed`, once the frames before it have taken effect
//   flushed       header
//
// Large data is cut into chunks, so that other frames can go between them.
#pragma once

#include "utils/bytes.hpp"

#include <cstddef>
#include <cstdint>
#include <stdexcept>

namespace tenon::tcp {

/// The most data in a `data` or `put` frame.
inline constexpr std::size_t chunk_size = std::size_t{128} << 10;

/// The most data in an announcement. It keeps the link busy while the receiver's request for more is on its way, which
/// may be behind a chunk and what the kernel holds.
inline constexpr std::size_t largest_announced = std::size_t{256} << 10;

/// A message up to this size takes one read. Data beyond it is cheaper to read into its target than to copy there.
inline constexpr std::size_t eager_size = std::size_t{8} << 10;

struct FrameHeader {
    enum class Type : std::uint32_t { message, announcement, data, put, get, flush, flushed };

    /// A `message` has only the members before `offset`.
    static constexpr std::size_t short_size = 16;

    [[nodiscard]] utils::Bytes bytes() const {
        return utils::bytes_of(*this).first(type == Type::message ? short_size : sizeof *this);
    }

    Type type = Type::message;
    std::uint32_t message_size = 0;
    std::uint64_t word = 0;    ///< a message's tag, or a region's key
    std::uint64_t offset = 0;  ///< in the region, or in the receive's buffer
    std::uint64_t length = 0;  ///< of the data that follows, or that a `get` asks for
    std::uint64_t id = 0;      ///< of the receive
};

/// The peer has sent something that this protocol does not allow. The text completes "rank N sent ...".
class ProtocolError : public std::runtime_error {
public:
    using std::runtime_error::runtime_error;
};

}  // namespace tenon::tcp
