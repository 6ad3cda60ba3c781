#include "mca_params/registry.hpp"

#include "mca_params/agreement.hpp"
#include "test/support/expectations.hpp"

#include <tenon/error.hpp>

#include <array>
#include <cstdlib>

namespace tenon::params {
namespace {

using test::says;
using test::thrown_by;
using testing::ElementsAre;
using testing::IsEmpty;

constexpr std::array declared = {
    tenon_parameter{.name = "radix",
                    .type = TENON_PARAMETER_INTEGER,
                    .flags = TENON_PARAMETER_UNIFORM,
                    .default_value = "2",
                    .minimum = "1",
                    .maximum = "8",
                    .synonyms = "fan_out",
                    .deprecated_names = "ways"},
    tenon_parameter{
        .name = "mode", .type = TENON_PARAMETER_CHOICE, .default_value = "auto", .choices = "auto,fast,safe"},
    tenon_parameter{
        .name = "ratio", .type = TENON_PARAMETER_REAL, .default_value = "0.5", .minimum = "0", .maximum = "1"},
    tenon_parameter{.name = "path", .type = TENON_PARAMETER_SEARCH_PATH, .default_value = ""},
    tenon_parameter{.name = "tls", .type = TENON_PARAMETER_LIST, .variable = "TENON_TEST_TLS"},
};

Setting in_file(std::string name, std::string value) {
    return {std::move(name), std::move(value), {Source::site_file, "site.conf:4"}};
}
Setting in_environment(std::string name, std::string value) {
    return {std::move(name), std::move(value), {Source::environment, "environment"}};
}

Registry registry_of(std::vector<Setting> settings) {
    Registry registry(std::move(settings), "/home");
    registry.declare(declared, "x");
    return registry;
}

TEST(Registry, WithNoSettingAParameterHasItsDefault) {
    const Registry registry = registry_of({});
    EXPECT_EQ(registry.at("x_radix").describe(), "x_radix = '2' (default)");
    EXPECT_EQ(registry["x_ratio"].real, 0.5);
    EXPECT_FALSE(registry["x_tls"].is_set);
}

TEST(Registry, ValuesAreTypedAndSpeltOneWay) {
    const Registry registry =
        registry_of({in_file("x_mode", "SAFE"), in_file("x_path", "~/a::/b"), in_file("x_tls", "a, b")});
    EXPECT_EQ(registry["x_mode"].integer, 2);
    EXPECT_EQ(registry["x_mode"].text, "safe");
    EXPECT_EQ(registry["x_path"].text, "/home/a:/b");
    EXPECT_EQ(registry["x_tls"].text, "a,b");
}

TEST(Registry, AWrongValueIsAnErrorWithItsOrigin) {
    const auto error_for = [](const char* name, const char* value) {
        return thrown_by<SettingError>([&] { registry_of({in_file(name, value)}); });
    };
    EXPECT_THAT(error_for("x_radix", "4x"), says("'4x'", "x_radix", "site.conf:4", "integer"));
    EXPECT_THAT(error_for("x_radix", ""), says("''", "site.conf:4"));
    EXPECT_THAT(error_for("x_radix", "0"), says("1 to 8"));
    EXPECT_THAT(error_for("fan_out", "9"), says("fan_out", "1 to 8"));
    EXPECT_THAT(error_for("x_ratio", "1.01"), says("0 to 1"));
    EXPECT_THAT(error_for("x_mode", "slow"), says("auto, fast or safe"));
}

TEST(Registry, TheStrongestSettingOfAnyNameWinsAndTheOthersAreKept) {
    const Registry registry =
        registry_of({in_environment("fan_out", "5"), in_file("x_radix", "3"), in_file("x_radix", "4")});
    const Parameter& radix = registry.at("x_radix");
    EXPECT_EQ(radix.value.integer, 5);
    EXPECT_THAT(radix.shadowed,
                ElementsAre(testing::Field(&Setting::value, "4"), testing::Field(&Setting::value, "3")));
    EXPECT_EQ(&registry.at("fan_out"), &radix);
    EXPECT_THAT(registry.deprecations(), IsEmpty());
}

TEST(Registry, AWrongValueThatIsShadowedIsOnlyAProblem) {
    const Registry registry = registry_of({in_file("x_radix", "many"), in_environment("x_radix", "3")});
    EXPECT_EQ(registry["x_radix"].integer, 3);
    EXPECT_THAT(registry.problems(), ElementsAre(says("'many'", "site.conf:4", "environment")));
}

TEST(Registry, ADeprecatedNameWorksAndNamesItsSuccessor) {
    const Registry registry = registry_of({in_file("ways", "6")});
    EXPECT_EQ(registry["x_radix"].integer, 6);
    EXPECT_THAT(registry.deprecations(), ElementsAre(says("'ways'", "site.conf:4", "'x_radix'")));
}

TEST(Registry, AShadowedVariableIsLeftAloneUnlessItsParameterIsSet) {
    ::setenv("TENON_TEST_TLS", "theirs", 1);
    registry_of({}).export_variables("x");
    registry_of({in_file("x_tls", "ours"), in_environment("x_tls", "")}).export_variables("x");
    registry_of({in_file("x_tls", "ours")}).export_variables("another");
    EXPECT_STREQ(std::getenv("TENON_TEST_TLS"), "theirs");
    registry_of({in_file("x_tls", "ours")}).export_variables("x");
    EXPECT_STREQ(std::getenv("TENON_TEST_TLS"), "ours");
}

TEST(Registry, AWrongDeclarationDeclaresNothing) {
    const tenon_parameter good{.name = "good", .type = TENON_PARAMETER_TEXT};
    for (const tenon_parameter& wrong : {
             tenon_parameter{.name = "Bad Name", .type = TENON_PARAMETER_TEXT},
             tenon_parameter{.name = nullptr, .type = TENON_PARAMETER_TEXT},
             tenon_parameter{.name = "a", .type = 99},
             tenon_parameter{.name = "a", .type = TENON_PARAMETER_SIZE, .default_value = "big"},
             tenon_parameter{.name = "a", .type = TENON_PARAMETER_SIZE, .default_value = "1", .minimum = "2"},
             tenon_parameter{.name = "a", .type = TENON_PARAMETER_TEXT, .default_value = "b", .variable = "C"},
             tenon_parameter{.name = "a", .type = TENON_PARAMETER_TEXT, .synonyms = "x_radix"},
         }) {
        Registry registry = registry_of({});
        EXPECT_THROW(registry.declare(std::array{good, wrong}, "y"), std::invalid_argument);
        EXPECT_EQ(registry.find("y_good"), nullptr);
    }
}

/// Another rank's view of its own settings, after it has received rank 0's announcement.
Registry after_hearing(std::vector<Setting> of_rank_0, std::vector<Setting> own, bool on_another_node) {
    const Announcement announcement(Announcement::of(registry_of(std::move(of_rank_0))));
    announcement.adopt_into(own, on_another_node);
    Registry registry = registry_of(std::move(own));
    announcement.check(registry);
    return registry;
}

TEST(Agreement, ARankThatLacksAUniformSettingAdoptsIt) {
    EXPECT_EQ(after_hearing({in_environment("ways", "5")}, {in_file("x_radix", "3")}, false).at("x_radix").describe(),
              "x_radix = '5' (environment of rank 0)");
}

TEST(Agreement, OtherLaunchSettingsTravelOnlyToOtherNodes) {
    const std::vector<Setting> first = {in_environment("x_mode", "fast"), in_file("x_ratio", "1")};
    EXPECT_EQ(after_hearing(first, {}, false)["x_mode"].text, "auto");
    EXPECT_EQ(after_hearing(first, {}, true)["x_mode"].text, "fast");
    EXPECT_EQ(after_hearing(first, {}, true)["x_ratio"].text, "0.5");
    EXPECT_EQ(after_hearing(first, {in_environment("x_mode", "safe")}, true)["x_mode"].text, "safe");
}

TEST(Agreement, ValuesAreComparedAndNotTheirSpellings) {
    EXPECT_EQ(after_hearing({in_file("x_radix", "4")}, {in_environment("fan_out", "0x4")}, false)["x_radix"].integer,
              4);
}

TEST(Agreement, ADifferenceNamesTheKeyBothValuesAndTheirOrigins) {
    EXPECT_THAT(thrown_by<SettingError>(
                    [] { after_hearing({in_file("x_radix", "3")}, {in_environment("x_radix", "4")}, false); }),
                says("x_radix", "'4' (environment)", "'3' (site.conf:4)"));
    EXPECT_THAT(thrown_by<SettingError>([] { after_hearing({}, {in_environment("x_radix", "4")}, true); }),
                says("'2' (default)"));
}

}  // namespace
}  // namespace tenon::params
