#pragma once

#include <functional>
#include <memory>
#include <string>

#include "duplication/remotes.h"
#include "net/grpc/credentials.h"

namespace varve::net {

// A streaming call on a connection of its own. Unlike a ClientCall it reads while it writes, so
// that a long round trip holds nothing up. See duplication::Remotes::dial.
std::unique_ptr<duplication::Link> open_duplex_link(const std::string& address,
                                                    const std::string& path,
                                                    std::function<void()> wake,
                                                    const Credentials& credentials = {});

}  // namespace varve::net
