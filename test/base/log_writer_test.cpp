#include "base/team/log_writer.hpp"

#include "test/support/expectations.hpp"
#include "test/support/scratch.hpp"

#include <fcntl.h>
#include <unistd.h>

#include <array>
#include <future>

namespace tenon::base {
namespace {

TEST(LogWriter, AllIsWrittenInOrderByTheEnd) {
    const test::Scratch scratch;
    std::string expected;
    {
        const std::string file = scratch.write("log", "");
        LogWriter writer([file] { return utils::FileDescriptor(::open(file.c_str(), O_WRONLY | O_CLOEXEC)); },
                         std::chrono::seconds(60));
        for (int line = 0; line < 1000; ++line) {
            writer.append(std::to_string(line) + '\n');
            expected += std::to_string(line) + '\n';
        }
    }
    EXPECT_EQ(test::read(scratch / "log"), expected);
}

TEST(LogWriter, AFileThatNeverOpensIsAnError) {
    std::promise<void> release;
    const auto hang = [released = release.get_future().share()] {
        released.wait();
        return utils::FileDescriptor();
    };
    EXPECT_THAT(test::thrown_by<std::runtime_error>([&] { LogWriter(hang, std::chrono::seconds(0)); }),
                test::says("does not answer"));
    release.set_value();
}

TEST(LogWriter, AFileThatStopsTakingDataHoldsUpNoCaller) {
    std::array<int, 2> ends{};
    ASSERT_EQ(::pipe2(ends.data(), O_CLOEXEC), 0);
    utils::FileDescriptor unread(ends[0]);
    LogWriter writer([end = ends[1]] { return utils::FileDescriptor(end); }, std::chrono::seconds(60));
    const auto fill = [&] {
        for (int count = 0; count < 10'000; ++count) writer.append(std::string(1000, 'x'));
    };
    EXPECT_THAT(test::thrown_by<std::runtime_error>(fill), test::says("does not answer"));
    unread = {};  // the blocked write now fails, without a SIGPIPE
}

}  // namespace
}  // namespace tenon::base
