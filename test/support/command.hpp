// Running the installed commands as a user would.
#pragma once

#include "test/support/built.hpp"
#include "test/support/expectations.hpp"
#include "test/support/scratch.hpp"
#include "utils/environment.hpp"

#include <sys/types.h>

#include <optional>
#include <ostream>
#include <string>
#include <vector>

namespace tenon::test {

using Words = std::vector<std::string>;

Words operator+(Words first, const Words& second);
Words lines_of(const std::string& text);

struct Result {
    int status;  ///< 128 plus the signal, if it was killed
    std::string output;
    std::string errors;
};

std::ostream& operator<<(std::ostream& stream, const Result& result);

/// A running command. It is killed if the test ends first.
class Process {
public:
    Process(Words command, const utils::Environment& environment, const std::string& folder, const std::string& input);
    Process(const Process&) = delete;
    Process& operator=(const Process&) = delete;
    ~Process();

    [[nodiscard]] pid_t id() const { return id_; }
    [[nodiscard]] std::string output() const { return read(streams_ / "output"); }
    [[nodiscard]] std::string errors() const { return read(streams_ / "errors"); }

    /// Fails the test, and kills the command, if it hangs.
    Result finish();

private:
    Scratch streams_;
    pid_t id_ = -1;
};

/// Whether a process has ended, reaped or not.
bool has_ended(pid_t process);

/// Commands run in a scratch folder, with a home and TMPDIR there and none of the caller's own settings.
class CommandTest : public testing::Test {
protected:
    CommandTest();

    [[nodiscard]] Process start(const Words& command, const std::string& input = "") const {
        return {command, environment, scratch.path(), input};
    }
    [[nodiscard]] Result run(const Words& command, const std::string& input = "") const {
        return start(command, input).finish();
    }
    [[nodiscard]] Result tenon(const Words& arguments) const { return run(Words{built::tenon} + arguments); }

    static Words job(int ranks, const Words& options = {}) {
        return Words{built::tenon, "run", "-n", std::to_string(ranks)} + options;
    }

    static Words shell_job(int ranks, const std::string& script, const Words& options = {}) {
        return job(ranks, options) + Words{"sh", "-c", script};
    }

    /// Runs a shell command in which "$@" stands for `the_job`.
    [[nodiscard]] Result in_shell(const std::string& command, const Words& the_job) const {
        return run(Words{"sh", "-c", command, "sh"} + the_job);
    }

    /// Runs a scenario from test/programs as a job.
    [[nodiscard]] Result scenario(int ranks, const Words& arguments, const Words& options = {}) const {
        return run(job(ranks, options) + Words{built::scenario} + arguments);
    }

    /// Runs a scenario on two ranks, one of which dies, and returns what the survivor prints. A shell around each rank
    /// hides the death from the launcher until the survivor has printed something.
    [[nodiscard]] std::string survivors_words(const Words& arguments) const {
        const std::string script = R"("$@" >>said 2>/dev/null; until [ -s said ]; do sleep 0.01; done)";
        scratch.write("said", "");
        std::ignore = run(job(2) + Words{"sh", "-c", script, "sh", built::scenario} + arguments);
        return read(scratch / "said");
    }

    /// Returns a command prefix that runs `setup` and then the command in new namespaces, or nullopt without the
    /// privilege to make them.
    [[nodiscard]] std::optional<Words> unshared(const std::string& flags, const std::string& setup) const;

    /// Returns a command prefix that starts a job with Open MPI's mpirun, or nullopt if that is not possible here.
    [[nodiscard]] std::optional<Words> mpirun(int ranks) const;

    Scratch scratch;
    utils::Environment environment;
};

/// Matches a Result.
inline auto exits(int status, const testing::Matcher<const std::string&>& output,
                  const testing::Matcher<const std::string&>& errors) {
    return testing::AllOf(testing::Field("status", &Result::status, status),
                          testing::Field("output", &Result::output, output),
                          testing::Field("errors", &Result::errors, errors));
}

inline auto prints(const testing::Matcher<const std::string&>& output) { return exits(0, output, ""); }

/// Matches text that is one line, with all the parts.
template <class... Parts>
testing::Matcher<const std::string&> one_line(const Parts&... parts) {
    return testing::AllOf(says(parts...), testing::ResultOf(lines_of, testing::SizeIs(1)));
}

}  // namespace tenon::test
