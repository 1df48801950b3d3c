/** A field or a button, as the agent sees it. A key that does not apply is absent. */
export interface Field {
  /** `bt:` and the element's `data-browser-tool-id`, or else `css:` and its selector. */
  fieldId: string;
  /** ` >>> ` steps into a shadow root or a frame. */
  selector: string;
  /** The nearest native control. An editor is a `textarea`, what is typed into is `text`, and a button is a `checkbox`. */
  kind: "text" | "textarea" | "select" | "checkbox" | "radio";
  /** What it is, where `kind` does not say. */
  widget?: Widget;
  label: string;
  required: boolean;
  /** Whether a checkbox or radio is checked, a JSON array for a multi-select, and otherwise the value. */
  currentValue: string | boolean;
  name?: string;
  placeholder?: string;
  /** What can be chosen: the texts of a select's options, or the values of a radio's group. */
  options?: string[];
  /** How many options there are, if `options` has only some. */
  optionCount?: number;
  /** A radio's own value. */
  value?: string;
  /** The name of the fieldset or ARIA group around the field. */
  group?: string;
  /** The type of a `text` field's input, unless that is `text` too. */
  inputType?: string;
  /** How a value must be written. */
  format?: string;
  min?: string;
  max?: string;
  step?: string;
  pattern?: string;
  minLength?: number;
  maxLength?: number;
  multiple?: true;
  disabled?: true;
  readOnly?: true;
  /** The value is withheld: `currentValue` is empty or false, whatever the field holds. */
  sensitive?: true;
  /** A sensitive field is not empty. */
  filled?: true;
  /** A button that may submit, navigate or destroy. It is listed, and can be pressed, only if `confirm` is given. */
  guarded?: true;
}

export type Widget =
  | "button"
  | "tab"
  | "combobox"
  | "picker"
  | "listbox"
  | "radiogroup"
  | "switch"
  | "slider"
  | "spinbutton"
  | "date"
  | "tags"
  | "code"
  | "file";

export type Action =
  | { action: "fill"; fieldId: string; value: string }
  | { action: "select"; fieldId: string; value: string }
  | { action: "click"; fieldId: string };

/** The outcome of a list of actions. Each skipped action has a warning, and nothing in it holds a sensitive value. */
export interface Report {
  applied: number;
  skipped: number;
  warnings: string[];
  /** The fields that were acted on, as they are now, and any other that has a new message. */
  fields?: FieldReport[];
  /** The page's new alerts. */
  alerts?: string[];
  /** The labels of fields that have appeared. A snapshot gives their ids. */
  newFields?: string[];
  /** Set if the report is delivered after a reload, and so may be out of date. */
  note?: string;
}

export interface FieldReport extends Pick<Field, "fieldId" | "label" | "currentValue" | "sensitive" | "filled"> {
  /** Its validation messages. */
  messages?: string[];
}

export type Root = Element | Document | ShadowRoot;

export interface PageOptions {
  /** Only what is below this is read or changed. By default, the document. */
  root?: Root;
  /** A selector for regions to leave alone, besides those with `data-browser-tool-exclude`. */
  exclude?: string;
  /** Asked once before any action applies. `fields` are those that the actions name, as read from the page. */
  confirm?: (actions: Action[], fields: Field[]) => boolean | Promise<boolean>;
  /** Called after each action that applied. */
  onAction?: (action: Action, element: Element) => void;
  /** Called after each list of actions, with the report that `highlight` and `undo` take. */
  onReport?: (report: Report) => void;
  /** Reads a file of the chat's. File inputs are listed only if there is one; `connect` and the hook bring their own. */
  loadFile?: (path: string) => Promise<Blob>;
  /** Stops the actions at once. The one under way is taken back. */
  signal?: AbortSignal;
  /** A snapshot lists only the fields that have this text in their label, name, group or options, and only those options. */
  query?: string;
}
