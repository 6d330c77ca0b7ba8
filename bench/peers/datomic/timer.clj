;; Times Datomic's queries. __init__.py makes the job.
(ns timer
  (:require [clojure.walk :as walk]
            [datomic.api :as d]
            [timing]))

(defn time-queries [{:keys [schema entities queries seconds]}]
  (let [conn (d/connect (doto "datomic:mem://bench" d/create-database))
        _ @(d/transact conn schema)
        {:keys [db-after tempids]} @(d/transact conn entities)
        numbers (into {} (for [{name :db/id} entities] [(tempids name) (parse-long name)]))]
    (vec (for [{:keys [query args]} queries]
           (update (timing/time-query #(apply d/q query db-after args) seconds)
                   :rows #(walk/postwalk-replace numbers %))))))

(timing/serve time-queries)
