// Each class runs a group of cases, which must give the same results here as under Node. See tests/js_platform.rs.

import buffer from "./cases/buffer.js";
import crypto from "./cases/crypto.js";
import encoding from "./cases/encoding.js";
import events from "./cases/events.js";
import fetching from "./cases/fetch.js";
import load from "./cases/load.js";
import messages from "./cases/messages.js";
import node from "./cases/node.js";
import streams from "./cases/streams.js";
import timers from "./cases/timers.js";
import url from "./cases/url.js";

const groups = { buffer, crypto, encoding, events, fetch: fetching, load, messages, node, streams, timers, url };

const kept = [];

async function run(cases, { host, otherHost, only = "" }) {
  const results = {};
  for (const [name, check] of Object.entries(cases).filter(([name]) => name.includes(only))) {
    try {
      results[name] = await check(`http://${host}`, `http://${otherHost}`);
    } catch (cause) {
      throw new Error(`the case "${name}" failed`, { cause });
    }
  }
  return results;
}

export default {
  ...Object.fromEntries(
    Object.entries(groups).map(([name, cases]) => [`platform.${name}`, (params) => run(cases, params)]),
  ),
  /** Ends with requests at every stage. In a reused instance, they must not hold up the next job's. */
  async "platform.litter"({ host }) {
    kept.push(await fetch(`http://${host}/stall`));
    for (let n = 0; n < 20; n++) fetch(`http://${host}/silent`).catch(() => {});
    return kept.length;
  },
};
