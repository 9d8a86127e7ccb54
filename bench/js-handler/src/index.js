// The benchmark's job, the same as its peers run: read one field of the params.
export default {
  /** @param {{ n?: number }} params */
  tiny({ n }) {
    if (!Number.isInteger(n)) throw new Error("n is missing");
  },
};
