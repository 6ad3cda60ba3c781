# It needs only `pkg-config tenon-mca`, and a C compiler.
module = tenon_barrier_tournament.so
componentdir ?= $(shell pkg-config --variable=componentdir tenon-mca)
CFLAGS ?= -O2 -g -Wall -Wextra

$(module): tournament.c
	$(CC) -std=c11 -shared -fPIC -fvisibility=hidden $(shell pkg-config --cflags tenon-mca) $(CPPFLAGS) $(CFLAGS) $< \
	    -Wl,-z,defs $(LDFLAGS) -o $@

install: $(module)
	install -D -m 755 $< '$(DESTDIR)$(componentdir)/$<'

clean:
	rm -f $(module)

.PHONY: install clean
