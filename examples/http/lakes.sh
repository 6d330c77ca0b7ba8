#!/bin/sh
# Varve's HTTP API with curl. It makes the database lakes-curl, and deletes it at the end.
set -eu

db=${VARVE_URL:-http://127.0.0.1:5133}/v1/databases/lakes-curl

# call METHOD PATH [CURL OPTION...]
call() {
  method=$1 path=$2
  shift 2
  [ -z "${VARVE_TOKEN:-}" ] || set -- --oauth2-bearer "$VARVE_TOKEN" "$@"
  curl --silent --show-error --fail-with-body --request "$method" "$db$path" "$@"
}

echo "# Create a database"
call PUT "" --json '{"schema": [
  {"db/ident": ":lake/name", "db/valueType": ":db.type/string", "db/unique": ":db.unique/identity"},
  {"db/ident": ":lake/depth", "db/valueType": ":db.type/bigdec"},
  {"db/ident": ":lake/surveyed", "db/valueType": ":db.type/instant"},
  {"db/ident": ":lake/feeds", "db/valueType": ":db.type/ref"}]}'

echo "# Transact. With its key it commits once, however often it is sent"
for _ in 1 2; do
  call POST /transact --header 'Idempotency-Key: spring-survey' --json '[
    {"lake/name": "Alder", "lake/depth": 14.50, "lake/surveyed": "2026-03-01", "lake/feeds": "b"},
    {"db/id": "b", "lake/name": "Birch", "lake/depth": 3, "lake/surveyed": "2025-09-12"}]'
done

echo "# Change a row, unless someone has written since t 1"
call PATCH '/tables/lake/rows/Alder?expected_basis=1' --json '{"depth": "15.25"}'

echo "# Query as of t 1. The string is read as an instant, since it is compared with one"
call POST /query --json '{
  "query": "[:find ?name ?depth :in $ ?after :where [?l :lake/surveyed ?day] [(> ?day ?after)] [?l :lake/name ?name] [?l :lake/depth ?depth]]",
  "args": ["2026-01-01"], "as_of": 1}'

echo "# Pull, in EDN"
call POST /pull --header 'Content-Type: application/edn' \
  --data '{:entity [:lake/name "Alder"] :pattern [:lake/depth {:lake/feeds [:lake/name]}]}'

echo "# The transactions from t 2 on. Without follow=false it would wait for more"
call GET '/transactions?from=2&follow=false' --no-buffer

echo "# Delete the database"
call DELETE ""
