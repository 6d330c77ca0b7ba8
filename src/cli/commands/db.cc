#include <fmt/core.h>

#include <array>

#include "cli/client/client_command.h"
#include "cli/client/show.h"
#include "cli/input/schema_file.h"
#include "cli/text.h"
#include "cli/values.h"

namespace varve::cli {
namespace {

Parameter name_argument(std::string& target) {
  return argument("NAME", "The database's name", target);
}

Field database_field(const std::string& name) { return {"database", edn::Form::string(name)}; }

std::unexpected<Error> name_is_taken(const std::string& name) {
  return fail(Code::kConflict, "the database " + name + " already exists", {},
              "choose another name, or delete it first");
}

class DbCreate final : public ClientCommand {
  Parameters own_parameters() override {
    return {argument("NAME", "Up to 128 letters, digits, dashes and underscores", name_),
            {"--schema", "FILE", "Attributes, as EDN or Corium's TOML; - is standard input",
             into(schema_file_)}};
  }

  Status prepare(engine::Options& options) override {
    options.create = true;
    if (schema_file_.empty()) return {};
    VARVE_ASSIGN(schema_, read_schema_file(schema_file_, options.limits));
    return {};
  }

  Status execute(const Session& session) override {
    VARVE_ASSIGN(const bool created, session.service.create_database(name_, schema_));
    if (!created) return name_is_taken(name_);
    return print_outcome(session.format, "created " + name_, {database_field(name_)});
  }

  std::string name_;
  std::string schema_file_;
  service::Source schema_{"[]"};
};

class DbList final : public ClientCommand {
  Status execute(const Session& session) override {
    VARVE_ASSIGN(const std::vector<std::string> names, session.service.list_databases());
    const auto printer = result_printer(session.format, {query::Shape::kCollection, {"name"}});
    for (const std::string& name : names) {
      VARVE_TRY(printer->row(std::array{edn::Form::string(name)}));
    }
    return printer->finish();
  }
};

class DbDelete final : public ClientCommand {
  Parameters own_parameters() override { return {name_argument(name_)}; }

  Status execute(const Session& session) override {
    VARVE_ASSIGN(const bool deleted, session.service.delete_database(name_));
    if (!deleted) {
      return fail(Code::kNotFound, "there is no database " + quote(name_), {},
                  "see `varve db list`");
    }
    return print_outcome(session.format, "deleted " + name_, {database_field(name_)});
  }

  std::string name_;
};

class DbStats final : public ClientCommand {
  Parameters own_parameters() override {
    return {name_argument(view_.database), as_of_option(view_.as_of)};
  }

  Status execute(const Session& session) override { return show_stats(session, view_); }

  service::View view_;
};

class DbIndex final : public ClientCommand {
  Parameters own_parameters() override { return {name_argument(name_)}; }

  Status execute(const Session& session) override {
    VARVE_ASSIGN(const T t, session.service.index_now(name_));
    return print_outcome(session.format, fmt::format("indexed {} through t {}", name_, t),
                         {database_field(name_), {"index_basis_t", count_form(t)}});
  }

  std::string name_;
};

class DbGc final : public ClientCommand {
  Parameters own_parameters() override {
    return {{"--retention", "DURATION",
             "Keep what became unreachable less than this long ago (72h)",
             into(retention_, parse_duration)}};
  }

  Status execute(const Session& session) override {
    VARVE_ASSIGN(const std::uint64_t removed, session.service.collect_garbage(retention_));
    return print_outcome(session.format, "removed " + counted(removed, "file"),
                         {{"removed", count_form(removed)}});
  }

  std::optional<Millis> retention_;
};

class DbFork final : public ClientCommand {
  Parameters own_parameters() override {
    return {name_argument(name_), argument("TARGET", "The new database's name", target_),
            as_of_option(as_of_)};
  }

  Status execute(const Session& session) override {
    VARVE_ASSIGN(const auto basis, session.service.fork_database(name_, target_, as_of_));
    if (!basis) return name_is_taken(target_);
    return print_outcome(session.format,
                         fmt::format("forked {} from {} at t {}", target_, name_, *basis),
                         {database_field(target_), {"basis_t", count_form(*basis)}});
  }

  std::string name_;
  std::string target_;
  std::optional<service::Moment> as_of_;
};

const Registration kDbGroup({"db", "Create, list, fork and delete databases", "varve db list"});
const Registration kDbCreate({"db create", "Create a database",
                              "varve db create lakes --schema schema.edn", make<DbCreate>});
const Registration kDbList({"db list", "List the databases", "varve db list --format json",
                            make<DbList>});
const Registration kDbDelete({"db delete", "Delete a database and all its history, for good",
                              "varve db delete trial", make<DbDelete>});
const Registration kDbStats({"db stats", "Count a database's datoms, entities and attributes",
                             "varve db stats lakes", make<DbStats>});
const Registration kDbIndex({"db index", "Write a database's newest datoms to its stored indexes",
                             "varve db index lakes", make<DbIndex>});
const Registration kDbGc({"db gc", "Remove the files that no database needs; history is kept",
                          "varve db gc --retention 1h", make<DbGc>});
const Registration kDbFork({"db fork", "Start a new database from one's present or past",
                            "varve db fork lakes trial --as-of 1", make<DbFork>});

}  // namespace
}  // namespace varve::cli
