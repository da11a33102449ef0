// Runs the password exchange away from the page, which so stays alive during Argon2id.
// It posts {} once it is ready. It then answers each {call, parts} with {result} or {error}.
"use strict";

let exports;
const bytes = (at, size) => new Uint8Array(exports.memory.buffer, at, size);
const view = () => new DataView(exports.memory.buffer);

// All that the module gets of WASI is a clock and randomness. It has no arguments, environment or files.
const done = 0, noFile = 8, unsupported = 52;
function nothing(count, size) {
  view().setUint32(count, 0, true);
  view().setUint32(size, 0, true);
  return done;
}
const wasi = {
  args_sizes_get: nothing,
  environ_sizes_get: nothing,
  args_get: () => done,
  environ_get: () => done,
  sched_yield: () => done,
  clock_time_get(clock, _precision, at) {
    const ms = clock === 0 ? Date.now() : performance.timeOrigin + performance.now();
    view().setBigUint64(at, BigInt(Math.round(ms * 1e3)) * 1000n, true);
    return done;
  },
  random_get(at, size) {
    for (let i = 0; i < size; i += 65536) crypto.getRandomValues(bytes(at + i, Math.min(size - i, 65536)));
    return done;
  },
  // Go's scheduler waits here for a timer, and looks at the clock again afterwards.
  poll_oneoff(_subscriptions, _events, _count, happened) {
    view().setUint32(happened, 0, true);
    return done;
  },
  proc_exit(code) {
    throw new Error(`the password module stopped with code ${code}`);
  },
};

async function load() {
  const response = await fetch("module.wasm.gz");
  if (!response.ok) throw new Error(`the hub answers with HTTP status ${response.status}`);
  const module = await WebAssembly.compile(await new Response(response.body.pipeThrough(new DecompressionStream("gzip"))).arrayBuffer());
  for (const { name } of WebAssembly.Module.imports(module)) wasi[name] ??= () => (name.startsWith("fd_") ? noFile : unsupported);
  ({ exports } = await WebAssembly.instantiate(module, { wasi_snapshot_preview1: wasi }));
  exports._initialize();
}

function run({ call, parts }) {
  const start = exports.buffer();
  if (parts.reduce((sum, part) => sum + part.length, 0) > exports.capacity()) throw new Error("the name or the password is too long");
  let at = start;
  for (const part of parts) {
    bytes(at, part.length).set(part);
    at += part.length;
  }
  const size = exports[call](...parts.map((part) => part.length));
  const result = bytes(start, Math.abs(size)).slice();
  if (size < 0) throw new Error(new TextDecoder().decode(result));
  return result;
}

onmessage = ({ data }) => {
  try {
    postMessage({ result: run(data) });
  } catch (error) {
    postMessage({ error: error.message });
  }
};
load().then(() => postMessage({}), (error) => postMessage({ error: error.message }));
