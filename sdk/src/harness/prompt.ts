import type { HarnessV1Prompt } from "@ai-sdk/harness";
import type { LanguageModelV3FilePart } from "@ai-sdk/provider";

/** A prompt's text, and its images and files as a model would get them. */
export function readPrompt(prompt: HarnessV1Prompt): { text: string; files: LanguageModelV3FilePart[] } {
  const content = typeof prompt === "string" ? prompt : prompt.content;
  if (typeof content === "string") return { text: content, files: [] };
  return {
    text: content.flatMap((part) => (part.type === "text" ? [part.text] : [])).join("\n\n"),
    files: content.flatMap((part) => {
      if (part.type === "text") return [];
      const data: unknown = part.type === "image" ? part.image : part.data;
      const filename = part.type === "file" ? part.filename : undefined;
      const url = typeof data === "string" && URL.canParse(data) ? new URL(data) : undefined; // Base64 has no colon.
      // berth shows the model an image by its data, so the type only names the file.
      const mediaType = part.mediaType ?? "image/png";
      return [{ type: "file", data: url ?? data, filename, mediaType } as LanguageModelV3FilePart];
    }),
  };
}
