# It needs only `pkg-config tenon-mca`, and a C++20 compiler.
module = tenon_coll_tally.so
componentdir ?= $(shell pkg-config --variable=componentdir tenon-mca)
destination = $(DESTDIR)$(or $(componentdir),$(error pkg-config does not find tenon-mca. Set PKG_CONFIG_PATH, or componentdir))
CXXFLAGS ?= -O2 -g -Wall -Wextra

$(module): tally.cpp
	$(CXX) -std=c++20 -shared -fPIC -fvisibility=hidden $(shell pkg-config --cflags tenon-mca) $(CPPFLAGS) $(CXXFLAGS) $< \
	    -Wl,-z,defs $(LDFLAGS) -o $@

install: $(module)
	install -D -m 755 $< '$(destination)/$<'

clean:
	rm -f $(module)

.PHONY: install clean
