// What a peer that has shown the token can send on a connection of the transport tcp. The input's first byte says how
// the stream is split into reads. Each buffer is an allocation of its own, so that a sanitizer sees any access outside.
#include "components/transport/tcp/frame_reader.hpp"
#include "test/fuzz/targets.hpp"

#include <algorithm>
#include <functional>
#include <list>
#include <stdexcept>

namespace tenon::fuzz {
namespace {

using tcp::FrameHeader;
using FrameType = FrameHeader::Type;

constexpr std::size_t largest_frame_message = 100;
constexpr std::uint64_t stands_for_key = 0x6b6b6b6b6b6b6b6b;  // a region's real key is random

void require_that(bool holds, const char* fault) {
    if (!holds) throw std::logic_error(fault);
}

bool is_inside(std::span<const std::byte> part, std::span<const std::byte> whole) {
    return !std::less()(part.data(), whole.data()) && part.size() <= whole.size() &&
           static_cast<std::size_t>(part.data() - whole.data()) <= whole.size() - part.size();
}

std::string text_of(utils::Bytes bytes) { return {reinterpret_cast<const char*>(bytes.data()), bytes.size()}; }

class Connection final : tcp::FrameReader::Requests {
public:
    Connection() {
        post(1, 8);
        post(2, 300);
    }

    void take(std::string stream, std::size_t most_per_read) {
        const std::string placeholder = text_of(utils::bytes_of(stands_for_key));
        for (std::size_t at = 0; (at = stream.find(placeholder, at)) != std::string::npos; at += placeholder.size())
            stream.replace(at, placeholder.size(), text_of(utils::bytes_of(region_.key())));
        std::string_view rest = stream;
        const auto source = [&](std::span<iovec> room) {
            std::size_t count = 0;
            for (const iovec& part : room) {
                const std::size_t size =
                    rest.copy(static_cast<char*>(part.iov_base), std::min(part.iov_len, most_per_read - count));
                rest.remove_prefix(size);
                count += size;
            }
            return count;
        };
        while (true) {
            for (tenon_message message{}; reader_.next(shared_, receives_, *this, message);) on_message(message);
            if (rest.empty()) return;
            if (!reader_.is_holding_back())
                require_that(reader_.read(shared_, receives_, source) != 0, "the reader has no room");
        }
    }

    /// Whether the memory around the region is as it was.
    [[nodiscard]] bool is_intact() const {
        const auto is_zero = [](std::byte one) { return one == std::byte{}; };
        return std::ranges::all_of(std::span(memory_).first(64), is_zero) &&
               std::ranges::all_of(std::span(memory_).last(64), is_zero);
    }

private:
    void post(std::uint64_t id, std::size_t size) {
        receives_.post(id, targets_.emplace_back(size).data(), size, nullptr);
    }

    // As a host would, it posts a receive that the message describes: an id and a size.
    void on_message(const tenon_message& message) {
        require_that(message.size <= largest_frame_message, "a message is too long");
        const std::string text(static_cast<const char*>(message.data), message.size);
        if (text.size() < 2 || text[1] == 0) return;
        try {
            post(static_cast<std::uint8_t>(text[0]), static_cast<std::uint8_t>(text[1]));
        } catch (const std::runtime_error&) {
            targets_.pop_back();
        }
    }

    void on_get(std::shared_ptr<tcp::Region> /*region*/, std::span<std::byte> part, std::uint64_t /*id*/) override {
        require_that(is_inside(part, exposed_), "a get reaches outside its region");
    }
    void on_flush() override {}
    void on_flushed() override {}

    std::vector<std::byte> memory_ = std::vector<std::byte>(384);
    std::span<std::byte> exposed_ = std::span(memory_).subspan(64, 256);
    std::list<std::vector<std::byte>> targets_;
    tcp::RegionTable regions_;
    tcp::Region& region_ = regions_.add(exposed_);
    tcp::PostedReceives receives_;
    tcp::FrameReader::Shared shared_{regions_, largest_frame_message};
    tcp::FrameReader reader_;
};

void read_frames(std::string_view input) {
    if (input.empty()) return;
    Connection connection;
    try {
        connection.take(std::string(input.substr(1)),
                        input.front() == 0 ? SIZE_MAX : static_cast<std::uint8_t>(input.front()));
    } catch (const tcp::ProtocolError& error) {
        require_that(*error.what() != '\0', "an error has no text");
    }
    require_that(connection.is_intact(), "a put has reached outside its region");
}

std::string frame(FrameHeader header, const std::string& message = "") {
    header.message_size = static_cast<std::uint32_t>(message.size());
    return text_of(header.bytes()) + message + std::string(header.type == FrameType::get ? 0 : header.length, 'd');
}

}  // namespace

Target tcp_target() {
    const std::string accesses = frame({.type = FrameType::put, .word = stands_for_key, .offset = 248, .length = 8}) +
                                 frame({.type = FrameType::put, .word = stands_for_key, .length = 256}) +
                                 frame({.type = FrameType::get, .word = stands_for_key, .offset = 6, .length = 250}) +
                                 frame({.type = FrameType::flush}) + frame({.type = FrameType::flushed});
    const std::string data = frame({.type = FrameType::data, .length = 8, .id = 1}) +
                             frame({.type = FrameType::data, .offset = 200, .length = 100, .id = 2}) +
                             frame({.word = 5}, std::string(largest_frame_message, 'm')) +
                             frame({.type = FrameType::data, .length = 200, .id = 2}) +
                             frame({.type = FrameType::data, .length = 50, .id = 9});
    const std::string announced = frame({.type = FrameType::announcement, .length = 70, .id = 3}, "\x03\x46") +
                                  frame({.type = FrameType::announcement, .length = 90, .id = 4}) +
                                  frame({}, "\x04\x5a");
    std::vector<std::string> seeds;
    for (const char most_per_read : {'\0', '\1', '\x2b'}) {
        for (const std::string& stream : {accesses, data, announced}) seeds.push_back(most_per_read + stream);
    }
    return {"tcp", read_frames, seeds};
}

}  // namespace tenon::fuzz
