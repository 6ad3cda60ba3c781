// On each rank, a task sends to the next rank and receives from the previous one, while it holds a mutex.
#include <tenon/tenon.hpp>

#include <iostream>
#include <mutex>
#include <vector>

int main() {
    tenon::Runtime runtime;
    tenon::Team& world = runtime.world();
    const int next = (world.rank() + 1) % world.size();
    const int previous = (world.rank() + world.size() - 1) % world.size();

    const std::vector<int> sent(100'000, world.rank());
    std::vector<int> received(sent.size(), -1);
    tenon::Mutex mutex;
    tenon::Future<void> exchange = runtime.spawn([&] {
        const std::scoped_lock lock(mutex);
        world.send_receive(next, sent, 0, previous, received, 0);
    });
    exchange.get();

    const bool is_right = received == std::vector<int>(sent.size(), previous);
    const int right_ranks = world.allreduce(is_right ? 1 : 0, tenon::sum);
    if (world.rank() == 0) std::cout << right_ranks << " ranks have the right values\n";
    return right_ranks == world.size() ? 0 : 1;
}
