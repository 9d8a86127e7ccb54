// The two origins that the cases for `fetch` talk to. It prints their addresses as a line of JSON.

import { createHash } from "node:crypto";
import { once } from "node:events";
import { createServer } from "node:http";
import { Readable } from "node:stream";
import { buffer } from "node:stream/consumers";
import { pipeline } from "node:stream/promises";
import { setTimeout } from "node:timers/promises";
import zlib from "node:zlib";

const BLOCK = Buffer.alloc(64 << 10, "0123456789abcdef");
const ENCODERS = {
  gzip: zlib.gzipSync,
  deflate: zlib.deflateSync,
  raw: zlib.deflateRawSync,
  br: zlib.brotliCompressSync,
};

function* blocks(count) {
  for (let n = 0; n < count; n++) yield BLOCK;
}

const routes = {
  async echo(request, response) {
    const body = (await buffer(request)).toString("latin1");
    response.setHeader("content-type", "application/json");
    response.end(JSON.stringify({ method: request.method, url: request.url, headers: request.headers, body }));
  },
  async sum(request, response) {
    const hash = createHash("md5");
    for await (const chunk of request) hash.update(chunk);
    response.end(hash.digest("hex"));
  },
  status(_, response, { code }) {
    response.writeHead(Number(code)).end("said");
  },
  headers(_, response) {
    response.writeHead(200, ["Set-Cookie", "a=1", "Set-Cookie", "b=2", "X-Many", "1", "X-Many", "2", "X-Word", "café"]);
    response.end();
  },
  async redirect(request, response, { code = "302", to }) {
    await buffer(request);
    response.writeHead(Number(code), to ? { location: to } : {}).end("moved");
  },
  loop(request, response) {
    response.writeHead(302, { location: request.url }).end();
  },
  encoded(_, response, { as, times = "1" }) {
    const body = as.split(",").reduce((data, name) => ENCODERS[name](data), "héllo ".repeat(Number(times)));
    response.writeHead(200, { "content-encoding": as.replace("raw", "deflate") }).end(body);
  },
  mislabelled(_, response, { as }) {
    response.writeHead(200, { "content-encoding": as }).end("this is plain text");
  },
  blocks: (_, response, { count }) => pipeline(Readable.from(blocks(Number(count))), response),
  gzippedBlocks(_, response, { count }) {
    response.setHeader("content-encoding", "gzip");
    return pipeline(Readable.from(blocks(Number(count))), zlib.createGzip(), response);
  },
  async drip(_, response) {
    for (const word of ["one", "two", "three"]) {
      response.write(word);
      await setTimeout(20);
    }
    response.end();
  },
  stall: (_, response) => response.write("begun"),
  silent() {},
  early: (_, response) => response.writeHead(413).end("too large"),
  hangUp: (request) => request.socket.destroy(),
  cutShort(request, response) {
    response.writeHead(200, { "content-length": "100" }).write("part", () => request.socket.end());
  },
};

async function serve(request, response) {
  const { pathname, searchParams } = new URL(request.url, "http://server");
  try {
    await routes[pathname.split("/")[1]](request, response, Object.fromEntries(searchParams));
  } catch {
    // Many of the cases hang up.
    response.destroy();
  }
}

async function listen() {
  const server = createServer({ keepAliveTimeout: 60_000 }, serve).listen({
    host: "127.0.0.1",
    backlog: 2048,
    port: 0,
  });
  await once(server, "listening");
  return `127.0.0.1:${server.address().port}`;
}

console.log(JSON.stringify({ host: await listen(), otherHost: await listen() }));
