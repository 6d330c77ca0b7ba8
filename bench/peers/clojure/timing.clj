;; What the timers of peers written in Clojure share. A job is a file of EDN, and the findings go
;; to a file of JSON: see __init__.py.
(ns timing
  (:require [clojure.edn :as edn]
            [clojure.string :as string])
  (:import [java.lang.management ManagementFactory]))

(def min-samples 3)
(def most-warm-ups 12)

(defn seconds-since [start] (/ (- (System/nanoTime) start) 1e9))

(defn- sample
  "The durations of calls to `work`, repeated for `period` seconds."
  [work period]
  (let [begin (System/nanoTime)]
    (loop [samples []]
      (if (and (>= (count samples) min-samples) (>= (seconds-since begin) period))
        samples
        (let [start (System/nanoTime)]
          (work)
          (recur (conj samples (seconds-since start))))))))

(defn- compiling-seconds []
  (/ (.getTotalCompilationTime (ManagementFactory/getCompilationMXBean)) 1e3))

(defn- warm-up
  "Repeats `work` until the JVM spends under a twentieth of a `period` on compiling."
  [work period]
  (loop [left most-warm-ups]
    (let [before (compiling-seconds)]
      (sample work period)
      (when (and (> left 1) (> (- (compiling-seconds) before) (/ period 20)))
        (recur (dec left))))))

(defn time-query
  "A Timing of harness.py for `ask`, which returns rows. Counting them forces any that are lazy."
  [ask period]
  (let [work #(count (ask))]
    (warm-up work period)
    {:seconds (sample work period) :rows (mapv vec (ask))}))

(defn- json
  "Strings must need no escapes that JSON lacks."
  [x]
  (cond (keyword? x) (pr-str (subs (str x) 1))
        (map? x) (str "{" (string/join "," (for [[k v] x] (str (json k) ":" (json v)))) "}")
        (coll? x) (str "[" (string/join "," (map json x)) "]")
        (string? x) (pr-str x)
        :else (str x)))

(defn serve
  "Does the job that the command line names, and ends the process."
  [work]
  (let [[job-file findings-file] *command-line-args*]
    (spit findings-file (json (work (edn/read-string (slurp job-file)))))
    (System/exit 0)))
