#include <algorithm>
#include <ranges>

#include "model/tuple.h"
#include "transfer/import/committer.h"
#include "transfer/import/stages.h"

namespace varve::transfer::importer {
namespace {

// One reading of a table, which writes or deletes some of its rows.
struct Pass {
  enum class Action : std::uint8_t { kWrite, kClear, kDelete };

  Action action = Action::kWrite;
  Places columns;  // the key, then those to write, to clear, or that a deletion retracts
  std::function<bool(std::uint64_t row)> takes;
  bool at_once = false;  // in one transaction, whatever its size
};

std::size_t wire_bytes(ValueView cell) {
  if (cell.is_nil()) return 0;
  if (!is_text(cell.type())) return kWireDatomBytes;
  // These are stored two digits to a byte, or packed, and travel as text.
  const bool grows = cell.type() >= ValueType::kBigint;
  return kWireDatomBytes + cell.text().size() * (grows ? 2 : 1);
}

// Adds to `bytes` what each row's cell takes on the wire.
void weigh(const Column& cells, const table::TableColumn& column, std::size_t datoms,
           std::span<std::size_t> bytes) {
  for (std::size_t row = 0; row < bytes.size(); ++row) {
    const ValueView cell = cells[row];
    if (!column.many || cell.is_nil()) {
      bytes[row] += datoms * wire_bytes(cell);
      continue;
    }
    for (const Value& item : tuple_items(cell)) bytes[row] += wire_bytes(item);
  }
}

RowBatch slice(const RowBatch& rows, std::size_t begin, std::size_t end) {
  RowBatch part{.deletes = rows.deletes};
  for (const RowBatch::Field& field : rows.fields) {
    part.fields.push_back({field.attribute});
    part.fields.back().cells.append(field.cells, begin, end);
  }
  return part;
}

class Loader {
 public:
  Loader(Job& job, ImportReport& report) : job_(job), report_(report) {}

  Status define(const edn::Form& forms);
  Status run(TablePlan& plan, const Pass& pass);

 private:
  void count(const Destination::Written& written);
  Status write(TablePlan& plan, RowBatch rows, bool can_split);

  Job& job_;
  ImportReport& report_;
  Committer committer_;
};

// Cuts the rows of a pass into transactions.
class Batcher {
 public:
  using Sink = std::function<Status(RowBatch)>;

  Batcher(const TablePlan& plan, const Pass& pass, std::size_t limit, Sink sink)
      : plan_(plan), pass_(pass), limit_(pass.at_once ? SIZE_MAX : limit), sink_(std::move(sink)) {
    begin(0);
  }

  Status take(const Chunk& chunk);
  Status flush();

 private:
  void begin(std::size_t expected_rows);
  void weigh_rows(const Chunk& chunk);
  void copy(const Chunk& chunk, std::size_t begin, std::size_t end);

  const TablePlan& plan_;
  const Pass& pass_;
  std::size_t limit_;
  Sink sink_;
  RowBatch batch_;
  std::size_t batch_bytes_ = 0;
  std::vector<std::size_t> row_bytes_;
};

void Batcher::begin(std::size_t expected_rows) {
  batch_ = {.deletes = pass_.action == Pass::Action::kDelete};
  batch_bytes_ = 0;
  const std::size_t fields = batch_.deletes ? plan_.table.key.size() : pass_.columns.size();
  for (const std::size_t column : std::span(pass_.columns).first(fields)) {
    batch_.fields.push_back({plan_.table.columns[column].attribute});
    batch_.fields.back().cells.reserve(expected_rows);
  }
}

void Batcher::weigh_rows(const Chunk& chunk) {
  row_bytes_.assign(chunk.size, 0);
  for (std::size_t i = 0; i < pass_.columns.size(); ++i) {
    const std::size_t column = pass_.columns[i];
    // A member's value occurs in its composites too.
    std::size_t datoms = plan_.table.key.size() > 1 && plan_.in_key(column) ? 2 : 1;
    for (const Places& members : plan_.table.uniques) datoms += std::ranges::count(members, column);
    weigh(chunk.cells[i], plan_.table.columns[column], datoms, row_bytes_);
  }
  if (pass_.action != Pass::Action::kWrite || plan_.known.empty()) return;
  // A stored row may also lose a value in every column, of about the size of the new one.
  for (std::size_t row = 0; row < chunk.size; ++row) {
    if (!plan_.known.has(chunk.first + row)) continue;
    row_bytes_[row] += std::max(row_bytes_[row], pass_.columns.size() * kWireDatomBytes);
  }
}

void Batcher::copy(const Chunk& chunk, std::size_t begin, std::size_t end) {
  if (begin == end) return;
  for (std::size_t i = 0; i < batch_.fields.size(); ++i) {
    Column& cells = batch_.fields[i].cells;
    if (pass_.action == Pass::Action::kClear && i >= plan_.table.key.size()) {
      for (std::size_t row = begin; row < end; ++row) cells.push_back({});
    } else {
      cells.append(chunk.cells[i], begin, end);
    }
  }
}

Status Batcher::take(const Chunk& chunk) {
  weigh_rows(chunk);
  std::size_t begin = 0;  // of the rows taken and not yet copied
  for (std::size_t row = 0; row < chunk.size; ++row) {
    if (!pass_.takes(chunk.first + row)) {
      copy(chunk, std::exchange(begin, row + 1), row);
      continue;
    }
    if (batch_bytes_ + row_bytes_[row] > limit_) {
      copy(chunk, std::exchange(begin, row), row);
      VARVE_TRY(flush());
    }
    batch_bytes_ += row_bytes_[row];
  }
  copy(chunk, begin, chunk.size);
  return {};
}

Status Batcher::flush() {
  if (batch_.size() == 0) return {};
  RowBatch full = std::move(batch_);
  begin(full.size() + full.size() / 16);
  return sink_(std::move(full));
}

void Loader::count(const Destination::Written& written) {
  if (written.datoms == 0) return;
  ++report_.transactions;
  report_.last_t = written.t;
}

Status Loader::define(const edn::Form& forms) {
  if (forms.items().empty()) return {};
  VARVE_ASSIGN(const auto written, job_.destination.define(forms));
  count(written);
  return {};
}

// What stored rows lose is only estimated, so a batch may prove too large after all.
Status Loader::write(TablePlan& plan, RowBatch rows, bool can_split) {
  const std::size_t size = rows.size();
  const RowBatch spare = can_split && size > 1 ? rows : RowBatch();
  const auto written = job_.destination.write(std::move(rows));
  if (written) {
    count(*written);
    if (written->datoms != 0) plan.datoms += written->datoms - 1;  // one is the instant
    return {};
  }
  if (written.error().code != Code::kLimit || spare.size() == 0) {
    return std::unexpected(written.error());
  }
  VARVE_TRY(write(plan, slice(spare, 0, size / 2), true));
  return write(plan, slice(spare, size / 2, size), true);
}

Status Loader::run(TablePlan& plan, const Pass& pass) {
  const bool writes = pass.action == Pass::Action::kWrite;
  const bool can_split = !pass.at_once && (!writes || !plan.known.empty());
  const std::size_t limit =
      std::min(job_.options.batch_bytes, job_.options.limits.max_transaction_bytes);
  Batcher batcher(plan, pass, limit, [&](RowBatch rows) {
    return committer_.start([this, &plan, can_split, rows = std::move(rows)]() mutable {
      return write(plan, std::move(rows), can_split);
    });
  });
  job_.stage = writes ? "importing" : "deleting from";
  Status status = job_.scan(plan, writes ? Side::kSource : Side::kStored, pass.columns,
                            [&](const Chunk& chunk) { return batcher.take(chunk); });
  if (status) status = batcher.flush();
  VARVE_TRY(committer_.wait());
  return status;
}

template <typename Test>
Places key_and(const TablePlan& plan, Test wanted) {
  Places columns = plan.table.key;
  for (std::size_t column = 0; column < plan.columns.size(); ++column) {
    if (wanted(column)) include(columns, column);
  }
  return columns;
}

Status write_rows(Loader& loader, TablePlan& plan, bool deferred) {
  const Places columns = key_and(plan, [&](std::size_t column) {
    return plan.columns[column].given() && plan.columns[column].deferred == deferred;
  });
  if (!plan.source || (deferred && columns == plan.table.key)) return {};
  for (const bool together : {true, false}) {
    if ((together ? plan.together.size() : plan.rows() - plan.together.size()) == 0) continue;
    const auto takes = [&](std::uint64_t row) { return plan.together.has(row) == together; };
    VARVE_TRY(loader.run(plan, {Pass::Action::kWrite, columns, takes, together}));
  }
  return {};
}

Status clear_doomed_rows(Loader& loader, TablePlan& plan) {
  const Places columns = key_and(plan, [&](auto column) { return plan.columns[column].cleared; });
  if (columns == plan.table.key) return {};
  const auto takes = [&](std::uint64_t row) { return plan.doomed.has(row); };
  return loader.run(plan, {Pass::Action::kClear, columns, takes});
}

Status delete_rows(Loader& loader, TablePlan& plan, bool first) {
  if ((first ? plan.doomed_first.size() : plan.doomed.size() - plan.doomed_first.size()) == 0) {
    return {};
  }
  const Places columns = key_and(plan, [&](auto column) { return plan.before(column) != nullptr; });
  const auto takes = [&](std::uint64_t row) {
    return plan.doomed.has(row) && plan.doomed_first.has(row) == first;
  };
  return loader.run(plan, {Pass::Action::kDelete, columns, takes, plan.delete_at_once});
}

}  // namespace

// Every step leaves the constraints true and follows from the data, not from the steps before, so
// an import that stops anywhere is completed by another.
Status commit_tables(Job& job, ImportReport& report) {
  Loader loader(job, report);
  VARVE_TRY(loader.define(opening_definitions(job)));
  for (TablePlan& plan : job.tables) {
    VARVE_TRY(clear_doomed_rows(loader, plan));
    VARVE_TRY(delete_rows(loader, plan, true));
  }
  for (const bool deferred : {false, true}) {
    for (TablePlan& plan : job.tables) VARVE_TRY(write_rows(loader, plan, deferred));
  }
  for (TablePlan& plan : std::views::reverse(job.tables)) {
    VARVE_TRY(delete_rows(loader, plan, false));
  }
  return loader.define(closing_definitions(job));
}

}  // namespace varve::transfer::importer
