import { native } from "../native.js";
import { isTopLevel } from "../stage.js";
import { defineInterface } from "./interfaces.js";

/**
 * @typedef {{ name: string, entryType: string, startTime: number, duration: number, detail: unknown }} Entry
 * @typedef {string | number} Moment The name of a mark, or a time.
 * @typedef {{ start?: Moment, end?: Moment, duration?: number, detail?: unknown }} Span
 */

export class Performance {
  /** @type {Entry[]} */
  #entries = [];
  /** @type {number | undefined} */
  #origin;

  now() {
    return native.now();
  }

  /** It is later for a job than for the top level, since the clock stands still between them. */
  get timeOrigin() {
    const origin = this.#origin ?? Date.now() - native.now();
    if (!isTopLevel) this.#origin = origin;
    return origin;
  }

  /**
   * @param {string} name
   * @param {{ startTime?: number, detail?: unknown }} options
   */
  mark(name, { startTime = native.now(), detail = null } = {}) {
    return this.#add({ name: `${name}`, entryType: "mark", startTime, duration: 0, detail });
  }

  /**
   * @param {string} name
   * @param {string | Span} [from]
   * @param {string} [to]
   */
  measure(name, from, to) {
    const { start, end = to, duration, detail = null } = typeof from === "object" ? from : { start: from };
    let [startTime, endTime] = [this.#timeOf(start ?? 0), this.#timeOf(end ?? native.now())];
    if (duration !== undefined && start === undefined) startTime = endTime - duration;
    return this.#add({ name, entryType: "measure", startTime, duration: duration ?? endTime - startTime, detail });
  }

  getEntries() {
    return this.#entries.toSorted((a, b) => a.startTime - b.startTime);
  }

  /** @param {string} type */
  getEntriesByType(type) {
    return this.getEntries().filter(({ entryType }) => entryType === type);
  }

  /**
   * @param {string} name
   * @param {string} [type]
   */
  getEntriesByName(name, type) {
    return (type ? this.getEntriesByType(type) : this.getEntries()).filter((entry) => entry.name === name);
  }

  /** @param {string} [name] */
  clearMarks(name) {
    this.#clear("mark", name);
  }

  /** @param {string} [name] */
  clearMeasures(name) {
    this.#clear("measure", name);
  }

  toJSON() {
    return { timeOrigin: this.timeOrigin };
  }

  /** @param {Entry} entry */
  #add(entry) {
    this.#entries.push(entry);
    return entry;
  }

  /**
   * @param {string} type
   * @param {string | undefined} name
   */
  #clear(type, name) {
    this.#entries = this.#entries.filter((entry) => entry.entryType !== type || entry.name !== (name ?? entry.name));
  }

  /** @param {Moment} moment */
  #timeOf(moment) {
    if (typeof moment === "number") return moment;
    const mark = this.#entries.findLast(({ name, entryType }) => name === moment && entryType === "mark");
    if (!mark) throw new DOMException(`there is no mark named ${moment}`, "SyntaxError");
    return mark.startTime;
  }
}
defineInterface(Performance);

export const performance = new Performance();
