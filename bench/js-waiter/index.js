// A job that only waits, as for a slow reply.
export default { waiting: () => new Promise((resolve) => setTimeout(resolve, 3_600_000)) };
