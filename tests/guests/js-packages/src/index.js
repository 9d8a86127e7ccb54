// Uses each package that the docs say works.

import { addBusinessDays, differenceInDays, format, parseISO } from "date-fns";
import { de } from "date-fns/locale/de";
import Handlebars from "handlebars";
import { jwtVerify, SignJWT } from "jose";
import jsonata from "jsonata";
import jwt from "jsonwebtoken";
import { cloneDeep, debounce, groupBy, mapValues, sumBy, template } from "lodash-es";
import { marked } from "marked";
import Papa from "papaparse";
import { PDFDocument } from "pdf-lib";
import sanitizeHtml from "sanitize-html";
import * as uuid from "uuid";
import YAML from "yaml";
import { z } from "zod";

const ORDERS = [
  { customer: "Ada", cents: 250 },
  { customer: "Bo", cents: 100 },
  { customer: "Ada", cents: 50 },
];
const list = Handlebars.compile("{{#each this}}<li>{{customer}}</li>{{/each}}");
const Order = z.object({ email: z.email(), site: z.url(), cents: z.coerce.number().int().positive() });

const uses = {
  "date-fns"() {
    const friday = parseISO("2024-03-01T12:00:00Z");
    const monday = addBusinessDays(friday, 1);
    return [format(monday, "EEEE, d. MMMM yyyy", { locale: de }), differenceInDays(monday, friday)];
  },
  handlebars: () => list([{ customer: "A & B" }]),
  async jose() {
    const secret = new TextEncoder().encode("a secret of thirty-two bytes, ok");
    const token = await new SignJWT({ sub: "ada" })
      .setProtectedHeader({ alg: "HS256" })
      .setExpirationTime("1h")
      .sign(secret);
    const forged = await jwtVerify(token, secret.toReversed()).catch((error) => error.code);
    return [(await jwtVerify(token, secret)).payload.sub, forged];
  },
  jsonata: () => jsonata("[$sum(orders[customer = 'Ada'].cents), $base64encode('a')]").evaluate({ orders: ORDERS }),
  jsonwebtoken: () => jwt.verify(jwt.sign({ sub: "ada" }, "secret"), "secret").sub,
  async "pdf-lib"() {
    const made = await PDFDocument.create();
    made.addPage().drawText("Hello");
    return (await PDFDocument.load(await made.save())).getPageCount();
  },
  "sanitize-html": () => sanitizeHtml("<b onclick='x()'>a</b><script>x()</script>"),
  "lodash-es": async () => [
    mapValues(groupBy(cloneDeep(ORDERS), "customer"), (orders) => sumBy(orders, "cents")),
    template("<%- a %>")({ a: "<" }),
    await new Promise((resolve) => debounce(resolve, 5)("later")),
  ],
  marked: () => marked.parse("# Café\n\n*a* [b](https://c.test)"),
  papaparse: () => [Papa.parse('a;b\n1;"x;y"', { header: true, dynamicTyping: true }).data, Papa.unparse([["a,b", 1]])],
  uuid: () => [uuid.version(uuid.v4()), uuid.version(uuid.v7()), uuid.v5("example.com", uuid.v5.DNS)],
  yaml: () => [YAML.parse("a: &x [1, two]\nb: *x"), YAML.stringify({ a: [1] })],
  zod: () => [
    Order.parse({ email: "ada@example.com", site: "https://example.com", cents: "5" }).cents,
    Order.safeParse({ email: "ada", site: "none", cents: 0 }).error.issues.map(({ path }) => path[0]),
  ],
};

export default {
  async packages() {
    const results = {};
    for (const [name, use] of Object.entries(uses)) results[name] = await use();
    return results;
  },
};
