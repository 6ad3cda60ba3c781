// A test transport that wraps `shm` and behaves like a network card: no peer memory is mapped, every third operation
// must be retried, and operations complete in a later `receive`. It has no `flush`. It is also built under these names:
//   plain      provides no memory either
//   postal     can only send
//   garbled    can only send, and corrupts the field of its RMA request headers that $GARBLE names
//   congested  can only send, and accepts a message only at the fourth try
//   counted    is `shm` itself, but reports each packet to the program (test/programs/traffic.cpp)
//   hasty      has a `flush` that completes before the puts have arrived
//   steered    passes for a network, and obeys the test that runs on it (steering.hpp)
#include "base/p2p/am_dispatcher.hpp"
#include "base/rma/rma_header.hpp"
#include "test/modules/steering.hpp"

#include <tenon/mca/transport.h>

#include <dlfcn.h>
#include <unistd.h>

#include <atomic>
#include <cstdio>
#include <deque>
#include <functional>
#include <mutex>
#include <string_view>

[[gnu::visibility("default")]] tenon::test::Steering tenon_test_steering;

namespace {

tenon::test::Steering& steering = tenon_test_steering;
tenon_transport_table inner;
std::mutex mutex;
std::deque<std::function<void()>> unfinished;
std::deque<std::function<void()>> held;
std::atomic<void*> halted = nullptr;  // the transport that has halted last, until it is closed

tenon_status postpone(void* self, tenon_completion* completion, std::function<tenon_status()> operation) {
    static std::atomic<unsigned> calls = 0;
    if (self == halted || ++calls % 3 == 0) return TENON_RETRY;
    const std::scoped_lock lock(mutex);
    if (steering.declines_late) operation = []() -> tenon_status { return TENON_DECLINED; };
    if (steering.fails) operation = []() -> tenon_status { return TENON_ERROR; };
    const bool is_held = steering.to_hold > 0;
    (is_held ? held : unfinished).emplace_back([completion, operation = std::move(operation)] {
        completion->done(completion, operation());
    });
    if (is_held) {
        --steering.to_hold;
        ++steering.held;
    }
    return TENON_PENDING;
}

tenon_status receive(void* self, tenon_message* message) {
    if (self == halted || (steering.is_unaided && ::gettid() != ::getpid())) return TENON_RETRY;
    const std::scoped_lock lock(mutex);
    for (; !unfinished.empty(); unfinished.pop_front()) unfinished.front()();
    for (; steering.releases && !held.empty(); held.pop_front()) {
        --steering.held;
        held.front()();
    }
    if (steering.is_deaf) return TENON_RETRY;
    return inner.receive(self, message);
}

tenon_status send_until_halt(void* self, void* endpoint, uint64_t tag, const void* data, size_t size) {
    return self == halted ? TENON_RETRY : inner.send(self, endpoint, tag, data, size);
}

tenon_status send_garbled(void* self, void* endpoint, uint64_t tag, const void* data, size_t size) {
    using tenon::base::RmaHeader;
    std::string packet(static_cast<const char*>(data), size);
    if (tenon::base::WireTag::of(tag).kind == tenon::base::PacketKind::rma_requests) {
        auto& order = *reinterpret_cast<RmaHeader*>(packet.data());
        const std::string_view field = std::getenv("GARBLE");
        if (field == "form") order.type = static_cast<RmaHeader::Type>(99);
        if (field == "size") order.size = UINT32_MAX;
        if (field == "offset") order.offset = UINT64_MAX - 7;
        if (field == "alignment") order.offset += 1;
    }
    return inner.send(self, endpoint, tag, packet.data(), size);
}

tenon_status send_late(void* self, void* endpoint, uint64_t tag, const void* data, size_t size) {
    static std::atomic<unsigned> tries = 0;
    return ++tries % 4 == 0 ? inner.send(self, endpoint, tag, data, size) : TENON_RETRY;
}

tenon_transport_table only_messages() {
    tenon_transport_table table{};
    std::memcpy(&table, &inner, offsetof(tenon_transport_table, register_region));
    if (std::string_view(NAME) == "garbled") table.send = send_garbled;
    if (std::string_view(NAME) == "congested") table.send = send_late;
    return table;
}

// The job's blob names the process that made it. Each rank prints the blob if $SHOW_BLOB is set.
void add_blob(tenon_transport_table& table) {
    table.prepare_job = [](const tenon_host* /*host*/, void* blob, size_t* size) -> tenon_status {
        const char* const rank = std::getenv("PMIX_RANK");
        *size = (std::string("made by rank ") + (rank == nullptr ? "none" : rank) + '\n')
                    .copy(static_cast<char*>(blob), *size);
        return TENON_OK;
    };
    table.open = [](const tenon_host* host, auto... rest) {
        const void* blob = nullptr;
        size_t size = 0;
        if (std::getenv("SHOW_BLOB") != nullptr && host->job_blob(host, &blob, &size) == TENON_OK)
            std::fwrite(blob, 1, size, stderr);
        return inner.open(host, rest...);
    };
}

void make_hasty(tenon_transport_table& table) {
    table.put = [](void* self, const tenon_remote* remote, uint64_t offset, const void* source, size_t size,
                   tenon_completion* /*completion*/) -> tenon_status {
        const std::scoped_lock lock(mutex);
        unfinished.emplace_back([=, copy = std::string(static_cast<const char*>(source), size)] {
            tenon_completion unused{};
            inner.put(self, remote, offset, copy.data(), size, &unused);
        });
        return TENON_OK;
    };
    table.flush = inner.flush;
}

// The mismatch detector's probes are left out. A call sends one if it lasts 20 ms, so they depend on the machine's
// load.
void count_packet(std::uint64_t tag, std::size_t size) {
    static const auto count = reinterpret_cast<void (*)(std::size_t)>(::dlsym(RTLD_DEFAULT, "tenon_test_count_packet"));
    if (count != nullptr && tenon::base::WireTag::of(tag).kind != tenon::base::PacketKind::mismatch) count(size);
}

tenon_transport_table counted() {
    tenon_transport_table table = inner;
    table.send = [](void* self, void* endpoint, uint64_t tag, const void* data, size_t size) {
        const tenon_status status = inner.send(self, endpoint, tag, data, size);
        if (status == TENON_OK) count_packet(tag, size);
        return status;
    };
    table.receive = [](void* self, tenon_message* message) {
        const tenon_status status = inner.receive(self, message);
        if (status == TENON_OK) count_packet(message->tag, message->size);
        return status;
    };
    return table;
}

void make_steered(tenon_transport_table& table) {
    table.open = [](const tenon_host* host, tenon_transport_traits* traits, void** self) {
        const tenon_status status = inner.open(host, traits, self);
        traits->flags |= TENON_TRANSPORT_CROSSES_NODES;
        steering.is_open = true;
        return status;
    };
    table.send = [](auto... arguments) {
        const tenon_status status = send_until_halt(arguments...);
        if (status == TENON_OK) ++steering.packets_sent;
        return status;
    };
    table.prepare_sleep = nullptr;
}

tenon_transport_table wrap() {
    if (std::string_view(NAME) == "counted") return counted();
    for (const std::string_view name : {"postal", "garbled", "congested"}) {
        if (name == NAME) return only_messages();
    }
    tenon_transport_table table = inner;
    table.receive = receive;
    table.flush = nullptr;
    table.send = send_until_halt;
    table.close = [](void* self) {
        if (self == halted) halted = nullptr;
        inner.close(self);
    };
    table.halt = [](void* self) {
        halted = self;
        const std::scoped_lock lock(mutex);
        unfinished.clear();
        held.clear();
    };
    add_blob(table);
    if (std::string_view(NAME) == "plain") {
        table.reserve = nullptr;
        table.commit = nullptr;
        table.decommit = nullptr;
    }
    table.attach = [](void* self, void* endpoint, const void* key, size_t size, tenon_remote* remote) {
        const tenon_status status = inner.attach(self, endpoint, key, size, remote);
        remote->mapped = nullptr;
        return status;
    };
    table.put = [](void* self, const tenon_remote* remote, uint64_t offset, const void* source, size_t size,
                   tenon_completion* completion) {
        return postpone(self, completion, [=] { return inner.put(self, remote, offset, source, size, completion); });
    };
    table.get = [](void* self, const tenon_remote* remote, uint64_t offset, void* target, size_t size,
                   tenon_completion* completion) {
        return postpone(self, completion, [=] { return inner.get(self, remote, offset, target, size, completion); });
    };
    table.atomic = [](void* self, const tenon_remote* remote, uint64_t offset, const tenon_atomic* atomic,
                      tenon_completion* completion) {
        return postpone(self, completion, [=] { return inner.atomic(self, remote, offset, atomic, completion); });
    };
    if (std::string_view(NAME) == "hasty") make_hasty(table);
    if (std::string_view(NAME) == "steered") make_steered(table);
    return table;
}

}  // namespace

const tenon_component* tenon_component_entry(const tenon_host* host) {
    static tenon_component component;
    static tenon_transport_table table;
    void* shm = ::dlopen(TENON_TEST_DIR "/stage" TENON_COMPONENTDIR "/tenon_transport_shm.so", RTLD_NOW);
    component = *reinterpret_cast<decltype(&tenon_component_entry)>(::dlsym(shm, "tenon_component_entry"))(host);
    inner = *reinterpret_cast<const tenon_transport_table*>(component.table);
    table = wrap();
    table.query = [](const tenon_host* /*host*/, int32_t* priority) -> tenon_status {
        *priority = 1;
        return TENON_OK;
    };
    component.name = NAME;
    component.table = &table.header;
    return &component;
}
