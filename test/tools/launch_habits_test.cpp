// What people bring from mpirun, mpiexec and oshrun.
#include "test/support/command.hpp"

namespace tenon::test {
namespace {

using testing::UnorderedElementsAre;

class LaunchHabits : public CommandTest {
protected:
    /// Puts launchers on the path that print their options.
    void mock_launchers() {
        for (const char* name : {"bin/prterun", "bin/srun"})
            std::filesystem::permissions(scratch.write(name, "#!/bin/sh\necho \"$*\"\n"),
                                         std::filesystem::perms::owner_all);
        environment["PATH"] = scratch / "bin";
    }

    [[nodiscard]] Result launch(const Words& options) const {
        return tenon(Words{"run"} + options + Words{"/bin/echo", "up"});
    }
};

TEST_F(LaunchHabits, HostsThatAreAllThisOneNeedNoOtherLauncher) {
    mock_launchers();
    scratch.write("machines", "# this machine\nlocalhost slots=2 max_slots=4\n");
    for (const Words& options : std::vector<Words>{{"-np", "2", "--hostfile", "machines"},
                                                   {"-f", "machines"},
                                                   {"-machinefile=machines"},
                                                   {"-n", "2", "--host", "localhost,localhost"},
                                                   {"-H", "localhost,[::1]"},
                                                   {"-c", "2", "-host", "127.0.0.1:4"},
                                                   {"-hosts", "localhost:2"},
                                                   {"-ppn", "2"},
                                                   {"-c2"},
                                                   {"-H", "localhost,127.0.0.1", "-N", "1"},
                                                   {"--map-by", "ppr:2:node"},
                                                   {"-n2", "--map-by", "core", "--bind-to", "socket", "-q"},
                                                   {"--n=2", "--map-by", "numa:OVERSUBSCRIBE", "--allow-run-as-root"}})
        EXPECT_THAT(launch(options), prints("up\nup\n")) << options.front();
    EXPECT_THAT(launch({"-n", "5", "-f", "machines"}), exits(2, "", one_line("'machines' places 4", "max_slots")));
    EXPECT_THAT(launch({"-n", "3", "-N", "2"}), exits(2, "", one_line("-N 2 places 2 ranks on 1 host")));
}

TEST_F(LaunchHabits, WithoutACountEachSlotGetsARank) {
    EXPECT_THAT(in_shell("taskset -c $(taskset -pc $$ | sed 's/.*: //; s/[,-].*//') \"$@\"",
                         {built::tenon, "run", "echo", "up"}),
                prints("up\n"));
    mock_launchers();
    EXPECT_THAT(launch({"--hosts", "a:2,b,a"}), prints(says("--host a:3,b:1 -n 4 ")));
    EXPECT_THAT(launch({"--hosts", "a,b", "-npernode", "3"}), prints(says("--host a:3,b:3 -n 6 ")));
    scratch.write("bare", "a\nb\n");
    EXPECT_THAT(launch({"-f", "bare"}), exits(2, "", one_line("gives a no slots", "Give -n")));
    environment["PBS_NODEFILE"] = scratch.write("nodes", "a\na\nb\n");
    EXPECT_THAT(launch({}), prints(says("--host a:2,b:1 -n 3 ")));
    EXPECT_THAT(launch({"--pernode"}), prints(says("--host a:1,b:1 -n 2 ")));
    EXPECT_THAT(launch({"-f", "nodes"}), prints(says("--host a:2,b:1 -n 3 ")));
    environment["SLURM_JOB_NUM_NODES"] = std::to_string(3);
    environment["SLURM_TASKS_PER_NODE"] = "4(x2),1";
    EXPECT_THAT(launch({}), prints(says("--ntasks=9", "--nodes=3")));
    EXPECT_THAT(launch({"-N", "2"}), prints(says("--ntasks=6", "--nodes=3", "plane=2")));
    EXPECT_THAT(launch({"-N", "2", "-n", "7"}), exits(2, "", one_line("6 ranks on 3 hosts")));
}

TEST_F(LaunchHabits, MappingsReachTheOtherLauncher) {
    mock_launchers();
    EXPECT_THAT(launch({"-H", "a:3,b:2", "--map-by", "node"}), prints(says("--host a,b,a,b,a -n 5 --map-by seq")));
    EXPECT_THAT(launch({"-H", "a:2,b:2", "--map-by", "socket"}), prints(says("--map-by package --bind-to package:")));
    EXPECT_THAT(launch({"-H", "a:2,b:1", "-n", "5"}), exits(2, "", one_line("--oversubscribe")));
    EXPECT_THAT(launch({"-H", "a:2,b:1", "-n", "5", "--oversubscribe"}), prints(says("--host a:4,b:1 ")));
}

TEST_F(LaunchHabits, WhatIsNotSupportedIsRefusedWithItsReplacement) {
    for (const auto& [options, name, instead] : std::vector<std::tuple<Words, std::string, std::string>>{
             {{"--rankfile", "x"}, "--rankfile", "--hosts"},
             {{"-output-filename=x"}, "-output-filename", "--output-dir"},
             {{"-nolocal"}, "-nolocal", "--hosts"},
             {{"-iface", "eth0"}, "-iface", "transport_if_include"},
             {{"--map-by", "socket:PE=4"}, "socket:PE=4", "even share"},
             {{"--map-by", "ppr:2:socket"}, "ppr:2:socket", "-N"},
             {{"--bind-to", "l3cache"}, "l3cache", "numa"},
             {{"-H", "someone.else@a"}, "someone.else@a", ".ssh/config"},
             {{"-H", "node[1-4]"}, "node[1-4]", "List each host"},
             {{"-frobnicate"}, "'-frobnicate'", "--help"},
             {{"-f", "gone"}, "'gone'", "No such file"},
             {{"-f", "."}, "'.'", "directory"},
             {{"-f", "/dev/zero"}, "'/dev/zero'", "1 MiB"}})
        EXPECT_THAT(launch(options), exits(2, "", one_line(name, instead)));
}

TEST_F(LaunchHabits, VariablesAndFilesOfSettingsAreGivenAsForMpiexec) {
    scratch.write("site.conf", "-x D=4\n");
    EXPECT_THAT(run(shell_job(
                    1, "echo x$A $B $C $D",
                    {"-genv", "A", "-n", "-env", "B=2", "-genv", "C", "old", "-env", "C", "3", "-tune", "site.conf"})),
                prints("x-n 2 3 4\n"));
    EXPECT_THAT(tenon({"run", "-V"}), prints("tenon " PACKAGE_VERSION "\n"));
}

TEST_F(LaunchHabits, AWrapperScriptFindsItsPlace) {
    const Result result = run(shell_job(2, "echo $TENON_RANK $TENON_JOB_SIZE $TENON_LOCAL_RANK $TENON_LOCAL_SIZE"));
    EXPECT_THAT(lines_of(result.output), UnorderedElementsAre("0 2 0 2", "1 2 1 2"));
}

TEST_F(LaunchHabits, ARankInheritsOnlyItsStreamsAndWhatItsArgumentsName) {
    // Early ranks have connected to the launcher by the time that late ones start. `ls` opens the fourth descriptor.
    const Result result =
        in_shell(R"("$@" 7</dev/null | grep -v ' of ' | sort -u)",
                 job(12) + Words{"sh", "-c", R"(ls /proc/self/fd; exec "$0" hello)", built::scenario});
    EXPECT_THAT(result, prints("0\n1\n2\n3\n"));
    scratch.write("text", "kept\n");
    EXPECT_THAT(in_shell(R"("$@" 7<text)", job(1, {"cat", "/dev/fd/7"})), prints("kept\n"));
    EXPECT_THAT(in_shell(R"("$@" 7<text)", shell_job(1, "cat /dev/fd/7; true")), prints("kept\n"));
    scratch.write("tuned", "barrier = tree\n");
    EXPECT_THAT(in_shell(R"("$@" 7<tuned)", job(2, {"--tune", "/dev/fd/7", built::scenario, "show", "?barrier"})),
                prints("tree\ntree\n"));
}

}  // namespace
}  // namespace tenon::test
