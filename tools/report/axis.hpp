// The axes of the reports' charts, with ticks at round numbers.
#pragma once

#include <string>
#include <vector>

namespace tenon::tools {

/// The multiples of a step from `low` to `high`. The step is 1, 2 or 5 times a power of ten: the smallest that gives at
/// most `most` ticks, and is not below `least_step`. Empty unless the range is finite, and wide enough to divide.
std::vector<double> linear_ticks(double low, double high, int most, double least_step = 0);

/// At most `most` ticks for a logarithmic axis from `low` to `high`, which are above 0. They are powers of ten, with
/// their doubles and fivefolds if there is room. A range of less than a factor of ten gets linear ticks.
std::vector<double> logarithmic_ticks(double low, double high, int most);

/// The tick's number, without the noise of binary fractions.
std::string tick_label(double tick);

/// Maps values to positions in a chart. A value out of range gets the position of the nearer end.
class Axis {
public:
    struct Range {
        double first;
        double last;
    };

    static Axis linear(Range values, Range positions, double least_step = 0);
    static Axis logarithmic(Range values, Range positions);

    /// A linear axis from 0 to the first tick that is not below `largest`.
    static Axis from_zero(double largest, Range positions);

    [[nodiscard]] double position(double value) const;

    /// SVG for the ticks of a vertical axis: a grid line over `across`, and a label to the left of it.
    [[nodiscard]] std::string draw_vertical(Range across) const;

    /// The same for a horizontal axis. The labels are below the lines.
    [[nodiscard]] std::string draw_horizontal(Range across) const;

private:
    Axis(Range values, Range positions, bool is_logarithmic, std::vector<double> ticks);

    Range values_;
    Range positions_;
    bool is_logarithmic_;
    std::vector<double> ticks_;
};

}  // namespace tenon::tools
