#pragma once

#include <string>
#include <string_view>

namespace varve::net {

// See sd_notify(3). `path` is $NOTIFY_SOCKET, and may be empty. If this fails, systemd gives up
// waiting and says so.
void notify_systemd(std::string path, std::string_view state);

}  // namespace varve::net
