#include "test/programs/scenario.hpp"

int main(int argc, char** argv) {
    using namespace tenon::test;
    Scenarios all = startup_scenarios();
    all.merge(confined_scenarios());
    all.merge(experiment_scenarios());
    all.merge(failure_scenarios());
    all.merge(fault_scenarios());
    all.merge(heap_scenarios());
    all.merge(pacer_scenarios());
    all.merge(rdma_scenarios());
    all.merge(resource_scenarios());
    all.merge(stage_scenarios());
    all.merge(team_scenarios());
    all.merge(task_scenarios());
    all.merge(blocking_scenarios());
    all.merge(network_scenarios());
    all.merge(flow_scenarios());
    try {
        return all.at(argv[1])(Arguments(argv + 2, argv + argc));
    } catch (const tenon::SettingError& error) {
        say("SettingError: ", error.what());
        return 2;
    } catch (const std::exception& error) {
        say("error: ", error.what());
        return 1;
    }
}
