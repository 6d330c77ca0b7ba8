#pragma once

#include "journal/node/node.h"
#include "net/http/origins.h"

namespace varve::net {

// A journal node's HTTP port: GET /getJournal sends a segment, as Hadoop's servlet does.
// No web page may ask for one.
HttpResponse answer_get_journal(journal::Node& node, const WebSite& site,
                                const HttpRequest& request);

}  // namespace varve::net
