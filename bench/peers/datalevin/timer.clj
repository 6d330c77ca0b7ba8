;; Times Datalevin's queries or commits. __init__.py makes the job.
(ns timer
  (:require [datalevin.core :as d]
            [datalevin.query :as query]
            [timing]))

(defn time-queries [{:keys [folder schema entities queries seconds]}]
  ;; Opened anew, so that nothing is left of the transaction in memory.
  (doto (d/get-conn folder schema) (d/transact! entities) d/close)
  (let [db (d/db (d/get-conn folder schema))]
    (d/analyze db)
    (alter-var-root #'query/*cache?* (constantly false))
    (vec (for [{:keys [query args]} queries
               :let [prepared (d/prepare-q db query)]]
           (timing/time-query #(d/execute-prepared prepared args) seconds)))))

(defn commit-each
  "Returns once every entity is durable, in a transaction of its own."
  [conn entities in-flight]
  (if (= in-flight 1)
    (doseq [entity entities] (d/transact! conn [entity]))
    (run! deref
          (reduce (fn [waiting entity]
                    (let [waiting (conj waiting (d/transact-async conn [entity]))]
                      (if (< (count waiting) in-flight)
                        waiting
                        (do @(peek waiting) (pop waiting)))))
                  clojure.lang.PersistentQueue/EMPTY
                  entities))))

(defn time-commits [{:keys [folder schema options entities warm-up in-flight query]}]
  (let [conn (d/get-conn folder schema options)
        _ (commit-each conn (subvec entities 0 warm-up) in-flight)
        start (System/nanoTime)]
    (commit-each conn (subvec entities warm-up) in-flight)
    {:seconds [(timing/seconds-since start)] :rows (mapv vec (d/q query (d/db conn)))}))

(timing/serve #(if (:queries %) (time-queries %) (time-commits %)))
