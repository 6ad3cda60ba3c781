#!/bin/sh
# plot.sh RESULTS >CHART.svg
#
# Draws what sweep.sh has printed into RESULTS, with one panel for each model. It needs gnuplot.
set -eu
[ $# = 1 ] || { echo 'usage: plot.sh RESULTS >CHART.svg' >&2 && exit 2; }
points=$(awk '$3 == "compute" { sub(":", "", $2); print $1, $2, $7 / $4, $10 / $4, $13 / $4 }' "$1")
[ -n "$points" ] || { echo "plot.sh: $1 has no line of sweep.sh" >&2 && exit 1; }
models=$(echo "$points" | cut -d ' ' -f 1 | uniq | xargs)
count=$(echo "$models" | wc -w)

gnuplot <<EOF
\$points << END
$points
END
set terminal svg size 440 * $count, 340 font 'sans-serif,12' background 'white'
set multiplot layout 1, $count
set key top left Left reverse
set grid lc '#dddddd' dt solid
set border 3
set tics nomirror
set logscale x
set xtics ('1/3' 1/3., 0.6, 1, 1.7, 3)
set xrange [0.3:3.3]
set yrange [0:4]
set ytics 1
set xlabel 'link time / compute time'
set ylabel 'iteration / compute time'
of(model, pacer, figure) = strcol(1) eq model && strcol(2) eq pacer ? column(figure) : NaN
set datafile missing NaN
do for [model in '$models'] {
    set title model
    plot \$points using 3:(of(model, 'fifo', 5)) with linespoints pt 5 ps 0.6 lw 2 lc '#d55e00' title 'fifo', \
        '' using 3:(of(model, 'priority', 5)) with linespoints pt 7 ps 0.6 lw 2 lc '#0072b2' title 'priority', \
        '' using 3:(of(model, 'priority', 4)) with lines dt 2 lw 2 lc 'black' title 'bound'
}
EOF
