"""Eight of TPC-H's queries, with its validation parameters, in Datalog and in SQL.

Datalog has no expression over aggregates, so query 14 gives both sums of its ratio. It has no
condition on groups either, so query 18 takes the hundred orders of the greatest quantity.
"""

from dataclasses import dataclass


@dataclass(frozen=True)
class Query:
    datalog: str
    sql: str
    means: tuple[int, ...] = ()  # the columns that hold averages


_REVENUE = """[?l :lineitem/l_extendedprice ?price] [?l :lineitem/l_discount ?discount]
              [(- 1 ?discount) ?share] [(* ?price ?share) ?revenue]"""
_SQL_REVENUE = "l_extendedprice * (1 - l_discount)"

QUERIES = {
    "1": Query(
        f"""[:find ?flag ?status (sum ?quantity) (sum ?price) (sum ?revenue) (sum ?charge)
                   (avg ?quantity) (avg ?price) (avg ?discount) (count ?l)
             :where [?l :lineitem/l_shipdate ?shipped] [(<= ?shipped #inst "1998-09-02")]
                    [?l :lineitem/l_returnflag ?flag] [?l :lineitem/l_linestatus ?status]
                    [?l :lineitem/l_quantity ?quantity] [?l :lineitem/l_tax ?tax] {_REVENUE}
                    [(+ 1 ?tax) ?rate] [(* ?revenue ?rate) ?charge]
             :order-by [?flag ?status]]""",
        f"""SELECT l_returnflag, l_linestatus, sum(l_quantity), sum(l_extendedprice),
                   sum({_SQL_REVENUE}), sum({_SQL_REVENUE} * (1 + l_tax)),
                   avg(l_quantity), avg(l_extendedprice), avg(l_discount), count(*)
            FROM lineitem WHERE l_shipdate <= DATE '1998-09-02'
            GROUP BY 1, 2 ORDER BY 1, 2""",
        means=(6, 7, 8),
    ),
    "3": Query(
        f"""[:find ?key (sum ?revenue) ?ordered ?priority :with ?l
             :where [?c :customer/c_mktsegment "BUILDING"] [?o :orders/o_custkey ?c]
                    [?o :orders/o_orderdate ?ordered] [(< ?ordered #inst "1995-03-15")]
                    [?o :orders/o_orderkey ?key] [?o :orders/o_shippriority ?priority]
                    [?l :lineitem/l_orderkey ?o]
                    [?l :lineitem/l_shipdate ?shipped] [(> ?shipped #inst "1995-03-15")] {_REVENUE}
             :order-by [(sum ?revenue) :desc ?ordered] :limit 10]""",
        f"""SELECT l_orderkey, sum({_SQL_REVENUE}), o_orderdate, o_shippriority
            FROM customer JOIN orders ON c_custkey = o_custkey
                 JOIN lineitem ON l_orderkey = o_orderkey
            WHERE c_mktsegment = 'BUILDING' AND o_orderdate < DATE '1995-03-15'
                  AND l_shipdate > DATE '1995-03-15'
            GROUP BY 1, 3, 4 ORDER BY 2 DESC, 3, 1 LIMIT 10""",
    ),
    "5": Query(
        f"""[:find ?name (sum ?revenue) :with ?l
             :where [?r :region/r_name "ASIA"] [?n :nation/n_regionkey ?r] [?n :nation/n_name ?name]
                    [?c :customer/c_nationkey ?n] [?o :orders/o_custkey ?c]
                    [?o :orders/o_orderdate ?ordered]
                    [(>= ?ordered #inst "1994-01-01")] [(< ?ordered #inst "1995-01-01")]
                    [?l :lineitem/l_orderkey ?o] [?l :lineitem/l_suppkey ?s]
                    [?s :supplier/s_nationkey ?n] {_REVENUE}
             :order-by [(sum ?revenue) :desc]]""",
        f"""SELECT n_name, sum({_SQL_REVENUE})
            FROM region JOIN nation ON n_regionkey = r_regionkey
                 JOIN customer ON c_nationkey = n_nationkey JOIN orders ON o_custkey = c_custkey
                 JOIN lineitem ON l_orderkey = o_orderkey
                 JOIN supplier ON l_suppkey = s_suppkey AND s_nationkey = c_nationkey
            WHERE r_name = 'ASIA'
                  AND o_orderdate >= DATE '1994-01-01' AND o_orderdate < DATE '1995-01-01'
            GROUP BY 1 ORDER BY 2 DESC""",
    ),
    "6": Query(
        """[:find (sum ?saving) :with ?l
            :where [?l :lineitem/l_shipdate ?shipped]
                   [(>= ?shipped #inst "1994-01-01")] [(< ?shipped #inst "1995-01-01")]
                   [?l :lineitem/l_discount ?discount] [(<= 0.05M ?discount 0.07M)]
                   [?l :lineitem/l_quantity ?quantity] [(< ?quantity 24)]
                   [?l :lineitem/l_extendedprice ?price] [(* ?price ?discount) ?saving]]""",
        """SELECT sum(l_extendedprice * l_discount) FROM lineitem
           WHERE l_shipdate >= DATE '1994-01-01' AND l_shipdate < DATE '1995-01-01'
                 AND l_discount BETWEEN 0.05 AND 0.07 AND l_quantity < 24""",
    ),
    "10": Query(
        f"""[:find ?key ?name (sum ?revenue) ?balance ?nation ?address ?phone ?comment :with ?l
             :where [?o :orders/o_orderdate ?ordered]
                    [(>= ?ordered #inst "1993-10-01")] [(< ?ordered #inst "1994-01-01")]
                    [?l :lineitem/l_orderkey ?o] [?l :lineitem/l_returnflag "R"] {_REVENUE}
                    [?o :orders/o_custkey ?c] [?c :customer/c_custkey ?key]
                    [?c :customer/c_name ?name] [?c :customer/c_acctbal ?balance]
                    [?c :customer/c_address ?address] [?c :customer/c_phone ?phone]
                    [?c :customer/c_comment ?comment]
                    [?c :customer/c_nationkey ?n] [?n :nation/n_name ?nation]
             :order-by [(sum ?revenue) :desc] :limit 20]""",
        f"""SELECT c_custkey, c_name, sum({_SQL_REVENUE}), c_acctbal, n_name, c_address, c_phone,
                   c_comment
            FROM orders JOIN lineitem ON l_orderkey = o_orderkey
                 JOIN customer ON c_custkey = o_custkey JOIN nation ON n_nationkey = c_nationkey
            WHERE o_orderdate >= DATE '1993-10-01' AND o_orderdate < DATE '1994-01-01'
                  AND l_returnflag = 'R'
            GROUP BY 1, 2, 4, 5, 6, 7, 8 ORDER BY 3 DESC, 1 LIMIT 20""",
    ),
    "12": Query(
        """[:find ?mode (sum ?high) (sum ?low) :with ?l
            :where [(ground ["MAIL" "SHIP"]) [?mode ...]] [?l :lineitem/l_shipmode ?mode]
                   [?l :lineitem/l_shipdate ?shipped] [?l :lineitem/l_commitdate ?promised]
                   [?l :lineitem/l_receiptdate ?received] [(< ?shipped ?promised ?received)]
                   [(>= ?received #inst "1994-01-01")] [(< ?received #inst "1995-01-01")]
                   [?l :lineitem/l_orderkey ?o] [?o :orders/o_orderpriority ?priority]
                   [(contains? #{"1-URGENT" "2-HIGH"} ?priority) ?urgent]
                   [(if ?urgent 1 0) ?high] [(- 1 ?high) ?low]
            :order-by [?mode]]""",
        """SELECT l_shipmode,
                  sum(CASE WHEN o_orderpriority IN ('1-URGENT', '2-HIGH') THEN 1 ELSE 0 END),
                  sum(CASE WHEN o_orderpriority IN ('1-URGENT', '2-HIGH') THEN 0 ELSE 1 END)
           FROM orders JOIN lineitem ON l_orderkey = o_orderkey
           WHERE l_shipmode IN ('MAIL', 'SHIP')
                 AND l_shipdate < l_commitdate AND l_commitdate < l_receiptdate
                 AND l_receiptdate >= DATE '1994-01-01' AND l_receiptdate < DATE '1995-01-01'
           GROUP BY 1 ORDER BY 1""",
    ),
    "14": Query(
        f"""[:find (sum ?promoted) (sum ?revenue) :with ?l
             :where [?l :lineitem/l_shipdate ?shipped]
                    [(>= ?shipped #inst "1995-09-01")] [(< ?shipped #inst "1995-10-01")]
                    [?l :lineitem/l_partkey ?p] [?p :part/p_type ?type] {_REVENUE}
                    [(starts-with? ?type "PROMO") ?promotion]
                    [(if ?promotion ?revenue 0) ?promoted]]""",
        f"""SELECT sum(CASE WHEN p_type LIKE 'PROMO%' THEN {_SQL_REVENUE} ELSE 0 END),
                   sum({_SQL_REVENUE})
            FROM lineitem JOIN part ON l_partkey = p_partkey
            WHERE l_shipdate >= DATE '1995-09-01' AND l_shipdate < DATE '1995-10-01'""",
    ),
    "18": Query(
        """[:find ?name ?customer ?key ?ordered ?total (sum ?quantity) :with ?l
            :where [?l :lineitem/l_orderkey ?o] [?l :lineitem/l_quantity ?quantity]
                   [?o :orders/o_orderkey ?key] [?o :orders/o_orderdate ?ordered]
                   [?o :orders/o_totalprice ?total] [?o :orders/o_custkey ?c]
                   [?c :customer/c_custkey ?customer] [?c :customer/c_name ?name]
            :order-by [(sum ?quantity) :desc ?key] :limit 100]""",
        """SELECT c_name, c_custkey, o_orderkey, o_orderdate, o_totalprice, quantity
           FROM (SELECT l_orderkey, sum(l_quantity) AS quantity FROM lineitem
                 GROUP BY 1 ORDER BY 2 DESC, 1 LIMIT 100) AS largest
                JOIN orders ON l_orderkey = o_orderkey JOIN customer ON c_custkey = o_custkey
           ORDER BY 6 DESC, 3""",
    ),
}
