// A flush on cards that acknowledge a put before its data is in memory.
#include "components/common/network/transport.hpp"
#include "test/components/fake_job.hpp"

#include <gmock/gmock.h>

#include <bit>

namespace tenon::network {
namespace {

/// The data of a put stays in the card until a get passes through the same one. Every other call finds no room.
class BufferingCard final : public Rail {
public:
    explicit BufferingCard(const Setup& setup) : listener_(setup.listener) { caps_.completes_puts_early = true; }

    void listen(std::span<const Local> /*buffers*/) override {}
    std::unique_ptr<Peer> connect(int /*rank*/, const std::string& /*address*/) override {
        return std::make_unique<Peer>();
    }
    Posted send(Peer& /*peer*/, const Local& /*packet*/, OpContext& /*op*/) override { return Posted::retry; }

    std::unique_ptr<Memory> register_memory(std::span<std::byte> bytes) override {
        auto memory = std::make_unique<Memory>();
        memory->key = std::to_string(reinterpret_cast<std::uintptr_t>(bytes.data()));
        return memory;
    }
    std::unique_ptr<RemoteKey> attach(Peer& /*peer*/, utils::Bytes key) override {
        auto target = std::make_unique<Target>();
        const auto address =
            static_cast<std::uintptr_t>(std::stoull({reinterpret_cast<const char*>(key.data()), key.size()}));
        target->start = std::bit_cast<std::byte*>(address);
        return target;
    }

    Posted put(RemoteKey& rkey, std::uint64_t offset, const Local& source, OpContext& op) override {
        if (++calls_ % 2 == 0) return Posted::retry;
        held_.emplace_back(static_cast<Target&>(rkey).start + offset,
                           std::vector(source.bytes.begin(), source.bytes.end()));
        pending_.push_back(&op);
        return Posted::pending;
    }
    Posted get(RemoteKey& rkey, std::uint64_t offset, const Local& target, OpContext& op) override {
        if (++calls_ % 2 == 0) return Posted::retry;
        for (const auto& [place, data] : std::exchange(held_, {})) utils::copy_bytes(place, data);
        utils::copy_bytes(target.bytes.data(), {static_cast<Target&>(rkey).start + offset, target.bytes.size()});
        pending_.push_back(&op);
        return Posted::pending;
    }
    Posted atomic(RemoteKey& /*rkey*/, std::uint64_t /*offset*/, const tenon_atomic& /*atomic*/,
                  const Local& /*values*/, OpContext& /*op*/) override {
        return Posted::retry;
    }
    [[nodiscard]] bool has_atomic(const tenon_atomic& /*atomic*/) const override { return false; }

    bool progress() override {
        for (OpContext* op : std::exchange(pending_, {})) listener_.finish(*op);
        return false;
    }
    [[nodiscard]] int descriptor() const override { return -1; }
    bool arm() override { return false; }
    void halt() noexcept override {}

private:
    struct Target : RemoteKey {
        std::byte* start = nullptr;
    };

    void release(const RecvCompletion& /*arrival*/) override {}

    Listener& listener_;
    int calls_ = 0;
    std::vector<std::pair<std::byte*, std::vector<std::byte>>> held_;
    std::vector<OpContext*> pending_;
};

TEST(ReadBack, AFlushEndsOnlyWhenThePutsOnAllLinksAreInMemory) {
    struct Completion : tenon_completion {
        Completion()
            : tenon_completion{
                  [](tenon_completion* self, tenon_status /*status*/) { ++static_cast<Completion*>(self)->calls; }} {}
        int calls = 0;
    };
    test::FakeJob job(2);
    job.parameters = {{"transport_links", 2},
                      {"transport_message_size", 1024},
                      {"transport_pool_size", 1 << 20},
                      {"transport_piece_size", 50'000},
                      {"transport_connect_timeout", std::chrono::nanoseconds(std::chrono::hours(1)).count()}};
    const auto open = [](const Rail::Setup& setup) { return std::make_unique<BufferingCard>(setup); };
    tenon_transport_traits traits{};
    Transport origin(job.host(0), traits, open);
    Transport target(job.host(1), traits, open);
    const auto finish = [&](tenon_status status, const Completion& completion) {
        tenon_message message{};
        for (int poll = 0; poll < 1000 && status == TENON_PENDING && completion.calls == 0; ++poll)
            origin.receive(message);
        return status == TENON_OK || completion.calls == 1;
    };

    std::vector<std::byte> memory(400'000);
    tenon_region region{memory.data(), memory.size(), nullptr, nullptr, 0};
    target.register_region(region);
    tenon_remote remote =
        origin.attach(origin.connect(1), {static_cast<const std::byte*>(region.key), region.key_size});
    std::uint8_t value = 0;
    for (const std::size_t size : {1U, 20'000U, 400'000U}) {
        for (Connection* const flushed : {&origin.connect(1), static_cast<Connection*>(nullptr)}) {
            const std::vector source(size, std::byte{++value});
            Completion put;
            Completion flush;
            EXPECT_TRUE(finish(origin.put(remote, 0, source, put), put));
            EXPECT_TRUE(finish(origin.flush(flushed, flush), flush));
            EXPECT_EQ(std::ranges::count(memory, source.front()), std::ssize(source));
            EXPECT_LE(put.calls, 1);
        }
    }
    Transport::detach(remote);
    target.deregister_region(region);
}

}  // namespace
}  // namespace tenon::network
