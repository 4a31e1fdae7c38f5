// libmicrohttpd's functions, which are loaded at their first use, and the options that every server passes
// it.
#pragma once

#include <microhttpd.h>

#include <array>
#include <optional>
#include <stdexcept>
#include <string>

#include "os/lazy.h"
#include "server/http.h"

namespace fairfeed::server::mhd {

inline constexpr const char* libmicrohttpd = "libmicrohttpd.so.12";
FAIRFEED_LAZY(libmicrohttpd, MHD_add_connection);
FAIRFEED_LAZY(libmicrohttpd, MHD_add_response_header);
FAIRFEED_LAZY(libmicrohttpd, MHD_create_response_from_buffer);
FAIRFEED_LAZY(libmicrohttpd, MHD_create_response_from_callback);
FAIRFEED_LAZY(libmicrohttpd, MHD_destroy_response);
FAIRFEED_LAZY(libmicrohttpd, MHD_get_connection_info);
FAIRFEED_LAZY(libmicrohttpd, MHD_get_connection_values);
FAIRFEED_LAZY(libmicrohttpd, MHD_get_connection_values_n);
FAIRFEED_LAZY(libmicrohttpd, MHD_get_daemon_info);
FAIRFEED_LAZY(libmicrohttpd, MHD_get_timeout);
FAIRFEED_LAZY(libmicrohttpd, MHD_lookup_connection_value);
FAIRFEED_LAZY(libmicrohttpd, MHD_queue_response);
FAIRFEED_LAZY(libmicrohttpd, MHD_quiesce_daemon);
FAIRFEED_LAZY(libmicrohttpd, MHD_resume_connection);
FAIRFEED_LAZY(libmicrohttpd, MHD_run);
FAIRFEED_LAZY(libmicrohttpd, MHD_set_connection_option);
FAIRFEED_LAZY(libmicrohttpd, MHD_start_daemon);
FAIRFEED_LAZY(libmicrohttpd, MHD_stop_daemon);
FAIRFEED_LAZY(libmicrohttpd, MHD_suspend_connection);

/// Returns the value for MHD_OPTION_ARRAY, which points into `tls`.
inline std::array<MHD_OptionItem, 4> options_for(std::optional<Tls>& tls) {
  static std::string versions = "NORMAL:-VERS-TLS1.0:-VERS-TLS1.1";
  if (!tls) return {};
  return {{{MHD_OPTION_HTTPS_MEM_CERT, 0, tls->certificate.data()},
           {MHD_OPTION_HTTPS_MEM_KEY, 0, tls->key.data()},
           {MHD_OPTION_HTTPS_PRIORITIES, 0, versions.data()}}};
}

[[noreturn]] inline void fail_to_start(const std::optional<Tls>& tls) {
  throw std::runtime_error(tls ? "cannot start TLS; give a certificate and its own key, both in PEM"
                               : "cannot start HTTP");
}

inline int socket_of(MHD_Connection* connection) {
  return MHD_get_connection_info(connection, MHD_CONNECTION_INFO_CONNECTION_FD)->connect_fd;
}

/// Returns when the daemon must run next, though no descriptor is ready.
inline os::Clock::time_point due_time(MHD_Daemon* daemon) {
  MHD_UNSIGNED_LONG_LONG milliseconds = 0;
  return MHD_get_timeout(daemon, &milliseconds) == MHD_YES
             ? os::Clock::now() + std::chrono::milliseconds{milliseconds}
             : os::Clock::time_point::max();
}

}  // namespace fairfeed::server::mhd
