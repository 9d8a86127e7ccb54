// What one customer uploads to a platform: the rules that turn their shop's export into the platform's orders.

import Papa from "papaparse";
import { Discard } from "#jobcell";

const COLUMNS = ["order", "email", "quantity", "price"];

/** @typedef {{ id: string, email: string, items: number, cents: number }} Order */

/**
 * Sums an export's lines into orders. A bad line is reported, and does not hold up the others.
 * @type {import("#jobcell").Handler<{ csv?: unknown }>}
 */
function transform({ csv }, job) {
  if (typeof csv !== "string") throw new Discard("the params need `csv`, the export's text");
  const { data, meta } = Papa.parse(csv, {
    header: true,
    skipEmptyLines: true,
    transformHeader: (header) => header.trim().toLowerCase(),
  });
  const missing = COLUMNS.filter((column) => !meta.fields?.includes(column));
  if (missing.length > 0) throw new Discard(`the export lacks the columns: ${missing.join(", ")}`);

  /** @type {Map<string, Order>} */
  const orders = new Map();
  const rejected = [];
  for (const [index, row] of data.entries()) {
    const line = readLine(row);
    if (typeof line === "string") {
      rejected.push({ row: index + 1, problem: line });
    } else {
      const { items = 0, cents = 0 } = orders.get(line.id) ?? {};
      orders.set(line.id, { ...line, items: items + line.items, cents: cents + line.cents });
    }
    job.progress(index + 1, data.length);
  }
  console.log(`${orders.size} orders, ${rejected.length} rejected`);
  return { orders: [...orders.values()], rejected };
}

/**
 * @param {Record<string, string | undefined>} row
 * @returns {Order | string} The line as an order of its own, or what is wrong with it.
 */
function readLine({ order = "", email = "", quantity = "", price = "" }) {
  if (!order) return "there is no order number";
  if (!/^[1-9]\d*$/.test(quantity)) return `the quantity is "${quantity}"`;
  // This shop writes 1.299,90.
  if (!/^\d[\d.]*,\d\d$/.test(price)) return `the price is "${price}"`;
  const items = Number(quantity);
  return { id: order, email: email.trim().toLowerCase(), items, cents: items * Number(price.replace(/\D/g, "")) };
}

export default {
  "transform.acme": transform,
};
