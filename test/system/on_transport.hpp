#pragma once

#include "test/support/command.hpp"

#include <filesystem>

namespace tenon::test {

/// Runs its jobs on the transport that the parameter names. libfabric and UCX are kept to TCP.
class OnTransport : public CommandTest, public testing::WithParamInterface<std::string> {
protected:
    void SetUp() override {
        if (!std::filesystem::exists(built::components + "/tenon_transport_" + GetParam() + ".so"))
            GTEST_SKIP() << "it is not built";
        environment["TENON_MCA_transport"] = GetParam();
        environment["FI_PROVIDER"] = "tcp";
        environment["UCX_TLS"] = "tcp";
    }
};

}  // namespace tenon::test
