#pragma once

#include "test/support/command.hpp"

namespace tenon::test {

/// Runs jobs in a network that has only loopback, with ranks in containers that share that network.
class ContainerTest : public CommandTest {
protected:
    void SetUp() override {
        const std::optional<Words> isolated = unshared("n", "PATH=$PATH:/usr/sbin:/sbin ip link set lo up");
        if (!isolated || run(*isolated + container() + Words{"true"}).status != 0)
            GTEST_SKIP() << "it needs namespaces";
        network = *isolated;
        environment["FI_PROVIDER"] = "tcp";
        environment["UCX_TLS"] = "tcp";
    }

    /// A command prefix that gives a rank its own PID namespace, /proc and /dev/shm. A shell is the first process
    /// there, because that one ignores signals.
    static Words container(const std::string& mount = "-t tmpfs none") {
        return {"unshare", "-pf", "--mount-proc", "sh", "-ec", "mount " + mount + R"( /dev/shm; "$@"; exit)", "sh"};
    }

    [[nodiscard]] Words contained_job(int ranks, const Words& options = {}) const {
        return network + job(ranks, options) + container();
    }

    Words network;
};

}  // namespace tenon::test
