// An LD_PRELOAD library that makes the PMIx server hang when it is told to stop. PMIx 4.2 sometimes does that after a
// rank has died while connecting.
#include <pmix_server.h>
#include <unistd.h>

extern "C" [[gnu::visibility("default")]] pmix_status_t PMIx_server_finalize() {
    for (;;) ::pause();
}
