// The same work as bench/handler: read one field of the params.
export default async function processor(job) {
  if (!Number.isInteger(job.data.n)) throw new Error("n is missing");
}
