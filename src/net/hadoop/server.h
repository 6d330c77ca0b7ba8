#pragma once

#include <memory>

#include "base/ip_address.h"
#include "base/tcp.h"
#include "journal/node/node.h"

namespace varve::net {

// Answers Hadoop IPC for a node, which must outlive the server, as must `allowed`. Each
// connection's calls run in order, on the thread that read them.
std::unique_ptr<TcpServer> serve_hadoop_ipc(TcpListener listener, journal::Node& node,
                                            const AllowList* allowed = nullptr);

}  // namespace varve::net
