import { registerRichText } from "@lexical/rich-text";
import { Editor } from "@tiptap/core";
import StarterKit from "@tiptap/starter-kit";
import { $getRoot, createEditor as createLexical } from "lexical";
import Quill from "quill";
import "quill/dist/quill.core.css";
import { Node, createEditor } from "slate";
import { Editable, Slate, withReact } from "slate-react";
import { mount } from "./form.jsx";
import { expect, send } from "./shared.js";

const text = "Dear <b>Ada</b>,\nsecond line\nthird";
expect(...["Tiptap", "Lexical", "Quill", "Slate"].map((name) => ["editor", name, text]));

/** Each reads its editor's own model. */
const models = {};
const once = (name, start) => (element) => void (element && (models[name] ??= start(element)));

const tiptap = once("tiptap", (element) => {
  const editorProps = { attributes: { "aria-label": "Tiptap" } };
  const editor = new Editor({ element, extensions: [StarterKit], content: "<p>old</p><p>text</p>", editorProps });
  return () => editor.getText({ blockSeparator: "\n" });
});
const lexical = once("lexical", (element) => {
  const editor = createLexical();
  editor.setRootElement(element);
  registerRichText(editor);
  return () =>
    editor.read(() =>
      $getRoot()
        .getChildren()
        .map((block) => block.getTextContent())
        .join("\n"),
    );
});
const quill = once("quill", (element) => {
  const editor = new Quill(element);
  editor.setText("old");
  return () => editor.getText().trimEnd();
});
const slate = withReact(createEditor());
models.slate = () => slate.children.map(Node.string).join("\n");

const submit = () => send(Object.fromEntries(Object.entries(models).map(([name, read]) => [name, read()])));
mount(
  <>
    <div ref={tiptap} />
    <div ref={lexical} contentEditable aria-label="Lexical" style={{ whiteSpace: "pre-wrap" }} />
    <div>
      <label>Quill</label>
      <div ref={quill} />
    </div>
    <Slate editor={slate} initialValue={[{ children: [{ text: "" }] }]}>
      <Editable aria-label="Slate" placeholder="Write here" />
    </Slate>
    <button id="submit" onClick={submit}>
      Submit
    </button>
  </>,
);
