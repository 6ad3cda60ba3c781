# A component links to nothing of Tenon's, and exports one function.
module_flags = -module -avoid-version -rpath $(componentdir) -Wl,--version-script=$(srcdir)/contrib/packaging/component.map

# Those that need a library which not every machine has. A site's files may tune them all the same.
AM_CPPFLAGS += -DTENON_OPTIONAL_COMPONENTS='"transport_ofi,transport_ucx"'

# MODULES has the components that are not linked into the library.
component_LTLIBRARIES = $(MODULES)
EXTRA_LTLIBRARIES = $(components)
components = \
    tenon_barrier_central.la \
    tenon_barrier_dissemination.la \
    tenon_barrier_hierarchical.la \
    tenon_barrier_native.la \
    tenon_barrier_tree.la \
    tenon_coll_direct.la \
    tenon_coll_doubling.la \
    tenon_coll_hierarchical.la \
    tenon_coll_native.la \
    tenon_coll_ring.la \
    tenon_pacer_fifo.la \
    tenon_pacer_priority.la \
    tenon_rcache_interval.la \
    tenon_rcache_none.la \
    tenon_scheduler_fifo.la \
    tenon_scheduler_inline.la \
    tenon_scheduler_steal.la \
    tenon_transport_native.la \
    tenon_transport_shm.la \
    tenon_transport_tcp.la

tenon_barrier_central_la_LDFLAGS = $(module_flags)
tenon_barrier_central_la_SOURCES = components/barrier/central/central.cpp

tenon_barrier_dissemination_la_LDFLAGS = $(module_flags)
tenon_barrier_dissemination_la_SOURCES = components/barrier/dissemination/dissemination.cpp

tenon_barrier_hierarchical_la_LDFLAGS = $(module_flags)
tenon_barrier_hierarchical_la_SOURCES = components/barrier/hierarchical/hierarchical.cpp

tenon_barrier_native_la_LDFLAGS = $(module_flags)
tenon_barrier_native_la_SOURCES = components/barrier/native/native.cpp

tenon_barrier_tree_la_LDFLAGS = $(module_flags)
tenon_barrier_tree_la_SOURCES = components/barrier/tree/tree.cpp

tenon_coll_direct_la_LDFLAGS = $(module_flags)
nodist_tenon_coll_direct_la_SOURCES = unity/components/coll/direct.cpp

tenon_coll_doubling_la_LDFLAGS = $(module_flags)
nodist_tenon_coll_doubling_la_SOURCES = unity/components/coll/doubling.cpp

tenon_coll_hierarchical_la_LDFLAGS = $(module_flags)
tenon_coll_hierarchical_la_SOURCES = components/coll/hierarchical/hierarchical.cpp

tenon_coll_native_la_LDFLAGS = $(module_flags)
tenon_coll_native_la_SOURCES = components/coll/native/native.cpp

tenon_coll_ring_la_LDFLAGS = $(module_flags)
tenon_coll_ring_la_SOURCES = components/coll/ring/ring.cpp

tenon_rcache_interval_la_LDFLAGS = $(module_flags)
tenon_rcache_interval_la_LIBADD = libinterval.la
tenon_rcache_interval_la_SOURCES = components/rcache/interval/interval.cpp
noinst_LTLIBRARIES += libinterval.la
nodist_libinterval_la_SOURCES = unity/components/rcache/interval.cpp
unit_components_rcache_interval = $(patsubst %,components/rcache/interval/%.cpp,cache events monitor)

tenon_pacer_fifo_la_LDFLAGS = $(module_flags)
tenon_pacer_fifo_la_SOURCES = components/pacer/fifo/fifo.cpp

tenon_pacer_priority_la_LDFLAGS = $(module_flags)
tenon_pacer_priority_la_SOURCES = components/pacer/priority/priority.cpp

tenon_rcache_none_la_LDFLAGS = $(module_flags)
tenon_rcache_none_la_SOURCES = components/rcache/none/none.cpp

tenon_scheduler_fifo_la_LDFLAGS = $(module_flags)
tenon_scheduler_fifo_la_SOURCES = components/scheduler/fifo/fifo.cpp

tenon_scheduler_inline_la_LDFLAGS = $(module_flags)
tenon_scheduler_inline_la_SOURCES = components/scheduler/inline/inline.cpp

tenon_scheduler_steal_la_LDFLAGS = $(module_flags)
tenon_scheduler_steal_la_SOURCES = components/scheduler/steal/steal.cpp

tenon_transport_native_la_LDFLAGS = $(module_flags)
tenon_transport_native_la_SOURCES = components/transport/native/native.cpp

tenon_transport_shm_la_LDFLAGS = $(module_flags)
nodist_tenon_transport_shm_la_SOURCES = unity/components/transport/shm.cpp

# What the transports for networks share. It is linked into each of them.
noinst_LTLIBRARIES += libnetwork.la
nodist_libnetwork_la_SOURCES = unity/components/common/network.cpp unity/components/common/utils.cpp
unit_components_common_utils = utils/interfaces.cpp utils/socket.cpp utils/string_list.cpp

tenon_transport_tcp_la_LDFLAGS = $(module_flags)
tenon_transport_tcp_la_LIBADD = libtcp.la libnetwork.la
tenon_transport_tcp_la_SOURCES =
nodist_EXTRA_tenon_transport_tcp_la_SOURCES = link_as_cxx.cpp
noinst_LTLIBRARIES += libtcp.la
nodist_libtcp_la_SOURCES = unity/components/transport/tcp.cpp

# A transport on a library is two modules. Only the second is linked to the library, and the first loads it when needed.
# The second is never built in, since every process would then load the library.
link_flags = -module -avoid-version -Wl,--version-script=$(srcdir)/contrib/packaging/link.map
AM_CPPFLAGS += $(LIBFABRIC_CFLAGS) $(UCX_CFLAGS)

if HAVE_LIBFABRIC
components += tenon_transport_ofi.la
component_LTLIBRARIES += link_ofi.la
endif
tenon_transport_ofi_la_LDFLAGS = $(module_flags)
tenon_transport_ofi_la_LIBADD = libnetwork.la $(HWLOC_LIBS) -ldl
tenon_transport_ofi_la_SOURCES = components/transport/ofi/ofi.cpp
link_ofi_la_LDFLAGS = $(link_flags)
link_ofi_la_LIBADD = libnetwork.la $(LIBFABRIC_LIBS)
link_ofi_la_SOURCES = components/transport/ofi/rail.cpp components/transport/ofi/provider.cpp

if HAVE_UCX
components += tenon_transport_ucx.la
component_LTLIBRARIES += link_ucx.la
endif
tenon_transport_ucx_la_LDFLAGS = $(module_flags)
tenon_transport_ucx_la_LIBADD = libnetwork.la $(HWLOC_LIBS) -ldl
tenon_transport_ucx_la_SOURCES = components/transport/ucx/ucx.cpp
link_ucx_la_LDFLAGS = $(link_flags)
link_ucx_la_LIBADD = libnetwork.la $(UCX_LIBS)
link_ucx_la_SOURCES = components/transport/ucx/rail.cpp
