#include "base/logging.h"
#include "cli/options/access_options.h"
#include "cli/options/tls_options.h"
#include "cli/server/server_part.h"
#include "cli/text.h"
#include "duplication/admission.h"
#include "duplication/site.h"
#include "net/grpc/duplication_calls.h"
#include "net/thrift/meta_server.h"

namespace varve::cli {
namespace {

class DuplicationPart final : public ServerPart {
 public:
  [[nodiscard]] std::string_view section() const override { return "Duplication"; }

  Parameters parameters() override {
    return {{"--cluster-name", "NAME", "What other clusters call this one",
             [this](std::string_view text) {
               name_ = text;
               return duplication::check_cluster_name(text);
             }},
            {"--remote", "NAME=ADDR[,ADDR]", "Another cluster, and its servers; https:// for TLS",
             [this](std::string_view text) { return add_remote(text); }, Parameter::Use::kRepeated},
            {"--remote-token", "NAME=env:VAR|file:PATH", "The token to show that cluster",
             [this](std::string_view text) { return add_token(text); }, Parameter::Use::kRepeated},
            {"--meta", "HOST:PORT", "Answer Pegasus's tools there (off)", into(meta_.listen)},
            {"--meta-allow", "ADDRESS[/BITS]", "Who may connect to --meta", into(meta_.allow),
             Parameter::Use::kRepeated}};
  }

  [[nodiscard]] Status validate(bool insecure) const override {
    if (!remotes_.empty() && name_.empty()) {
      return fail(Code::kInvalid, "this cluster needs a name too", "--remote",
                  "add --cluster-name NAME");
    }
    if (remotes_.contains(name_)) {
      return fail(Code::kInvalid, quote(name_) + " is this cluster's own name", "--remote",
                  "name only other clusters");
    }
    for (const auto& [name, token] : tokens_) {
      if (remotes_.contains(name)) continue;
      return fail(Code::kInvalid, "no --remote is called " + quote(name), "--remote-token",
                  "add --remote " + name + "=HOST:PORT");
    }
    return net::thrift::check_meta_options(meta_, insecure);
  }

  Status open(Serving& serving) override {
    const service::Host& host = serving.host;
    host_ = &host;
    duplication::Site site = {host.engine, name_};
    net::RemoteClusterMap clusters;
    for (const auto& [name, remote] : remotes_) {
      site.remotes.insert(name);
      net::RemoteOptions& cluster = clusters[name];
      cluster = {remote.addresses, {tokens_[name]}};
      if (remote.tls) cluster.credentials.tls = serving.security.trust;
    }
    duplications_ =
        service::local_duplications(std::move(site), net::remote_clusters(std::move(clusters)));
    net::add_duplications(serving.methods, *duplications_);
    serving.duplications = duplications_.get();
    return {};
  }

  Status start(const std::string& /*endpoint*/) override {
    if (meta_.listen.empty()) return {};
    VARVE_ASSIGN(meta_server_, net::thrift::start_meta_server(meta_, *host_, *duplications_));
    announce("Pegasus meta listening on " + meta_server_->address());
    return {};
  }

 private:
  // A later one replaces an earlier one of its name, as options override a file's settings.
  Status add_remote(std::string_view text) {
    const std::size_t equals = text.find('=');
    if (equals == std::string_view::npos) {
      return fail(Code::kInvalid, quote(text) + " has no name or no address", {},
                  "write it as NAME=HOST:PORT, such as west=10.0.0.7:4334");
    }
    const std::string name(text.substr(0, equals));
    VARVE_TRY(duplication::check_cluster_name(name));
    VARVE_ASSIGN(remotes_[name], parse_server_addresses(text.substr(equals + 1)));
    return remotes_[name].addresses.empty() ? fail(Code::kInvalid, name + " has no address")
                                            : Status();
  }

  Status add_token(std::string_view text) {
    const std::size_t equals = text.find('=');
    const std::string name(text.substr(0, equals));
    // What was given is not quoted, in case it is the token itself.
    if (equals == std::string_view::npos || !duplication::check_cluster_name(name)) {
      return fail(Code::kInvalid, "it does not begin with a cluster's name", {},
                  "write it as NAME=env:VARIABLE or NAME=file:PATH");
    }
    VARVE_ASSIGN(tokens_[name], read_token_reference(text.substr(equals + 1)));
    return {};
  }

  std::string name_;
  std::map<std::string, ServerAddresses> remotes_;
  std::map<std::string, std::string> tokens_;
  net::thrift::MetaOptions meta_;
  const service::Host* host_ = nullptr;
  std::unique_ptr<service::LocalDuplications> duplications_;
  std::unique_ptr<net::thrift::MetaServer> meta_server_;
};

const PartRegistration kDuplicationPart(make_part<DuplicationPart>);

}  // namespace
}  // namespace varve::cli
