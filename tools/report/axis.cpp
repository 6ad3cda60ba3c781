#include "tools/report/axis.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <utility>

namespace tenon::tools {
namespace {

constexpr int most_ticks = 7;

// A bound that is meant to be round may miss its tick by this much, relative to the step.
constexpr double tick_tolerance = 1e-9;

// Dividing by a power of ten gives the double that is nearest to 0.3. Multiplying by 0.1 does not.
double times_power_of_ten(double digits, int exponent) {
    return exponent < 0 ? digits / std::pow(10.0, -exponent) : digits * std::pow(10.0, exponent);
}

int exponent_of(double value) { return static_cast<int>(std::floor(std::log10(value))); }

std::vector<double> ticks_in_decades(double low, double high, const std::vector<double>& digits, int stride) {
    std::vector<double> ticks;
    for (int exponent = exponent_of(low); exponent <= exponent_of(high) + 1; ++exponent) {
        if (exponent % stride != 0) continue;
        for (const double digit : digits) {
            const double tick = times_power_of_ten(digit, exponent);
            if (tick >= low * (1 - tick_tolerance) && tick <= high * (1 + tick_tolerance)) ticks.push_back(tick);
        }
    }
    return ticks;
}

}  // namespace

std::vector<double> linear_ticks(double low, double high, int most, double least_step) {
    const double width = high - low;
    if (!std::isfinite(width) || width <= std::max({std::abs(low), std::abs(high), 1e-290}) * 1e-10) return {};
    for (int exponent = exponent_of(width / most) - 1;; ++exponent) {
        for (const double digit : {1, 2, 5}) {
            const double step = times_power_of_ten(digit, exponent);
            const auto first = static_cast<std::int64_t>(std::ceil(low / step - tick_tolerance));
            const auto last = static_cast<std::int64_t>(std::floor(high / step + tick_tolerance));
            if (step < least_step || last - first >= most) continue;
            std::vector<double> ticks;
            for (std::int64_t multiple = first; multiple <= last; ++multiple)
                ticks.push_back(times_power_of_ten(static_cast<double>(multiple) * digit, exponent));
            return ticks;
        }
    }
}

std::vector<double> logarithmic_ticks(double low, double high, int most) {
    if (!(low > 0) || !std::isfinite(high)) return {};
    if (high < 10 * low) return linear_ticks(low, high, most);
    std::vector<double> ticks = ticks_in_decades(low, high, {1, 2, 5}, 1);
    for (int stride = 1; std::ssize(ticks) > most; ++stride) ticks = ticks_in_decades(low, high, {1}, stride);
    return ticks;
}

std::string tick_label(double tick) {
    const std::string in_full = fmt::format("{:.12g}", tick);
    const std::string with_exponent = fmt::format("{:.6g}", tick);
    const bool is_large = std::abs(tick) >= 1e7 && with_exponent.size() < in_full.size();
    return is_large && std::stod(with_exponent) == tick ? with_exponent : in_full;
}

Axis::Axis(Range values, Range positions, bool is_logarithmic, std::vector<double> ticks)
    : values_(values), positions_(positions), is_logarithmic_(is_logarithmic), ticks_(std::move(ticks)) {}

Axis Axis::linear(Range values, Range positions, double least_step) {
    return {values, positions, false, linear_ticks(values.first, values.last, most_ticks, least_step)};
}

Axis Axis::logarithmic(Range values, Range positions) {
    for (double* end : {&values.first, &values.last}) *end = std::clamp(*end, 1e-300, 1e300);
    return {values, positions, true, logarithmic_ticks(values.first, values.last, most_ticks)};
}

Axis Axis::from_zero(double largest, Range positions) {
    if (!(largest > 1e-200)) largest = 1;
    const std::vector<double> ticks = linear_ticks(0, largest, most_ticks - 1);
    return linear({0, ticks.back() >= largest ? ticks.back() : ticks.back() + ticks.at(1)}, positions);
}

double Axis::position(double value) const {
    const auto scaled = [this](double plain) { return is_logarithmic_ ? std::log(plain) : plain; };
    const double width = scaled(values_.last) - scaled(values_.first);
    const double offset = scaled(std::clamp(value, values_.first, values_.last)) - scaled(values_.first);
    return std::lerp(positions_.first, positions_.last, width > 0 ? offset / width : 0.5);
}

std::string Axis::draw_vertical(Range across) const {
    std::string svg;
    for (const double tick : ticks_) {
        svg += fmt::format(R"(<path class="grid" d="M{} {:.1f}H{}"/>)"
                           R"(<text x="{}" y="{:.1f}" text-anchor="end">{}</text>)",
                           across.first, position(tick), across.last, across.first - 8, position(tick) + 4,
                           tick_label(tick));
    }
    return svg;
}

std::string Axis::draw_horizontal(Range across) const {
    std::string svg;
    for (const double tick : ticks_) {
        svg += fmt::format(R"(<path class="grid" d="M{0:.1f} {1}V{2}"/>)"
                           R"(<text x="{0:.1f}" y="{3}" text-anchor="middle">{4}</text>)",
                           position(tick), across.first, across.last, across.last + 16, tick_label(tick));
    }
    return svg;
}

}  // namespace tenon::tools
