# It needs `pkg-config tenon-mca tbb` (oneTBB 2021.6 or later), and a C++20 compiler.
module = tenon_scheduler_tbb.so
componentdir ?= $(shell pkg-config --variable=componentdir tenon-mca)
destination = $(DESTDIR)$(or $(componentdir),$(error pkg-config does not find tenon-mca. Set PKG_CONFIG_PATH, or componentdir))
CXXFLAGS ?= -O2 -g -Wall -Wextra

# oneTBB's threads may outlive the runtime, so the module is never unloaded.
$(module): tbb.cpp
	$(CXX) -std=c++20 -shared -fPIC -pthread -fvisibility=hidden $(shell pkg-config --cflags tenon-mca tbb) $(CPPFLAGS) \
	    $(CXXFLAGS) $< -Wl,-z,defs -Wl,-z,nodelete $(LDFLAGS) $(shell pkg-config --libs tbb) -o $@

install: $(module)
	install -D -m 755 $< '$(destination)/$<'

clean:
	rm -f $(module)

.PHONY: install clean
