// Inserts the items of bench/items.py through gRPC, and prints {"seconds": ...}.
//   {:port 4334 :database "items" :first 0 :count 64000 :clients 64 :unary false
//    :items-per-transaction 1 :transactions-per-message 1 :messages-in-flight 1
//    :items-per-second 0 :among-orders 0}
// With :unary it calls Corium's Transact, which takes one transaction at a time.
// With :items-per-second above 0, no item is sent ahead of that pace.
// With :among-orders above 0, it adds orders to a TPC-H database that has that many.
#include <sys/epoll.h>

#include <array>
#include <chrono>
#include <deque>
#include <thread>

#include "drivers/connection.h"
#include "drivers/driver.h"
#include "edn/composite.h"
#include "wire/corium.pb.h"
#include "wire/varve.pb.h"

namespace varve::bench {
namespace {

using edn::Form;

constexpr int kPatienceMillis = 120'000;

struct Plan {
  std::uint16_t port = 0;
  std::string database;
  std::int64_t first = 0;  // of the keys
  std::int64_t end = 0;
  std::int64_t clients = 0;
  bool unary = false;
  std::int64_t items_per_transaction = 0;
  std::int64_t transactions_per_message = 0;
  std::int64_t messages_in_flight = 0;
  std::int64_t items_per_second = 0;
  std::int64_t among_orders = 0;
};

Form item(std::int64_t key) {
  const std::int64_t quantity = key * 31 % 1000;
  return Form::map({Form::keyword("db/id"), Form::string(std::to_string(key)),
                    Form::keyword("item/key"), Form::integer(key),                         //
                    Form::keyword("item/name"), Form::string(std::to_string(key * 7919)),  //
                    Form::keyword("item/quantity"), Form::integer(quantity),               //
                    Form::keyword("item/price"), Form::real(static_cast<double>(quantity) / 4)});
}

// TPC-H uses 8 of every 32 keys, and has a customer for 10 orders. New keys are strewn over the
// gaps.
Form order(std::int64_t number, std::int64_t orders) {
  const std::int64_t gap = number * 1'000'003 % (3 * orders);
  const Form customer = Form::vector(
      {Form::keyword("customer/c_custkey"), Form::integer(number * 7919 % (orders / 10) + 1)});
  return Form::map({Form::keyword("orders/o_orderkey"), Form::integer(gap / 24 * 32 + 8 + gap % 24),
                    Form::keyword("orders/o_custkey"), customer,  //
                    Form::keyword("orders/o_clerk"), Form::string(std::to_string(number)),
                    Form::keyword("orders/o_shippriority"), Form::integer(1)});
}

// Of n clients, each inserts every nth key.
class Client {
 public:
  Client(const Plan& plan, std::int64_t first_key)
      : plan_(plan),
        key_(first_key),
        connection_(plan.port,
                    plan.unary ? "/corium.v1.Transactor/Transact" : "/varve.v1.Varve/Transact",
                    plan.unary, [this](std::string_view message) { check(message); }) {}

  [[nodiscard]] int socket() const { return connection_.socket(); }
  [[nodiscard]] bool done() const { return key_ >= plan_.end && unanswered_.empty(); }

  void send() {
    while (key_ < plan_.end && std::ssize(unanswered_) < plan_.messages_in_flight) {
      if (plan_.items_per_second > 0) keep_pace();
      connection_.send(plan_.unary ? unary_request() : stream_request());
    }
    connection_.flush();
  }

  void receive() { connection_.receive(); }

 private:
  void keep_pace() {
    connection_.flush();
    const std::chrono::microseconds due((key_ - plan_.first) * 1'000'000 / plan_.items_per_second);
    std::this_thread::sleep_until(start_ + due);
  }

  std::string next_transaction() {
    std::vector<Form> items;
    for (; key_ < plan_.end && std::ssize(items) < plan_.items_per_transaction;
         key_ += plan_.clients) {
      items.push_back(plan_.among_orders > 0 ? order(key_, plan_.among_orders) : item(key_));
    }
    return edn::encode(Form::vector(std::move(items)));
  }

  std::string unary_request() {
    corium::v1::TransactRequest request;
    request.set_db(plan_.database);
    request.set_protocol_version(3);
    request.set_tx_data(next_transaction());
    unanswered_.push_back(1);
    return request.SerializeAsString();
  }

  std::string stream_request() {
    request_.Clear();
    while (key_ < plan_.end && request_.writes_size() < plan_.transactions_per_message) {
      v1::Write& write = *request_.add_writes();
      write.set_database(plan_.database);
      write.mutable_forms()->set_composite(next_transaction());
    }
    unanswered_.push_back(request_.writes_size());
    return request_.SerializeAsString();
  }

  [[nodiscard]] int commits_in(std::string_view message) {
    const int size = static_cast<int>(message.size());
    if (plan_.unary) {
      corium::v1::TransactResponse response;
      return response.ParseFromArray(message.data(), size) && response.basis_t() > 0 ? 1 : 0;
    }
    if (!response_.ParseFromArray(message.data(), size)) return 0;
    for (const v1::Outcome& outcome : response_.outcomes()) {
      if (!outcome.has_commit()) throw std::runtime_error("refused: " + outcome.error().cause());
    }
    return response_.outcomes_size();
  }

  void check(std::string_view message) {
    if (unanswered_.empty() || commits_in(message) != unanswered_.front()) {
      throw std::runtime_error("a response does not match its request");
    }
    unanswered_.pop_front();
  }

  const Plan& plan_;
  const std::chrono::steady_clock::time_point start_ = std::chrono::steady_clock::now();
  std::int64_t key_;
  std::deque<int> unanswered_;  // the transactions in each message
  v1::TransactRequest request_;
  v1::TransactResponse response_;
  Connection connection_;
};

void run_until_done(std::deque<Client>& clients) {
  const int poller = epoll_create1(0);
  std::size_t busy = 0;
  for (Client& client : clients) {
    epoll_event event{.events = EPOLLIN, .data = {.ptr = &client}};
    if (client.done()) continue;
    if (epoll_ctl(poller, EPOLL_CTL_ADD, client.socket(), &event) != 0) {
      throw std::runtime_error("cannot watch a socket");
    }
    client.send();
    ++busy;
  }
  std::array<epoll_event, 64> events{};
  while (busy > 0) {
    const int ready = epoll_wait(poller, events.data(), events.size(), kPatienceMillis);
    if (ready == 0) throw std::runtime_error("the server stopped answering");
    for (int i = 0; i < ready; ++i) {
      Client& client = *static_cast<Client*>(events[i].data.ptr);
      client.receive();
      client.send();
      if (!client.done()) continue;
      epoll_ctl(poller, EPOLL_CTL_DEL, client.socket(), nullptr);
      --busy;
    }
  }
}

Form insert_items(const Form& job) {
  const auto number = [&](std::string_view name) { return setting(job, name).as_long(); };
  const Plan plan{.port = static_cast<std::uint16_t>(number("port")),
                  .database = setting(job, "database").text(),
                  .first = number("first"),
                  .end = number("first") + number("count"),
                  .clients = number("clients"),
                  .unary = setting(job, "unary").as_boolean(),
                  .items_per_transaction = number("items-per-transaction"),
                  .transactions_per_message = number("transactions-per-message"),
                  .messages_in_flight = number("messages-in-flight"),
                  .items_per_second = number("items-per-second"),
                  .among_orders = number("among-orders")};
  std::deque<Client> clients;
  for (std::int64_t i = 0; i < plan.clients; ++i) clients.emplace_back(plan, number("first") + i);
  const Stopwatch stopwatch;
  run_until_done(clients);
  return Form::map({Form::keyword("seconds"), Form::real(stopwatch.seconds())});
}

}  // namespace
}  // namespace varve::bench

int main(int argc, char** argv) {
  return varve::bench::drive(argc, argv, varve::bench::insert_items);
}
