#include "framework/barrier/barrier.hpp"
#include "framework/configuration.hpp"
#include "test/support/configure.hpp"
#include "test/support/expectations.hpp"
#include "test/support/scratch.hpp"

#include <tenon/mca/barrier.h>

#include <array>

namespace tenon::framework {
namespace {

/// A barrier that only loads. It has the name of an installed module.
const tenon_component* preloaded_tree(const tenon_host* /*host*/) {
    static const tenon_barrier_table table = {
        .header = TENON_BARRIER_HEADER,
        .query = [](const tenon_host*, const tenon_team_shape*, tenon_team_offer*) -> tenon_status { return TENON_OK; },
        .create = [](const tenon_host*, const tenon_team*, void**) -> tenon_status { return TENON_OK; },
        .destroy = [](void*) {},
        .start = [](void*, std::uint64_t) -> tenon_status { return TENON_OK; },
        .test = [](void*) -> tenon_status { return TENON_OK; },
        .cancel = nullptr,
        .wait = nullptr,
        .round = nullptr};
    static const tenon_parameter depth = {
        .name = "depth", .type = TENON_PARAMETER_INTEGER, .default_value = "1", .help = "How deep."};
    static const tenon_component component = {.header = TENON_COMPONENT_HEADER,
                                              .framework = "barrier",
                                              .name = "tree",
                                              .version = "7",
                                              .description = "Preloaded",
                                              .table = &table.header,
                                              .parameters = &depth,
                                              .parameter_count = 1,
                                              .parameter_size = sizeof depth};
    return &component;
}

const tenon_component* preloaded_refusal(const tenon_host* host) {
    host->fail(host, TENON_ERROR, "the licence has run out");
    return nullptr;
}

Configuration::Inputs inputs_with_built_ins(const test::Values& values) {
    static const std::array<lt_dlsymlist, 6> symbols = {
        {{"libtenon", nullptr},
         {"tenon_barrier_central.a", nullptr},
         {"tenon_barrier_central_LTX_tenon_component_entry", reinterpret_cast<void*>(&preloaded_refusal)},
         {"tenon_barrier_tree.a", nullptr},
         {"tenon_barrier_tree_LTX_tenon_component_entry", reinterpret_cast<void*>(&preloaded_tree)},
         {nullptr, nullptr}}};
    Configuration::Inputs inputs = test::inputs_of(values);
    inputs.built_in_modules = preloaded_modules(symbols.data(), "/lib/libtenon.so");
    return inputs;
}

const Component& barrier_of(const Configuration& configuration, const std::string& name) {
    return *configuration.catalog().find(barrier_framework(), name);
}

auto has_rejection(const std::string& location, const std::string& reason) {
    return testing::Contains(testing::Truly([=](const Rejection& rejection) {
        return rejection.location.describe() == location && rejection.reason == reason;
    }));
}

TEST(BuiltIn, AComponentHasItsParametersAndIsBlamedByName) {
    // The second round starts libltdl anew.
    for (int round = 0; round < 2; ++round) {
        const Configuration configuration(inputs_with_built_ins({{"barrier_tree_depth", "3"}}));
        EXPECT_EQ(configuration.parameters()["barrier_tree_depth"].text, "3");
        EXPECT_THAT(barrier_of(configuration, "tree").blame("has failed", "barrier.h"),
                    test::says("barrier tree 7 (tenon_barrier_tree built into /lib/libtenon.so) has failed"));
    }
}

TEST(BuiltIn, AComponentHidesTheInstalledModule) {
    const Configuration configuration(inputs_with_built_ins({}));
    EXPECT_TRUE(barrier_of(configuration, "tree").location().is_built_in());
    EXPECT_THAT(configuration.catalog().rejections(),
                has_rejection(test::built::components + "/tenon_barrier_tree.so",
                              "it is hidden by tenon_barrier_tree built into /lib/libtenon.so"));
}

TEST(BuiltIn, AModuleOnEitherPathHidesIt) {
    const test::Scratch folder;
    const std::string copy =
        folder.write("tenon_barrier_tree.so", test::read(test::built::components + "/tenon_barrier_tree.so"));
    for (const char* path : {"mca_component_path", "mca_site_component_path"}) {
        const Configuration configuration(inputs_with_built_ins({{path, folder.path()}}));
        EXPECT_EQ(barrier_of(configuration, "tree").file(), copy);
        EXPECT_NE(barrier_of(configuration, "tree").description(), "Preloaded");
        EXPECT_THAT(configuration.catalog().rejections(),
                    has_rejection("tenon_barrier_tree built into /lib/libtenon.so", "it is hidden by " + copy));
    }
}

TEST(BuiltIn, OneThatRefusesToLoadIsNamedAndHidesNothing) {
    const Configuration configuration(inputs_with_built_ins({}));
    EXPECT_THAT(configuration.warnings(),
                testing::ElementsAre(test::says("skipping tenon_barrier_central built into", "licence has run out")));
    EXPECT_FALSE(barrier_of(configuration, "central").location().is_built_in());
}

TEST(BuiltIn, OnlyWithThemMayTheInstalledFolderBeMissing) {
    const test::Scratch folder;
    Configuration::Inputs inputs = inputs_with_built_ins({{"mca_component_path", test::built::components}});
    inputs.installed_components = folder / "missing";
    EXPECT_THAT(Configuration(inputs).warnings(), testing::IsEmpty());
    inputs.built_in_modules.clear();
    EXPECT_THAT(Configuration(inputs).warnings(), testing::ElementsAre(test::says("cannot look for components")));
}

}  // namespace
}  // namespace tenon::framework
