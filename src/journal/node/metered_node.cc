#include "journal/node/metered_node.h"

#include "base/metrics.h"

namespace varve::journal {
namespace {

const metrics::Family<metrics::Counter> kNodeCalls("varve_node_calls_total",
                                                   "Calls that this journal node has answered",
                                                   {"method", "outcome"});
const metrics::Family<metrics::Histogram> kNodeCallSeconds("varve_node_call_duration_seconds",
                                                           "How long they took, with their syncs",
                                                           {"method"});

class MeteredNode final : public Node {
 public:
  explicit MeteredNode(std::unique_ptr<Node> inner) : inner_(std::move(inner)) {}

  Answer call(Method method, std::string_view request) override {
    const metrics::Stopwatch watch;
    Answer answer = inner_->call(method, request);
    kNodeCallSeconds.with({method_name(method)}).observe(watch.seconds());
    kNodeCalls.with({method_name(method), answer ? "ok" : "refused"}).add();
    return answer;
  }

  Result<SegmentFile> segment(const SegmentQuery& query) override { return inner_->segment(query); }
  void repair(const Cancellation& stop) override { inner_->repair(stop); }

 private:
  std::unique_ptr<Node> inner_;
};

}  // namespace

std::unique_ptr<Node> metered(std::unique_ptr<Node> node) {
  return std::make_unique<MeteredNode>(std::move(node));
}

}  // namespace varve::journal
