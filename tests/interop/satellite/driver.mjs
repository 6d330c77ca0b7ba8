// Hosts any number of devices for device.py. A line of JSON on standard input is a command, and
// gets a line on standard output: {result} or {error}.
import { createInterface } from "node:readline";
import { setImmediate as nextTurn, setTimeout as sleep } from "node:timers/promises";
import { inspect } from "node:util";
import { SatelliteErrorCode } from "electric-sql/util";
import { openClient } from "./client.mjs";
import { Network } from "./network.mjs";

const devices = new Map();
const crashes = [];

// Each of these would end an app. The one exception is a retry that close() has called off.
function noteCrash(error) {
  if (!/cancelled by 'disconnect'/.test(error?.message)) crashes.push(inspect(error));
}
process.on("uncaughtException", noteCrash);
process.on("unhandledRejection", noteCrash);
console.log = console.error;

function codeOf(error) {
  return SatelliteErrorCode[error?.code] ?? error?.code ?? null;
}

async function until(condition) {
  while (!condition()) await sleep(5);
}

// The client stamps a transaction with `new Date()`.
async function withClockAhead(milliseconds, action) {
  const HonestDate = Date;
  globalThis.Date = class extends HonestDate {
    constructor(...parts) {
      super(...(parts.length ? parts : [HonestDate.now() + milliseconds]));
    }
  };
  try {
    await action();
  } finally {
    globalThis.Date = HonestDate;
  }
}

const commands = {
  crashes: () => crashes.splice(0),

  async open(_, options) {
    const network = new Network();
    devices.set(options.device, { network, ...(await openClient(options, network)) });
  },

  async close({ electric, sqlite, network }, { device }) {
    devices.delete(device);
    await network.goDown();
    electric.disconnect();
    await electric.close();
    await nextTurn(); // 0.10 does not wait for its last snapshot
    sqlite.close();
  },

  // A client that is cut off while it starts believes that it is connected, hence the loop.
  async connect({ electric, network }, { token }) {
    network.up = true;
    network.deaf = false;
    do {
      await electric.connect(token);
      await electric.satellite.initializing.waitOn();
    } while (network.up && !electric.satellite.client.isConnected());
  },
  reauthenticate: ({ electric }, { token }) => electric.satellite.authenticate(token),
  status: ({ electric }) => ({
    connected: electric.isConnected && electric.satellite.client.isConnected(),
    reason: codeOf(electric.satellite.connectivityState?.reason),
  }),

  offline: ({ network }) => network.goDown(),
  tamper: ({ network }, { faults }) => void Object.assign(network, faults),
  traffic: ({ network: { received, sent } }) => ({
    received: received.splice(0),
    sent: sent.splice(0),
  }),
  heard: ({ network }) => Buffer.concat(network.bytes).toString("latin1"),

  async subscribe({ electric }, { table, shape, wait }) {
    const { key, synced } = await electric.db[table].sync(shape);
    if (wait) await synced;
    return key;
  },
  // Takes shapes as they go on the wire.
  async subscribeRaw({ electric }, { shapes }) {
    const { synced } = await electric.satellite.subscribe(shapes);
    await synced;
  },
  async unsubscribe({ electric }, { key }) {
    await electric.sync.unsubscribe([key]);
    await until(() => electric.sync.syncStatus(key) === undefined);
  },

  // One local transaction. With `wait`, no later write can join it in the upload.
  async write({ electric, sqlite }, { statements, wait, skew }) {
    const unstamped = sqlite.prepare("SELECT 1 FROM _electric_oplog WHERE timestamp IS NULL");
    const write = async () => {
      await electric.adapter.runInTransaction(...statements.map(([sql, args]) => ({ sql, args })));
      electric.potentiallyChanged();
      if (wait) await until(() => !unstamped.get());
    };
    await (skew ? withClockAhead(skew, write) : write());
  },
  pragma: ({ sqlite }, { text }) => void sqlite.pragma(text),
};

async function answer({ number, command, ...options }) {
  try {
    const result = await commands[command](devices.get(options.device), options);
    return { number, result: result ?? null };
  } catch (error) {
    return { number, error: `${codeOf(error)}: ${error?.message ?? error}` };
  }
}

createInterface({ input: process.stdin })
  .on("line", async (line) => {
    process.stdout.write(`${JSON.stringify(await answer(JSON.parse(line)))}\n`);
  })
  .on("close", () => process.exit()); // the client's timers outlive it
