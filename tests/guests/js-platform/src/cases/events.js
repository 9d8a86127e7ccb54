import EventEmitter, { getEventListeners, on, once } from "node:events";
import { collect, failures } from "../helpers.js";

export default {
  "listeners run in order, each once"() {
    const [target, seen, controller] = [new EventTarget(), [], new AbortController()];
    const twice = () => seen.push("twice");
    target.addEventListener("a", twice);
    target.addEventListener("a", twice);
    target.addEventListener("a", { handleEvent: (event) => seen.push(event.detail) }, { once: true });
    target.addEventListener("a", () => seen.push("signal"), { signal: controller.signal });
    target.dispatchEvent(new CustomEvent("a", { detail: 1 }));
    controller.abort();
    target.dispatchEvent(new Event("a"));
    return [seen, getEventListeners(target, "a").length];
  },
  "an event is cancelled and stopped"() {
    const [target, event, seen] = [new EventTarget(), new Event("a", { cancelable: true }), []];
    target.addEventListener("a", () => {
      event.preventDefault();
      event.stopImmediatePropagation();
      seen.push(event.target === target, event.eventPhase);
    });
    target.addEventListener("a", () => seen.push("late"));
    return [target.dispatchEvent(event), event.defaultPrevented, seen];
  },
  "a signal aborts once"() {
    const [controller, seen] = [new AbortController(), []];
    controller.signal.onabort = (event) => seen.push(event.type);
    controller.abort();
    controller.abort("again");
    const { reason } = controller.signal;
    return [seen, reason.name, reason.code, reason.message, reason instanceof DOMException];
  },
  async "a signal follows the first of several"() {
    const timeout = AbortSignal.timeout(1);
    const signal = AbortSignal.any([new AbortController().signal, timeout]);
    await once(signal, "abort");
    const already = AbortSignal.any([AbortSignal.abort(1)]);
    return [
      signal.reason === timeout.reason,
      already.reason,
      await failures(
        () => signal.throwIfAborted(),
        () => new AbortSignal(),
      ),
    ];
  },
  async "an emitter is awaited and iterated"() {
    const emitter = new EventEmitter();
    const [first, all] = [once(emitter, "a"), on(emitter, "a", { close: ["end"] })];
    for (const event of [["a", 1, 2], ["a", 3], ["end"]]) emitter.emit(...event);
    return [await first, await collect(all), emitter.eventNames()];
  },
  "an emitter's errors are thrown"() {
    const emitter = new EventEmitter();
    return failures(
      () => emitter.emit("error", new RangeError()),
      () => Promise.all([once(emitter, "a"), emitter.emit("error", new SyntaxError())]),
      () => once(emitter, "a", { signal: AbortSignal.timeout(1) }),
    );
  },
};
