# Examples use only the installed API, and install apart from the commands.
exampledir = $(pkglibexecdir)/examples
example_PROGRAMS = bfs heat wordcount

bfs_LDADD = libtenon.la
bfs_SOURCES = \
    contrib/examples/bfs/bfs.cpp \
    contrib/examples/bfs/edge_list.hpp \
    contrib/examples/bfs/graph.hpp

heat_LDADD = libtenon.la
heat_SOURCES = \
    contrib/examples/heat/heat.cpp \
    contrib/examples/heat/plate.hpp

wordcount_LDADD = libtenon.la
wordcount_SOURCES = \
    contrib/examples/wordcount/wordcount.cpp \
    contrib/examples/wordcount/word_reader.hpp
