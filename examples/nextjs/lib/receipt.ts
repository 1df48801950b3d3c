import type { FileUIPart } from "ai";

const maxSize = 1 << 20;

const sample = `SAMPLE RECEIPT

Merchant: Example Street Bistro
Date: 2026-03-12
Amount: 128.40
Currency: EUR
Category: Meals
Paid with: Personal card
Purpose: Dinner for two after the project kick-off
Billable to a client: yes
`;

export const sampleReceipt = () => new File([sample], "sample-receipt.txt", { type: "text/plain" });

/** Reads a receipt into a part of a message. What it throws is for the user. */
export async function toPart(file: File): Promise<FileUIPart> {
  if (file.size > maxSize) throw new Error(`${file.name} is larger than 1 MB.`);
  const bytes = new Uint8Array(await file.arrayBuffer());
  if (bytes.length === 0) throw new Error(`${file.name} is empty.`);
  if (bytes.includes(0)) throw new Error(`${file.name} is not a text file.`);
  const base64 = btoa(Array.from(bytes, (byte) => String.fromCharCode(byte)).join(""));
  return { type: "file", filename: file.name, mediaType: "text/plain", url: `data:text/plain;base64,${base64}` };
}
