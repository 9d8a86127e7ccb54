// The same work as bench/handler: read one field of the params.
export default async function processor(job) {
  if (!Number.isInteger(job.data.n)) throw new Error("n is missing");
  // For timing from push to start, as the probe guest prints it.
  if (job.data.tag)
    console.log(`start ${Math.round((performance.timeOrigin + performance.now()) * 1000)} 0 ${job.data.tag}`);
}
