interface Card {
  owner: string;
}

export async function charge(card: Card): Promise<never> {
  await new Promise((resolve) => setTimeout(resolve, 1));
  const initial = /\p{Lu}/u.exec(card.owner);
  throw new RangeError(`declined for ${initial}`, { cause: new Error("no funds") });
}
