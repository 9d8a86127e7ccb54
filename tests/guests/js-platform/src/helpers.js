export const sleep = (ms) => new Promise((resolve) => setTimeout(resolve, ms));
export const utf8 = (text) => new TextEncoder().encode(text);
export const hex = (data) => Buffer.from(data).toString("hex");
export const times = (count, make) => Array.from({ length: count }, (_, n) => make(n));

/** The name of what each function throws, since messages differ. */
export async function failures(...attempts) {
  const names = [];
  for (const attempt of attempts) {
    try {
      await attempt();
      names.push("nothing");
    } catch (error) {
      names.push(error?.name ?? error);
    }
  }
  return names;
}

export async function collect(iterable) {
  const items = [];
  for await (const item of iterable) items.push(item);
  return items;
}

export function streamOf(...chunks) {
  return new ReadableStream({
    pull: (controller) => (chunks.length > 0 ? controller.enqueue(chunks.shift()) : controller.close()),
  });
}
