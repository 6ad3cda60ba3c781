// For LD_PRELOAD: a PMIx whose server cannot stop, as PMIx 4.2's now and then after a rank has died while connecting.
#include <pmix_server.h>
#include <unistd.h>

extern "C" [[gnu::visibility("default")]] pmix_status_t PMIx_server_finalize() {
    for (;;) ::pause();
}
