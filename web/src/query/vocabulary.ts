// The names that may follow a "(", by what they are. See docs/queries.md.

export const IN_FIND = {
  aggregate: "count count-distinct sum avg min max median variance stddev distinct sample rand",
  "entity as a map": "pull",
};

export const AS_CLAUSE = {
  clause: "not not-join or or-join and",
};

export const AS_FUNCTION = {
  comparison: "= == != not= < <= > >= compare min max",
  test: "true? false? nil? some? zero? pos? neg? even? odd? number? integer? double? boolean? string? keyword? inst? uuid?",
  logic: "not and or if",
  arithmetic: "+ - * / quot rem mod inc dec abs floor ceil round sqrt pow",
  conversion: "long double bigint bigdec parse-long parse-double str name namespace keyword",
  string:
    "subs starts-with? ends-with? includes? index-of upper-case lower-case trim blank? replace join",
  "regular expression": "re-find re-matches split re-pattern",
  time: "year month day hour minute second day-of-week inst-ms instant start-of add-time",
  transaction: "tx->t t->tx",
  collection: "ground identity tuple untuple vector nth first last contains? count empty? range",
  database: "get-else get-some missing? entid ident",
};
