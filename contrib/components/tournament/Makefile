# It needs only `pkg-config tenon-mca`, and a C compiler.
module = tenon_barrier_tournament.so
componentdir ?= $(shell pkg-config --variable=componentdir tenon-mca)
destination = $(DESTDIR)$(or $(componentdir),$(error pkg-config does not find tenon-mca. Set PKG_CONFIG_PATH, or componentdir))
CFLAGS ?= -O2 -g -Wall -Wextra

$(module): tournament.c
	$(CC) -std=c11 -shared -fPIC -fvisibility=hidden $(shell pkg-config --cflags tenon-mca) $(CPPFLAGS) $(CFLAGS) $< \
	    -Wl,-z,defs $(LDFLAGS) -o $@

install: $(module)
	install -D -m 755 $< '$(destination)/$<'

clean:
	rm -f $(module)

.PHONY: install clean
