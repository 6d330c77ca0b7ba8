#pragma once

#include "journal/node/node.h"
#include "net/http/origins.h"

namespace varve::net {

// A journal node's HTTP port: GET /getJournal sends a segment, as Hadoop's servlet does.
HttpResponse answer_get_journal(journal::Node& node, const HttpRequest& request);

// Refuses a request to that port if a web page has made it.
Status keep_pages_from_node(const WebSite& site, const HttpRequest& request);

}  // namespace varve::net
