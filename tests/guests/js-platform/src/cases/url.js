import querystring from "node:querystring";
import legacy from "node:url";
import { failures } from "../helpers.js";

const PARTS = "href origin protocol username password host hostname port pathname search hash".split(" ");
const partsOf = (url) => PARTS.map((part) => url[part]);

export default {
  "URLs are taken apart": () =>
    [
      "HTTPS://u:p w@A.test:443/a/../b c?d=é#f g",
      "http://[::1]:80",
      "http://0x7f.1",
      "mailto:a@b.test",
      "file:///a/b",
      "postgres://u@h:5432/db?ssl",
    ].map((text) => partsOf(new URL(text))),
  "URLs are resolved": () =>
    ["../c", "//other.test", "?q", "#h", "", "\\x", " /a\tb "].map(
      (text) => new URL(text, "https://a.test/b/c/d?e").href,
    ),
  "international hosts become ASCII": () => [
    new URL("https://Bücher.test/ü").href,
    legacy.domainToUnicode("xn--bcher-kva.test"),
  ],
  "bad URLs are refused": async () => [
    await failures(...["", "/a", "http://", "http://a b", "http://a:99999"].map((text) => () => new URL(text))),
    [URL.canParse("a"), URL.canParse("a", "http://b.test")],
  ],
  "each part can be set"() {
    const changes = {
      protocol: "https",
      username: "a@",
      password: "b",
      hostname: "c.test",
      port: 8,
      pathname: "d e",
      search: "f",
      hash: "g",
    };
    const url = Object.assign(new URL("http://a.test"), changes);
    url.port = "none";
    return [partsOf(url), JSON.stringify({ url })];
  },
  "a URL and its params stay in step"() {
    const url = new URL("http://a.test/?a=1%20#h");
    const { searchParams } = url;
    searchParams.append("b", "2 3");
    const seen = [url.href];
    url.search = "c=4";
    seen.push([...searchParams]);
    searchParams.delete("c");
    return [...seen, url.href];
  },
  "params are parsed leniently": () => [...new URLSearchParams("?a=1+2&&b&=c&d=%zz%C3%A9%ff&e==")],
  "params are encoded": () => `${new URLSearchParams({ "a b": "!'()*~-._é&=+\ud800", n: 1 })}`,
  "params are a list"() {
    const params = new URLSearchParams([
      ["b", "1"],
      ["a", "2"],
      ["b", "3"],
      ["c", "4"],
      ["c", "5"],
    ]);
    params.set("b", "6");
    params.delete("c", "4");
    params.sort();
    return [`${params}`, params.size, params.has("c", "4"), params.getAll("c"), params.get("d"), [...params.values()]];
  },
  "node:querystring": () => [
    querystring.parse("a=1&a=2&b=c+d&e&f=%zz"),
    querystring.stringify({ a: [1, "é"], b: null, c: true, d: "x y" }),
    querystring.parse("a:1;b:2", ";", ":"),
  ],
  "node:url parses in its old way": () =>
    [
      "http://u:p%40@A.test:80/a b?c=1#d",
      "/a?b",
      "//a/b",
      "mailto:a@b.test",
      "redis://[::1]:6379",
      "https://a.test",
      "",
    ].map((text) => ({
      ...legacy.parse(text, text.startsWith("/")),
    })),
  "node:url formats and resolves": () => [
    legacy.format({ protocol: "https", hostname: "a.test", port: 8, pathname: "b", query: { c: 1 }, hash: "d" }),
    legacy.format(new URL("http://u:p@a.test/?q#h"), { auth: false, fragment: false }),
    [
      ["/a/b", "c"],
      ["http://a.test/b", "../c"],
      ["a/b", "c"],
    ].map(([from, to]) => legacy.resolve(from, to)),
    legacy.fileURLToPath(legacy.pathToFileURL("/a b/#%é")),
  ],
};
