# Examples use only the installed API, and install apart from the commands.
exampledir = $(pkglibexecdir)/examples
example_PROGRAMS = wordcount

wordcount_LDADD = libtenon.la
wordcount_SOURCES = \
    contrib/examples/wordcount/wordcount.cpp \
    contrib/examples/wordcount/word_reader.hpp
