// Tasks in the order in which they fall due: a binary heap from which any task can be removed.

/** @typedef {{ due: number, order: number, place: number }} Queued `place` is -1 while it is in no queue. */

/** @template {Queued} T */
export class TaskQueue {
  /** @type {T[]} */
  #heap = [];

  /** @returns {T | undefined} */
  get first() {
    return this.#heap[0];
  }

  /** @param {T} task */
  add(task) {
    this.#settle(task, this.#heap.push(task) - 1);
  }

  /** @param {T} task */
  remove(task) {
    if (task.place < 0) return;
    const last = /** @type {T} */ (this.#heap.pop());
    if (last !== task) this.#settle(last, task.place);
    task.place = -1;
  }

  /**
   * Puts a task in a gap, having moved the gap up or down to where the task belongs.
   * @param {T} task
   * @param {number} gap
   */
  #settle(task, gap) {
    const heap = this.#heap;
    for (;;) {
      const [parent, left, right] = [(gap - 1) >> 1, 2 * gap + 1, 2 * gap + 2];
      const child = right < heap.length && precedes(heap[right], heap[left]) ? right : left;
      const rises = gap > 0 && precedes(task, heap[parent]);
      if (!rises && !(child < heap.length && precedes(heap[child], task))) break;
      const next = rises ? parent : child;
      heap[gap] = heap[next];
      heap[gap].place = gap;
      gap = next;
    }
    heap[gap] = task;
    task.place = gap;
  }
}

/**
 * @param {Queued} a
 * @param {Queued} b
 */
function precedes(a, b) {
  return a.due < b.due || (a.due === b.due && a.order < b.order);
}
