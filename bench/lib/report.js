export const ROUNDS = Number(process.env.ROUNDS ?? 3);

export function percentile(values, share) {
  const sorted = values.toSorted((a, b) => a - b);
  return sorted[Math.min(sorted.length - 1, Math.floor(sorted.length * share))];
}

/** Runs the contenders in turn, round after round. Each returns figures by name; this returns their medians. */
export async function alternate(contenders, rounds = ROUNDS) {
  const runs = Object.fromEntries(Object.keys(contenders).map((name) => [name, []]));
  for (let round = 0; round < rounds; round++) {
    for (const [name, run] of Object.entries(contenders)) runs[name].push(await run());
  }
  const medians = {};
  for (const [name, results] of Object.entries(runs)) {
    const median = (figure) =>
      percentile(
        results.map((result) => result[figure]),
        0.5,
      );
    medians[name] = Object.fromEntries(Object.keys(results[0]).map((figure) => [figure, median(figure)]));
    show(name, medians[name]);
  }
  return medians;
}

export function show(name, figures) {
  const number = (value) => value.toLocaleString("en", { maximumSignificantDigits: 3 });
  const text = Object.entries(figures).map(([unit, value]) => `${number(value)} ${unit}`);
  console.log(`${name.padEnd(58)} ${text.join(", ")}`);
}

/** The best rate among the contenders whose names start with `prefix`. */
export function best(medians, prefix) {
  const matching = Object.entries(medians).filter(([name]) => name.startsWith(prefix));
  return Math.max(...matching.map(([, figures]) => figures["jobs/s"]));
}

export function ratio(name, ours, theirs) {
  console.log(`${name.padEnd(58)} ${(ours / theirs).toFixed(2)}×`);
}

export async function seconds(work) {
  const began = performance.now();
  await work();
  return (performance.now() - began) / 1000;
}
