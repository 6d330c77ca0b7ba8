#include "sink/fake_store.h"

#include <fmt/format.h>
#include <gtest/gtest.h>

#include <algorithm>
#include <set>

#include "base/bytes.h"
#include "sink/last_words.h"

namespace varve::sink {
namespace {

using materialize::Request;
using materialize::Response;
using Pattern = FakeStore::Pattern;
using Fault = FakeStore::Fault;

std::string unpacked_text(ByteReader& in) {
  std::string text;
  while (in.ok()) {
    const std::uint8_t byte = in.byte();
    if (byte == 0 && !in.rest().starts_with('\xff')) break;
    if (byte == 0) in.byte();
    text += static_cast<char>(byte);
  }
  return text;
}

std::string unpacked_item(ByteReader& in) {
  const int code = in.byte();
  if (code == 0x00) return "null";
  if (code == 0x01) return unpacked_text(in);
  if (code == 0x02) return '"' + unpacked_text(in) + '"';
  if (code == 0x26 || code == 0x27) return code == 0x27 ? "true" : "false";
  if (code == 0x21) {
    const auto bits = in.big_endian<std::uint64_t>();
    return fmt::format("{}d", std::bit_cast<double>(bits >> 63 != 0 ? bits << 1 >> 1 : ~bits));
  }
  EXPECT_LE(std::abs(code - 0x14), 8);
  std::uint64_t magnitude = 0;
  for (int i = 0; i < std::abs(code - 0x14); ++i) {
    magnitude = magnitude << 8 | static_cast<std::uint8_t>(in.byte() ^ (code < 0x14 ? 0xff : 0));
  }
  return fmt::format("{}{}", code < 0x14 ? "-" : "", magnitude);
}

class FakeConnector final : public Connection {
 public:
  explicit FakeConnector(FakeStore& store) : store_(store) {}

  Result<std::size_t> exchange(std::string_view out, std::string& in, Millis wait) override {
    if (death_) {
      LastWords words;
      words.hear(*death_);
      return std::unexpected(words.error("exited with status 1"));
    }
    if (hung_ || out.empty()) {
      store_.clock.advance(wait);
      return 0;
    }
    const std::size_t size = frame_size(out).value_or(0);
    Request request;
    EXPECT_TRUE(request.ParseFromString(std::string(out.substr(kFrameHeader, size))));
    const Fault fault = store_.fault ? store_.fault(request) : Fault::kNone;
    store_.requests.push_back(request);
    responses_.clear();
    if (fault != Fault::kDieBefore) take(request);
    hung_ = fault == Fault::kHang;
    if (fault == Fault::kDieBefore || fault == Fault::kDieAfter) death_ = store_.dying_words;
    if (fault == Fault::kGarble) in += "Listening on port 6060\n";
    if (death_ || hung_) responses_.clear();
    for (Response& response : responses_) {
      if (store_.amend) store_.amend(response);
      put_frame_header(in, response.ByteSizeLong());
      in += response.SerializeAsString();
    }
    return kFrameHeader + size;
  }

 private:
  enum class Phase : std::uint8_t { kNew, kCommitted, kLoading, kStoring };

  void expect_phase(Phase now, Phase next) { EXPECT_EQ(std::exchange(phase_, next), now); }

  void take(const Request& request) {
    if (request.has_spec()) return spec();
    if (request.has_validate()) return validate(request.validate());
    if (request.has_open()) return open(request);
    if (request.has_load()) return load(request.load());
    if (request.has_flush()) return flush(request.flush());
    if (request.has_store()) return store(request.store());
    if (request.has_start_commit()) return start_commit(request.start_commit());
    if (request.has_acknowledge()) return acknowledge();
    expect_phase(Phase::kNew, Phase::kNew);
    responses_.emplace_back().mutable_applied();
  }

  void spec() {
    Response::Spec& spec = *responses_.emplace_back().mutable_spec();
    spec.set_protocol(3032023);
    spec.set_config_schema_json(fmt::format(
        R"({{"x-varve":{},"properties":{{"login":{{"oneOf":[{{"properties":{{"token":{{"secret":true}}}}}}]}}}}}})",
        store_.own ? 1 : 0));
    spec.set_resource_config_schema_json(
        R"({"properties":{"to":{"x-collection-name":true},"append":{"x-delta-updates":true}}})");
  }

  void validate(const Request::Validate& validate) {
    using Constraint = Response::Validated::Constraint;
    Response::Validated& validated = *responses_.emplace_back().mutable_validated();
    for (const auto& binding : validate.bindings()) {
      const std::string& resource = binding.resource_config_json();
      auto& answer = *validated.add_bindings();
      const std::size_t name = resource.find(R"("to":")") + 6;
      answer.add_resource_path(resource.substr(name, resource.size() - name - 2));
      answer.set_delta_updates(resource.contains(R"("append":true)"));
      for (const flow::Projection& projection : binding.collection().projections()) {
        const bool meta = projection.ptr().starts_with("/_meta/");
        const bool wanted =
            store_.meta_fields || (answer.delta_updates() && projection.ptr() != "/_meta/uuid");
        auto& constraint = *answer.add_projection_constraints();
        constraint.set_field(projection.field());
        Constraint::Type type =
            meta && !wanted ? Constraint::FIELD_FORBIDDEN : Constraint::FIELD_OPTIONAL;
        if (projection.ptr().empty()) type = Constraint::LOCATION_REQUIRED;
        constraint.mutable_constraint()->set_type(type);
      }
    }
  }

  void open(const Request& request) {
    expect_phase(Phase::kNew, Phase::kCommitted);
    spec_ = request.open().materialization();
    state_ = request.open().state_json();
    Response::Opened& opened = *responses_.emplace_back().mutable_opened();
    if (store_.pattern == Pattern::kFenced)
      *opened.mutable_runtime_checkpoint() = store_.checkpoint;
    if (request.internal() != "read") {
      fence_ = ++store_.fence;
      return;
    }
    for (std::uint32_t i = 0; std::cmp_less(i, spec_.bindings_size()); ++i) {
      for (const auto& [key, row] : table(i).rows) loaded(i, row);
    }
    responses_.emplace_back().mutable_flushed();
  }

  const flow::MaterializationSpec::Binding& binding(std::uint32_t i) {
    return spec_.bindings(static_cast<int>(i));
  }
  FakeStore::Table& table(std::uint32_t i) { return store_.tables[binding(i).resource_path(0)]; }

  void loaded(std::uint32_t i, const FakeStore::Row& row) {
    Response::Loaded& loaded = *responses_.emplace_back().mutable_loaded();
    loaded.set_binding(i);
    loaded.set_doc_json(row.document);
  }

  void load(const Request::Load& load) {
    expect_phase(Phase::kLoading, Phase::kLoading);
    EXPECT_FALSE(binding(load.binding()).delta_updates());
    EXPECT_TRUE(keys_.emplace(load.binding(), load.key_packed()).second);
    const auto& rows = table(load.binding()).rows;
    const auto found = rows.find(unpacked(load.key_packed()));
    if (found != rows.end()) loaded(load.binding(), found->second);
  }

  void flush(const Request::Flush& flush) {
    expect_phase(Phase::kLoading, Phase::kStoring);
    keys_.clear();
    for (const auto& begin : flush.backfill_begins()) {
      if (store_.own) writes_.emplace_back([&emptied = table(begin.binding())] { emptied = {}; });
    }
    responses_.emplace_back().mutable_flushed();
  }

  void store(const Request::Store& store) {
    expect_phase(Phase::kStoring, Phase::kStoring);
    const bool delta = binding(store.binding()).delta_updates();
    const std::pair key(store.binding(), store.key_packed());
    EXPECT_TRUE(store_.own ? delta || !keys_.contains(key)
                           : keys_.empty() || *keys_.rbegin() < key);
    keys_.insert(key);
    writes_.emplace_back([&to = table(store.binding()), store, delta, hard = store_.hard_delete] {
      const std::string text = unpacked(store.key_packed());
      const FakeStore::Row row{unpacked(store.values_packed()), store.doc_json(), store.delete_()};
      EXPECT_EQ(store.exists(), to.rows.contains(text)) << text;
      if (delta) {
        to.appended.push_back(text + ": " + row.values);
      } else if (hard && store.delete_() && store.exists()) {
        to.rows.erase(text);
      } else {
        to.rows[text] = {row.values, row.document, row.deleted && !hard};
      }
    });
    if (store_.pattern == Pattern::kDirect) take_writes()();
  }

  std::function<void()> take_writes() {
    return [writes = std::exchange(writes_, {})] {
      for (const auto& write : writes) write();
    };
  }

  void start_commit(const Request::StartCommit& commit) {
    expect_phase(Phase::kStoring, Phase::kCommitted);
    keys_.clear();
    Response::StartedCommit& started = *responses_.emplace_back().mutable_started_commit();
    commit_ = [&store = store_, write = take_writes(), checkpoint = commit.runtime_checkpoint()] {
      write();
      store.checkpoint = checkpoint;
      if (store.committed) store.committed();
    };
    if (store_.pattern == Pattern::kStaged) {
      state_ = fmt::format(R"({{"staged":{}}})", store_.requests.size());
      started.mutable_state()->set_updated_json(state_);
      store_.staged[state_] = std::exchange(commit_, nullptr);
    } else if (store_.requests.size() % 2 == 0) {
      // A commit that has started may finish before or after the runtime notes it.
      finish_commit();
    }
  }

  void finish_commit() {
    if (!commit_) return;
    if (store_.pattern == Pattern::kFenced && store_.fence != fence_) {
      death_ = "fenced off";
    } else {
      std::exchange(commit_, nullptr)();
    }
  }

  void acknowledge() {
    expect_phase(Phase::kCommitted, Phase::kLoading);
    finish_commit();
    if (const auto staged = store_.staged.extract(state_)) staged.mapped()();
    responses_.emplace_back().mutable_acknowledged();
  }

  FakeStore& store_;
  Phase phase_ = Phase::kNew;
  flow::MaterializationSpec spec_;
  std::string state_;
  std::uint64_t fence_ = 0;
  std::set<std::pair<std::uint32_t, std::string>> keys_;
  std::vector<std::function<void()>> writes_;
  std::function<void()> commit_;
  std::vector<Response> responses_;
  std::optional<std::string> death_;
  bool hung_ = false;
};

}  // namespace

std::string unpacked(std::string_view packed) {
  ByteReader in(packed);
  std::vector<std::string> items;
  while (!in.rest().empty()) items.push_back(unpacked_item(in));
  EXPECT_TRUE(in.ok());
  return fmt::format("{}", fmt::join(items, " "));
}

Result<std::unique_ptr<Connection>> FakeStore::connect() {
  return std::make_unique<FakeConnector>(*this);
}

std::vector<std::string> FakeStore::lines() const {
  std::vector<std::string> lines;
  for (const auto& [name, table] : tables) {
    for (const auto& [key, row] : table.rows) {
      if (!row.deleted) lines.push_back(fmt::format("{} {}: {}", name, key, row.values));
    }
    for (const std::string& line : table.appended)
      lines.push_back(fmt::format("{} {}", name, line));
  }
  std::ranges::sort(lines);
  return lines;
}

std::vector<Request> FakeStore::received(bool (Request::*kind)() const) const {
  std::vector<Request> found;
  std::ranges::copy_if(requests, std::back_inserter(found), kind);
  return found;
}

}  // namespace varve::sink
