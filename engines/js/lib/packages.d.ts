// The packages that come with no types. Each is a port of one of Node's modules.

declare module "events/" {
  const EventEmitter: typeof import("node:events");
  export default EventEmitter;
}

declare module "path-browserify" {
  const path: import("node:path").PlatformPath;
  export default path;
}

declare module "readable-stream/lib/stream.js" {
  const Stream: typeof import("node:stream");
  export default Stream;
}

declare module "string_decoder/" {
  export const StringDecoder: typeof import("node:string_decoder").StringDecoder;
}
