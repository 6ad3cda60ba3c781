# Examples use only the installed API, and install apart from the commands.
exampledir = $(pkglibexecdir)/examples
example_PROGRAMS = bfs heat integrate replay train wordcount

bfs_LDADD = libtenon.la
bfs_SOURCES = contrib/examples/bfs/bfs.cpp

heat_LDADD = libtenon.la
heat_SOURCES = contrib/examples/heat/heat.cpp

integrate_LDADD = libtenon.la -ldl
integrate_SOURCES = contrib/examples/integrate/integrate.cpp

replay_LDADD = libtenon.la
replay_SOURCES = contrib/examples/replay/replay.cpp
EXTRA_DIST += contrib/examples/replay/plot.sh contrib/examples/replay/sweep.sh

train_LDADD = libtenon.la
train_SOURCES = contrib/examples/train/train.cpp

wordcount_LDADD = libtenon.la
wordcount_SOURCES = contrib/examples/wordcount/wordcount.cpp
