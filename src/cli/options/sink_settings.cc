#include "cli/options/sink_settings.h"

#include <filesystem>

#include "cli/input/input.h"
#include "cli/text.h"
#include "cli/values.h"
#include "edn/syntax.h"

namespace varve::cli {
namespace {

// Around the first `mark`; the second is empty if there is none.
std::pair<std::string_view, std::string_view> split_at(std::string_view text, char mark) {
  const std::size_t at = text.find(mark);
  if (at == std::string_view::npos) return {text, {}};
  return {text.substr(0, at), text.substr(at + 1)};
}

std::unexpected<Error> not_of_form(std::string_view text, std::string_view form) {
  return fail(Code::kInvalid, quote(text) + " is not of the form " + std::string(form));
}

// The server's working folder is not the user's.
std::string absolute_path(std::string_view path) {
  std::error_code ignored;
  return std::filesystem::absolute(path, ignored).string();
}

std::string json_object(std::string_view name, std::string_view value) {
  std::string json = "{";
  edn::append_quoted(json, name);
  json += ':';
  edn::append_quoted(json, value);
  return json + '}';
}

// A table's name may hold dots.
Status name_column(std::string_view text, v1::SinkSettings::Column& column) {
  const std::size_t dot = text.rfind('.');
  if (dot == std::string_view::npos) return not_of_form(text, "TABLE.COLUMN");
  column.set_table(std::string(text.substr(0, dot)));
  column.set_name(std::string(text.substr(dot + 1)));
  return {};
}

}  // namespace

Parameters SinkSettingsReader::parameters() {
  using Use = Parameter::Use;
  const auto member = [this](Status (SinkSettingsReader::*set)(std::string_view)) {
    return std::bind_front(set, this);
  };
  return {{"URL", "", "sqlite:PATH or postgresql://USER@HOST/DATABASE",
           member(&SinkSettingsReader::set_url)},
          {"--table", "T[=RESOURCE_JSON]", "A table to send, and where (all, later ones too)",
           member(&SinkSettingsReader::add_table), Use::kRepeated},
          {"--exclude", "T.COL", "A column to leave out",
           [this](std::string_view text) { return name_column(text, *settings_.add_excluded()); },
           Use::kRepeated},
          {"--delta", "", "Append every change, instead of keeping a copy",
           [this](std::string_view text) -> Status {
             VARVE_ASSIGN(const bool delta, parse_switch(text));
             settings_.set_delta(delta);
             return {};
           },
           Use::kFlag},
          {"--password", "env:NAME|file:PATH", "Where the server finds the password",
           [this](std::string_view reference) { return add_secret("/password", reference); }},
          {"--group-by", "T=COL[,COL]", "Unique columns to key a table by, instead of its key",
           member(&SinkSettingsReader::add_group_by), Use::kRepeated},
          {"--connector", "NAME|grpc://ADDR",
           "Instead of a URL: a program in the server's --connectors",
           member(&SinkSettingsReader::set_connector)},
          {"--connector-config", "FILE", "Its JSON, with env:NAME or file:PATH for secrets",
           into(config_file_)},
          {"--secret", "POINTER=REFERENCE", "A secret to put into that JSON",
           [this](std::string_view text) {
             const auto [pointer, reference] = split_at(text, '=');
             return add_secret(pointer, reference);
           },
           Use::kRepeated},
          {"--field-config", "T.COL=JSON", "The connector's settings for a column",
           member(&SinkSettingsReader::add_field_config), Use::kRepeated},
          {"--timeout", "DURATION", "Restart a connector that is silent for this long (30s)",
           [this](std::string_view text) -> Status {
             VARVE_ASSIGN(const Millis timeout, parse_duration(text));
             settings_.set_timeout_ms(static_cast<std::uint64_t>(timeout));
             return {};
           }}};
}

Status SinkSettingsReader::validate() const {
  if (destinations_ != 1) return fail(Code::kInvalid, "give either a URL or --connector");
  if (settings_.has_own() == config_file_.empty()) return {};
  return fail(Code::kInvalid, "--connector and --connector-config go together");
}

Result<v1::SinkSettings> SinkSettingsReader::settings() const {
  v1::SinkSettings settings = settings_;
  if (config_file_.empty()) return settings;
  VARVE_ASSIGN(const std::string config, read_text(config_file_));
  if (!edn::is_utf8(config)) {
    return fail(Code::kInvalid, "it is not UTF-8 text", file_label(config_file_));
  }
  settings.set_config_json(config);
  return settings;
}

// It is never quoted, since it may hold a password.
Status SinkSettingsReader::set_url(std::string_view url) {
  auto [scheme, rest] = split_at(url, ':');
  ++destinations_;
  if (scheme == "sqlite" && rest.starts_with("//")) rest.remove_prefix(2);
  if (scheme == "sqlite" && !rest.empty()) {
    settings_.set_own("sqlite");
    settings_.set_config_json(json_object("path", absolute_path(rest)));
  } else if ((scheme == "postgresql" || scheme == "postgres") && rest.starts_with("//")) {
    settings_.set_own("postgresql");
    settings_.set_config_json(json_object("url", url));
  } else {
    return fail(Code::kInvalid, "it is neither sqlite:PATH nor postgresql://...", {},
                "for other stores use --connector");
  }
  return {};
}

Status SinkSettingsReader::set_connector(std::string_view name) {
  constexpr std::string_view kGrpc = "grpc://";
  ++destinations_;
  if (name.starts_with(kGrpc)) {
    VARVE_ASSIGN(const Address address, parse_address(name.substr(kGrpc.size())));
    settings_.set_endpoint(address.text());
  } else {
    settings_.set_program(std::string(name));
  }
  return {};
}

Status SinkSettingsReader::add_table(std::string_view text) {
  // A table's name may hold an equals sign, but no brace.
  const std::size_t brace = text.find('{');
  const std::size_t mark = brace == std::string_view::npos ? brace : text.rfind('=', brace);
  v1::SinkSettings::Table& table = *settings_.add_tables();
  table.set_name(std::string(text.substr(0, mark)));
  if (mark != std::string_view::npos) table.set_resource_json(std::string(text.substr(mark + 1)));
  return {};
}

Status SinkSettingsReader::add_group_by(std::string_view text) {
  auto [table, columns] = split_at(text, '=');
  if (columns.empty()) return not_of_form(text, "TABLE=COLUMN[,COLUMN]");
  while (!columns.empty()) {
    const auto [name, rest] = split_at(columns, ',');
    v1::SinkSettings::Column& column = *settings_.add_group_by();
    column.set_table(std::string(table));
    column.set_name(std::string(name));
    columns = rest;
  }
  return {};
}

Status SinkSettingsReader::add_field_config(std::string_view text) {
  const auto [column, json] = split_at(text, '=');
  if (json.empty()) return not_of_form(text, "TABLE.COLUMN=JSON");
  v1::SinkSettings::FieldConfig& config = *settings_.add_field_configs();
  config.set_json(std::string(json));
  return name_column(column, *config.mutable_column());
}

Status SinkSettingsReader::add_secret(std::string_view pointer, std::string_view reference) {
  const auto [kind, name] = split_at(reference, ':');
  if ((kind != "env" && kind != "file") || name.empty()) {
    return fail(Code::kInvalid, "Varve keeps only a reference to a secret", {},
                "write env:NAME or file:PATH");
  }
  VARVE_ASSIGN(const std::string place, parse_utf8(pointer));
  VARVE_ASSIGN((*settings_.mutable_secrets())[place],
               parse_utf8(kind == "file" ? "file:" + absolute_path(name) : std::string(reference)));
  return {};
}

}  // namespace varve::cli
