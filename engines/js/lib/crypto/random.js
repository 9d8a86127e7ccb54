// Random bytes. None is drawn before it is needed, since every job would find the same ones in the snapshot.

import { native } from "../native.js";
import { refuseAtTopLevel } from "../stage.js";

export function refuseRandomAtTopLevel() {
  refuseAtTopLevel("crypto's randomness");
}

/** @param {Uint8Array} bytes */
export function fillRandom(bytes) {
  refuseRandomAtTopLevel();
  native.fillRandom(bytes);
}

/** @param {number} length */
export function randomBytes(length) {
  const bytes = new Uint8Array(length);
  fillRandom(bytes);
  return bytes;
}

export function randomUUID() {
  const bytes = randomBytes(16);
  bytes[6] = (bytes[6] & 0x0f) | 0x40;
  bytes[8] = (bytes[8] & 0x3f) | 0x80;
  const hex = bytes.toHex();
  return `${hex.slice(0, 8)}-${hex.slice(8, 12)}-${hex.slice(12, 16)}-${hex.slice(16, 20)}-${hex.slice(20)}`;
}
