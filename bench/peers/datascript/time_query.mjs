// Repeats one query in DataScript, as drivers/time_query.cc does in Varve.
// The job comes as JSON on standard input: {library, schema, entities, query, args, seconds}.
import { readFileSync } from "node:fs";
import { stdin, stdout } from "node:process";
import { json } from "node:stream/consumers";
import { performance } from "node:perf_hooks";
import { compileFunction } from "node:vm";

const MIN_SAMPLES = 3;

// The JavaScript binding ends `q` by copying the result into arrays, which can take as long as the
// query. So this loads it with a `q` that returns DataScript's own result, and the copier beside it.
function load(path) {
  const source = readFileSync(path, "utf8");
  const ending = /(ka\("datascript\.js\.q",.*?return )(\w+)\((\w+)\)/;
  if (!ending.test(source)) throw new Error(`${path} is not the expected DataScript`);
  const module = { exports: {} };
  const changed = source.replace(ending, "$1{rows: $3, toArrays: $2}");
  compileFunction(changed, ["module", "exports"])(module, module.exports);
  return module.exports;
}

const job = await json(stdin);
const datascript = load(job.library);
const db = datascript.db_with(datascript.empty_db(job.schema), job.entities);

function ask() {
  const result = datascript.q(job.query, db, ...job.args);
  // A set is complete, but pulled rows come as a lazy sequence.
  if (job.query.includes("(pull ")) Array.from(result.rows);
  return result;
}

function sample() {
  const samples = [];
  const end = performance.now() + job.seconds * 1000;
  while (performance.now() < end || samples.length < MIN_SAMPLES) {
    const start = performance.now();
    ask();
    samples.push((performance.now() - start) / 1000);
  }
  return samples;
}

sample();
const seconds = sample();
const { rows, toArrays } = ask();
stdout.write(JSON.stringify({ seconds, rows: toArrays(rows) }));
